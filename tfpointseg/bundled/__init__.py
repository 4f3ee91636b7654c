"""Trained models that ship with the package. Their names stand wherever a run folder does."""

import os
from pathlib import Path


def locate(run: str | os.PathLike[str]) -> Path:
    """The file of the bundled model that `run` names, or else `run` as a path. A real path wins."""
    bundled = {path.stem: path for path in Path(__file__).parent.glob("*.keras")}
    return Path(run) if Path(run).exists() else bundled.get(os.fspath(run), Path(run))
