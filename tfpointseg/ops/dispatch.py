"""The choice between the native kernels and their stock-TensorFlow twins."""

import functools
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from types import ModuleType

from tfpointseg.errors import UserError
from tfpointseg.ops import library, native, twins

_stock_only: ContextVar[bool] = ContextVar("stock_only", default=False)


@contextmanager
def stock_ops() -> Iterator[None]:
    """Makes every op that is called or traced inside the block use its twin.

    A `tf.function` keeps the kernels it was traced with, so trace a fresh one inside the block.
    """
    token = _stock_only.set(True)
    try:
        yield
    finally:
        _stock_only.reset(token)


def native_available() -> bool:
    """Whether the compiled op library is present and loads."""
    return native.available()


def stock_requested() -> bool:
    """Whether `stock_ops()` or `TFPOINTSEG_OPS=stock` asks for the twins."""
    choice = os.environ.get("TFPOINTSEG_OPS") or "native"
    if choice not in ("native", "stock"):
        raise UserError(f"TFPOINTSEG_OPS is {choice!r}; set it to 'native' or 'stock', or unset it.")
    return choice == "stock" or _stock_only.get()


def kernels() -> ModuleType:
    """The module that implements the ops here and now."""
    if stock_requested():
        return twins
    if native_available():
        return native
    _warn_once()
    return twins


@functools.cache
def _warn_once() -> None:
    logging.getLogger(__name__).warning(
        "Stock TensorFlow ops stand in for the compiled ones: the same results, up to ten times slower. %s",
        library.problem(),
    )
