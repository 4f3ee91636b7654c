"""Arrays that wait their turn: in memory up to a budget, then on disk."""

import errno
import os
import tempfile
import threading
import weakref
from collections.abc import Sequence

import numpy as np

from tfpointseg.errors import needing_temporary_room

_FILE_BYTES = 256 * 2**20


class _File:
    """A temporary file without a name, so that not even a killed process leaves it behind."""

    def __init__(self) -> None:
        self.stream = tempfile.TemporaryFile(buffering=0)  # noqa: SIM115
        weakref.finalize(self, self.stream.close)


class Spilled:
    """An array in a `Spill`. Its room is freed once nothing refers to it, or to the others in its file."""

    __slots__ = ("__weakref__", "_dtype", "_length", "_place")

    def __init__(self, rows: np.ndarray, place: tuple[_File, int] | None = None) -> None:
        self._dtype, self._length = rows.dtype, len(rows)
        self._place = rows if place is None else place

    def __len__(self) -> int:
        return self._length

    def read(self) -> np.ndarray:
        """The array, which must not be changed."""
        if isinstance(self._place, np.ndarray):
            return self._place
        file, start = self._place
        rows = np.empty(self._length, self._dtype)
        with needing_temporary_room():
            if os.preadv(file.stream.fileno(), [rows.view(np.uint8).data], start) < rows.nbytes:
                raise OSError(errno.EIO, "a file is cut short")
        return rows


def read_together(pieces: Sequence[Spilled]) -> np.ndarray:
    """One or more pieces of one dtype, joined as bytes, since NumPy would copy them field by field."""
    arrays = [piece.read() for piece in pieces]
    return np.concatenate([rows.view(np.uint8) for rows in arrays]).view(arrays[0].dtype)


class Spill:
    """Holds one-dimensional arrays, using `TMPDIR` for those over the budget. Threads may share it."""

    def __init__(self, budget_bytes: int) -> None:
        self._room = budget_bytes
        # Reentrant, since the garbage collector may free an array at any moment.
        self._lock = threading.RLock()
        self._file: _File | None = None

    def put(self, rows: np.ndarray) -> Spilled:
        with self._lock, needing_temporary_room():
            if rows.nbytes <= self._room:
                self._make_room(-rows.nbytes)
                held = Spilled(rows if rows.base is None else rows.copy())  # A view pins all of its base.
                weakref.finalize(held, self._make_room, rows.nbytes)
                return held
            if self._file is None or self._file.stream.tell() > _FILE_BYTES:
                self._file = _File()
            file, start = self._file, self._file.stream.tell()
            data = np.ascontiguousarray(rows).view(np.uint8)
            while len(data):
                data = data[file.stream.write(data.data) :]
            return Spilled(rows, (file, start))

    def _make_room(self, size: int) -> None:
        with self._lock:
            self._room += size
