"""Settings of the whole process, which a command may choose but a library must leave to its caller."""

import atexit
import ctypes
import gc
import os
import platform
import sys

from tfpointseg.cores import usable_cores
from tfpointseg.quiet import silence_tensorflow_import

# A training step has about two ops ready at a time, and prediction runs a window on each core.
_CONCURRENT_OPS = 2
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -3, -4, -8
# Keras imports these for audio and for galleries if it can, which takes a second.
_UNUSED_MODULES = ("scipy.signal", "matplotlib.pyplot")


def tune() -> None:
    """Call before TensorFlow is imported."""
    silence_tensorflow_import()
    for name in _UNUSED_MODULES:
        sys.modules.setdefault(name, None)  # type: ignore[arg-type]
    # Full collections walk all of TensorFlow's objects, which takes a third of the time to start and exit.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    # With no core to spare, an op that splits its work only waits for its own threads.
    if usable_cores() <= _CONCURRENT_OPS:
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


def tune_for_labelling() -> None:
    """Call before any thread is started, and before NumPy is imported."""
    sys.meta_path.insert(0, _TurnsForTensorFlow())
    # Every core has work already, and NumPy's own threads would spin after each product.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    _reuse_memory({_M_MMAP_THRESHOLD: 32 * 2**20, _M_TRIM_THRESHOLD: 256 * 2**20})


def tune_for_training() -> None:
    """Call before any thread is started. Each step needs as much as the last, so even large arrays stay."""
    _reuse_memory({_M_MMAP_MAX: 0, _M_TRIM_THRESHOLD: 2**30})


class _TurnsForTensorFlow:
    """A thread that reads must not wait long for its turn while another imports TensorFlow.

    Short turns cost time, so a job that starts from a stored graph does without them.
    """

    def find_spec(self, name: str, *_: object) -> None:
        if name in ("keras", "tensorflow"):
            sys.setswitchinterval(5e-5)


def _reuse_memory(settings: dict[int, int]) -> None:
    """By default each thread keeps the memory that it has freed, and large arrays get fresh pages."""
    if platform.libc_ver()[0] == "glibc":
        for setting in {_M_ARENA_MAX: max(usable_cores() // 4, 1), **settings}.items():
            ctypes.CDLL(None).mallopt(*setting)
