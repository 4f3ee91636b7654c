"""One array in NumPy's `.npy` format, read some rows at a time. `np.load` would hold or map all of it."""

import math
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from pathlib import Path
from tokenize import TokenError
from typing import IO

import numpy as np
from numpy.lib import format as npy

from tfpointseg.errors import FileError
from tfpointseg.io.damage import damaged

Opener = Callable[[], AbstractContextManager[IO[bytes]]]

_HEADER_READERS = {(1, 0): npy.read_array_header_1_0, (2, 0): npy.read_array_header_2_0}


@dataclass(frozen=True)
class NpyArray:
    """`opened` gives a new stream of its bytes, in which the values begin at `start`."""

    path: Path
    opened: Opener
    shape: tuple[int, ...]
    by_column: bool
    dtype: np.dtype
    start: int

    @classmethod
    def read(cls, path: Path, opened: Opener, size: int) -> "NpyArray":
        """Reads the header, and checks it against the stream's `size`."""
        with opened() as stream:
            try:
                if (version := npy.read_magic(stream)) not in _HEADER_READERS:
                    raise FileError(
                        path, f"is in NumPy's format {version[0]}. Save it again with field names in ASCII."
                    )
                shape, by_column, dtype = _HEADER_READERS[version](stream)
            except (ValueError, SyntaxError, TypeError, TokenError) as error:
                raise damaged(path, "it does not begin as a NumPy array does") from error
            array = cls(path, opened, shape, by_column, dtype, stream.tell())
        claimed, held = math.prod(shape) * dtype.itemsize, size - array.start
        if not dtype.hasobject and (claimed != held or min(shape, default=0) < 0):
            raise damaged(
                path, f"an array of shape {list(shape)} takes {claimed:,} bytes, but it has {held:,}"
            )
        return array

    def __getitem__(self, rows: tuple[slice, ...]) -> np.ndarray:
        """The first rows."""
        return next(self.batches(rows[0].stop), np.empty((0, *self.shape[1:]), self.dtype))

    def batches(self, size: int) -> Iterator[np.ndarray]:
        """For one or two dimensions."""
        assert not self.dtype.hasobject, "Bytes from a file must never become pointers."
        count, *each = self.shape
        # A transposed array is stored one column after another, so each column gets a stream.
        columns = each[0] if self.by_column and each else 0
        with ExitStack() as stack:
            streams = [stack.enter_context(self.opened()) for _ in range(columns or 1)]
            for column, stream in enumerate(streams):
                stream.seek(self.start + column * count * self.dtype.itemsize)
            for first in range(0, count, size):
                length = min(size, count - first)
                values = np.empty((length, *each), self.dtype, "F" if columns else "C")
                for stream, part in zip(streams, values.T if columns else [values], strict=True):
                    if stream.readinto(part.reshape(-1).view(np.uint8)) < part.nbytes:  # type: ignore[attr-defined]
                        raise damaged(self.path, "it is cut short")
                yield values


def write_header(output: IO[bytes], shape: tuple[int, ...], dtype: np.dtype) -> None:
    header = {"descr": npy.dtype_to_descr(dtype), "fortran_order": False, "shape": shape}
    npy.write_array_header_1_0(output, header)


def write_rows(output: IO[bytes], values: np.ndarray) -> None:
    output.write(values.ravel().view(np.uint8).data)
