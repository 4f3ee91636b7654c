import itertools
import tempfile
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import Generic, TypeVar

import numpy as np

Key = TypeVar("Key", bound=Hashable)

PIECE_ROWS = 500_000


class Spill(Generic[Key]):
    """Rows grouped by key: in memory up to a budget, then in temporary files (under `TMPDIR`).

    Different keys may be read from several threads while nothing is appended or dropped.
    """

    def __init__(self, dtype: np.dtype, budget_bytes: int = 128 * 2**20) -> None:
        self.dtype = dtype
        self.budget_bytes = budget_bytes
        self.counts: Counter[Key] = Counter()
        self._held: defaultdict[Key, list[np.ndarray]] = defaultdict(list)
        self._held_bytes = 0
        self._folder = tempfile.TemporaryDirectory(prefix="tfpointseg-")
        self._files: dict[Key, Path] = {}
        self._file_numbers = itertools.count()

    def append(self, key: Key, rows: np.ndarray) -> None:
        self.counts[key] += len(rows)
        self._held[key].append(rows)
        self._held_bytes += rows.nbytes
        if self._held_bytes > self.budget_bytes:
            self._flush()

    def pieces(self, key: Key) -> Iterator[np.ndarray]:
        """The key's rows in the order appended, in pieces of bounded size."""
        if key in self._files:
            with self._files[key].open("rb") as file:
                while len(piece := np.fromfile(file, self.dtype, PIECE_ROWS)):
                    yield piece
        yield from self._held.get(key, ())

    def drop(self, key: Key) -> None:
        del self.counts[key]
        self._held_bytes -= sum(rows.nbytes for rows in self._held.pop(key, ()))
        if key in self._files:
            self._files.pop(key).unlink()

    def close(self) -> None:
        self._folder.cleanup()

    def _flush(self) -> None:
        for key, pieces in self._held.items():
            if key not in self._files:
                self._files[key] = Path(self._folder.name, str(next(self._file_numbers)))
            with self._files[key].open("ab") as file:
                file.writelines(rows.view(np.uint8).data for rows in pieces)
        self._held.clear()
        self._held_bytes = 0
