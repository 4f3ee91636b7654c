"""Finds and loads the compiled op library."""

import ctypes
import functools
import sys
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import tensorflow as tf

from tfpointseg.errors import UserError

# A library built for another minor version of TensorFlow can crash the process as it loads, so setup.py puts
# the version in the name.
PATH = Path(__file__).with_name(f"libpointseg-tf{tf.__version__.rpartition('.')[0]}.so")


def _how_to_build() -> str:
    checkout = PATH.parents[2]
    if (checkout / "custom_ops").is_dir():
        return f"run `python setup.py build_ext --inplace` in {checkout}, from where tfpointseg is imported"
    # Without these options, pip and uv keep what is installed or reuse the wheel that they built before.
    return "reinstall tfpointseg from source with `pip install --force-reinstall --no-deps --no-cache-dir`"


ADD_CUDA = f"put nvcc 11.8 or later on the PATH and {_how_to_build()}"


@dataclass(frozen=True)
class Library:
    raw_ops: ModuleType
    instruction_set: str
    gpu_architectures: str
    """Empty in a build without CUDA."""


@functools.cache
def load() -> Library:
    """Registers the ops with TensorFlow, or raises a `UserError` that says why it cannot."""
    if not PATH.exists():
        raise UserError(_explain_absence())
    try:
        raw_ops = tf.load_op_library(str(PATH))
    except tf.errors.OpError as error:
        raise UserError(f"The op library does not load ({error.message}); {_how_to_build()}.") from error
    return Library(raw_ops, _ask("pointseg_instruction_set"), _ask("pointseg_gpu_architectures"))


def problem() -> str:
    """Why the library cannot be used, and the remedy. Empty if it loads."""
    try:
        load()
    except UserError as error:
        return str(error)
    return ""


def _explain_absence() -> str:
    if sys.platform != "linux":
        return "The op library builds on Linux only."
    others = sorted(PATH.parent.glob("libpointseg-tf*.so"))
    if not others:
        return f"The op library is not built. Install g++, then {_how_to_build()}."
    return (
        f"No op library is built for TensorFlow {tf.__version__} (found only {others[-1].name}). "
        f"Install tensorflow=={others[-1].stem.removeprefix('libpointseg-tf')}.*, or {_how_to_build()}."
    )


def _ask(function_name: str) -> str:
    function = ctypes.CDLL(str(PATH))[function_name]
    function.restype = ctypes.c_char_p
    return str(function().decode())
