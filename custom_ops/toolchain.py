"""How the op library's sources become objects. It needs no TensorFlow, so the GPU check shares it."""

import os
import platform
import re
import shlex
import shutil
import subprocess
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

SOURCES = Path(__file__).resolve().parent
COMPILER = shlex.split(os.environ.get("CXX") or "g++")
NVCC = shutil.which("nvcc") or shutil.which(
    "nvcc", path=f"{os.environ.get('CUDA_HOME', '/usr/local/cuda')}/bin"
)

# Turing, Ampere (whose code Ada runs too), Hopper and both kinds of Blackwell.
COMMON_ARCHITECTURES = (75, 80, 90, 100, 120)

_COMMON_FLAGS = ("-std=c++17", "-DNDEBUG", f"-I{SOURCES}")
# No fused multiply-add, so that distances round alike on every device.
_KERNEL_FLAGS = ("-O3", "-Wall", "-Wextra", "-ffp-contract=off", "-fno-trapping-math", "-fno-math-errno")
# From narrow to wide. The linker keeps the first copy of an inline function, which is then the most portable.
_INSTRUCTION_SETS: dict[str, tuple[str, ...]] = {"baseline": ()}
if platform.machine() == "x86_64":
    _INSTRUCTION_SETS["avx2"] = ("-mavx2",)
    _INSTRUCTION_SETS["avx512"] = ("-mavx512f", "-mavx512dq", "-mavx512vl", "-mavx512bw")


@dataclass(frozen=True)
class Unit:
    """One object file and the command that compiles it."""

    name: str
    command: tuple[str, ...]


def cpp_unit(source: Path, *flags: str, name: str = "") -> Unit:
    return Unit(name or source.stem, (*COMPILER, *_COMMON_FLAGS, "-fPIC", *flags, str(source)))


def cpu_units() -> list[Unit]:
    """The CPU algorithms. Link them last, in this order."""
    kernels = SOURCES / "geometry/cpu/kernels.cc"
    return [cpp_unit(SOURCES / "geometry/cpu.cc", *_KERNEL_FLAGS)] + [
        cpp_unit(kernels, *_KERNEL_FLAGS, "-fopenmp-simd", f"-DPOINTSEG_SIMD={name}", *flags, name=name)
        for name, flags in _INSTRUCTION_SETS.items()
    ]


def cuda_units(architectures: list[int], *flags: str) -> list[Unit]:
    """Machine code for each architecture, all from the oldest one's PTX, which is kept for later GPUs."""
    ptx = f"compute_{min(architectures)}"
    code = ",".join([*(f"sm_{number}" for number in architectures), ptx])
    # TensorFlow flushes denormals to zero on the CPU.
    flags = ("--fmad=false", "--ftz=true", "--extended-lambda", *flags)
    command = (
        str(NVCC),
        *_COMMON_FLAGS,
        "-O2",
        "-ccbin",
        COMPILER[-1],
        "-Xcompiler=-fPIC",
        *flags,
    )
    return [
        Unit(f"cuda_{source.stem}", (*command, f"-gencode=arch={ptx},code=[{code}]", str(source)))
        for source in sorted(SOURCES.glob("cuda/*.cu"))
    ]


def supported_architectures() -> list[int]:
    """None without nvcc, or with one too old to list them."""
    if not NVCC:
        return []
    listing = subprocess.run([NVCC, "--list-gpu-code"], check=False, capture_output=True, text=True).stdout
    return [int(number) for number in re.findall(r"sm_(\d+)\b", listing)]


def cuda_link_flags() -> list[str]:
    """Links CUDA's runtime statically. These must come before TensorFlow's library, which has its own."""
    plan = subprocess.run([str(NVCC), "--dryrun", "any.o"], check=True, capture_output=True, text=True).stderr
    folders = dict.fromkeys(re.findall(r'"(-L[^"]+)"', plan))
    return [*folders, "-lcudart_static", "-ldl", "-lrt"]


def build_library(units: list[Unit], link_flags: list[str], folder: Path) -> Path:
    """Compiles what changed, in parallel, and links `folder/library.so`."""
    folder.mkdir(parents=True, exist_ok=True)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        objects = list(pool.map(lambda unit: _compile(unit, folder), units))
    library = folder / "library.so"
    exports = f"-Wl,--version-script={SOURCES / 'exports.map'}"
    subprocess.run(
        [*COMPILER, "-shared", "-pthread", *objects, *link_flags, exports, "-o", library], check=True
    )
    return library


def _compile(unit: Unit, folder: Path) -> Path:
    target, rule, record = (folder / f"{unit.name}{suffix}" for suffix in (".o", ".d", ".command"))
    command = shlex.join(unit.command)
    if record.exists() and record.read_text() == command and _is_fresh(target, rule):
        return target
    print(f"compiling {unit.name}\n", end="", flush=True)  # One write, as threads share the stream.
    record.unlink(missing_ok=True)
    subprocess.run([*unit.command, "-c", "-MD", "-MF", rule, "-o", target], check=True)
    record.write_text(command)
    return target


def _is_fresh(target: Path, rule: Path) -> bool:
    inputs = [Path(name) for name in shlex.split(rule.read_text().partition(":")[2].replace("\\\n", " "))]
    return target.exists() and all(
        path.exists() and path.stat().st_mtime <= target.stat().st_mtime for path in inputs
    )
