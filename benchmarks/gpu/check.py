"""Builds the CUDA kernels, compares them with the CPU's, times them and runs compute-sanitizer on them.

    python benchmarks/gpu/check.py

It needs nvcc, NumPy, PyTorch and a GPU, and no TensorFlow. The exit status is not zero if a check fails.
"""

import argparse
import os
import runpy
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import SimpleNamespace

import torch
from compare import compare
from timing import report

HERE = Path(__file__).resolve().parent
ROOT = HERE.parents[1]


def build() -> Path:
    toolchain = SimpleNamespace(**runpy.run_path(str(ROOT / "custom_ops/toolchain.py")))
    major, minor = torch.cuda.get_device_capability()
    # The same machine code as in a default build, which derives it from the oldest architecture's PTX.
    architectures = sorted({toolchain.COMMON_ARCHITECTURES[0], 10 * major + minor})
    units = [
        toolchain.cpp_unit(HERE / "bridge.cc", "-O1"),
        *toolchain.cuda_units(architectures, "-lineinfo"),
        *toolchain.cpu_units(),
    ]
    return toolchain.build_library(units, toolchain.cuda_link_flags(), ROOT / "build/gpu-check")


def is_clean(tool: str, library: Path) -> bool:
    command = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1", "--print-limit=5"]
    # Without PyTorch's pool each tensor is its own allocation, so the sanitizer knows its bounds.
    environment = {**os.environ, "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"}
    run = subprocess.run(
        [*command, sys.executable, __file__, "--small", library],
        env=environment,
        capture_output=True,
        text=True,
    )
    print(f"{tool}:\n{run.stdout}{run.stderr}", flush=True)
    return run.returncode == 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--small", type=Path, metavar="LIBRARY", help="only compare this build on small inputs"
    )
    parser.add_argument("--no-sanitizer", action="store_true")
    options = parser.parse_args()
    if not torch.cuda.is_available():
        sys.exit("error: PyTorch sees no CUDA device.")
    if options.small:
        sys.exit(not compare(options.small, large=False))
    print(f"{torch.cuda.get_device_name()}, PyTorch {torch.__version__}", flush=True)
    library = build()
    agrees = compare(library, large=True)
    report(library)
    tools = [] if options.no_sanitizer else ["memcheck", "racecheck", "initcheck", "synccheck"]
    with ThreadPoolExecutor() as pool:
        clean = list(pool.map(lambda tool: is_clean(tool, library), tools))
    if not (agrees and all(clean)):
        sys.exit("error: a check failed; see above.")


if __name__ == "__main__":
    main()
