"""Finds and loads the compiled op library."""

import ctypes
import functools
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

import tensorflow as tf

from tfpointseg.errors import UserError

# A library built for another minor version of TensorFlow can crash the process as it loads, so setup.py puts
# the version in the name.
PATH = Path(__file__).with_name(f"libpointseg-tf{tf.__version__.rpartition('.')[0]}.so")
REBUILD = "reinstall tfpointseg with g++ on the PATH (in a checkout: python setup.py build_ext --inplace)"
ADD_CUDA = "reinstall tfpointseg with nvcc 11.8 or later on the PATH to run its ops on the GPU"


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
        others = ", ".join(sorted(path.name for path in PATH.parent.glob("libpointseg-*.so")))
        found = f" (found only {others})" if others else ""
        raise UserError(f"no op library is built for TensorFlow {tf.__version__}{found}; {REBUILD}.")
    try:
        raw_ops = tf.load_op_library(str(PATH))
    except tf.errors.OpError as error:
        raise UserError(f"the op library does not load: {error.message}; {REBUILD}.") from error
    return Library(raw_ops, _ask("pointseg_instruction_set"), _ask("pointseg_gpu_architectures"))


def _ask(function_name: str) -> str:
    function = ctypes.CDLL(str(PATH))[function_name]
    function.restype = ctypes.c_char_p
    return str(function().decode())
