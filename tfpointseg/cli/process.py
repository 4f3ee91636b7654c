"""Settings of the whole process, which a command may choose but a library must leave to its caller."""

import atexit
import gc
import os
import sys

from tfpointseg.cores import usable_cores

# A training step has about two ops ready at a time, and prediction runs a window on each core.
_CONCURRENT_OPS = 2


def tune() -> None:
    """Call before TensorFlow is imported."""
    # Full collections walk all of TensorFlow's objects, which takes a third of the time to start and exit.
    gc.set_threshold(*gc.get_threshold()[:2], 1000)
    atexit.register(gc.freeze)
    # A thread that reads must not wait long for its turn while another imports TensorFlow.
    sys.setswitchinterval(1e-4)
    # With no core to spare, an op that splits its work only waits for its own threads.
    if usable_cores() <= _CONCURRENT_OPS:
        os.environ.setdefault("TF_NUM_INTRAOP_THREADS", "1")
