import pytest

from tfpointseg.ops import library
from tfpointseg.ops.dispatch import stock_requested


@pytest.fixture
def raw_ops():
    if stock_requested():
        pytest.skip("TFPOINTSEG_OPS=stock")
    return library.load().raw_ops
