from contextlib import nullcontext

import pytest
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.ops.dispatch import stock_requested

DEVICES = ["CPU", "GPU"] if tf.config.list_physical_devices("GPU") else ["CPU"]
KINDS = ["twin"] if stock_requested() else ["twin", "native"]


@pytest.fixture(params=[f"{kind}-{device}" for kind in KINDS for device in DEVICES])
def kernels(request):
    """Runs the test once for each kind of kernel on each device, and gives the device's type."""
    kind, device = request.param.split("-")
    if kind == "native":
        assert ops.native_available(), "Build the ops, or set TFPOINTSEG_OPS=stock to test only the twins."
    with tf.device(f"/{device}:0"), ops.stock_ops() if kind == "twin" else nullcontext():
        yield device
