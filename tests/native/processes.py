import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
BUILD = ("setup.py", "build_ext", "--inplace")


def python(*arguments, folder=ROOT, check=True, **variables):
    """Runs a fresh interpreter that imports from `folder`, with none of the caller's TFPOINTSEG variables."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("TFPOINTSEG_")}
    environment = {**inherited, "PYTHONPATH": str(folder), **variables}
    run = subprocess.run(
        [sys.executable, *map(str, arguments)], cwd=folder, env=environment, capture_output=True, text=True
    )
    assert not check or run.returncode == 0, run.stdout + run.stderr
    return run
