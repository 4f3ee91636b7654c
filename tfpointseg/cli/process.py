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
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune() -> None:
    """Call before TensorFlow is imported."""
    silence_tensorflow_import()
    # Full collections walk all of TensorFlow's objects, which takes a third of the time to start and exit.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    # With no core to spare, an op that splits its work only waits for its own threads.
    if usable_cores() <= _CONCURRENT_OPS:
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")


def tune_for_labelling() -> None:
    """Call before any thread is started, and before NumPy is imported."""
    # A thread that reads must not wait long for its turn while another imports TensorFlow.
    sys.setswitchinterval(5e-5)
    # Every core has work already, and NumPy's own threads would spin after each product.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    reuse_memory()


def reuse_memory() -> None:
    """Call before any thread is started."""
    if platform.libc_ver()[0] == "glibc":
        # By default each thread keeps the memory that it has freed, and large arrays get fresh pages.
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, max(usable_cores() // 4, 1))
        mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        mallopt(_M_TRIM_THRESHOLD, 256 * 2**20)
