"""Cutting streams of rows to other sizes."""

from collections.abc import Callable, Iterable, Iterator

import numpy as np

from tfpointseg.io.point_file import Chunk, Labels

Columns = dict[str, np.ndarray]


class RowQueue:
    """Hands out the rows of a stream of batches in any portions."""

    def __init__(self, batches: Iterable[Columns]) -> None:
        self._batches = iter(batches)
        self._rest: Columns = {}

    def take(self, count: int) -> Columns:
        """The next `count` rows, fewer at the end, and an empty dict after it."""
        parts = []
        while count > 0:
            if not row_count(self._rest):
                batch = next(self._batches, None)
                if batch is None:
                    break
                self._rest = batch
                continue
            parts.append({name: values[:count] for name, values in self._rest.items()})
            self._rest = {name: values[count:] for name, values in self._rest.items()}
            count -= row_count(parts[-1])
        if len(parts) <= 1:
            return parts[0] if parts else {}
        return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


class LabelQueue:
    """Hands out labels in the portions that a writer needs, and checks that they suit the file."""

    def __init__(
        self,
        labels: Iterable[Labels],
        check_codes: Callable[[list[int]], None],
        confidence: bool,
        height: bool = False,
    ) -> None:
        self._needed = ["confidence"] * confidence + ["height"] * height
        self._rows = RowQueue(map(_present, labels))
        self._check_codes = check_codes

    def take(self, count: int) -> Labels:
        if count == 0:
            return Labels(np.empty(0, np.int64), np.empty(0, np.float32), np.empty(0, np.float32))
        rows = self._rows.take(count)
        if row_count(rows) != count:
            raise ValueError("Expected one label for each point, but got fewer.")
        if missing := [name for name in self._needed if name not in rows]:
            raise ValueError(f"Expected a {missing[0]} with each label, but got none.")
        self._check_codes([int(rows["codes"].min()), int(rows["codes"].max())])
        return Labels(**rows)

    def finish(self) -> None:
        if self._rows.take(1):
            raise ValueError("Expected one label for each point, but got more.")


def row_count(columns: Columns) -> int:
    return len(next(iter(columns.values()), ()))


def rebatch_columns(batches: Iterable[Columns], size: int) -> Iterator[Columns]:
    """Yields the same rows, exactly `size` at a time but for the last batch."""
    queue = RowQueue(batches)
    while batch := queue.take(size):
        yield batch


def rebatch(chunks: Iterable[Chunk], size: int) -> Iterator[Chunk]:
    """`rebatch_columns` for chunks."""
    return (Chunk(**columns) for columns in rebatch_columns(map(_present, chunks), size))


def finite_bounds(arrays: Iterable[np.ndarray]) -> np.ndarray | None:
    """The lowest and highest corner, `[2, 3]`, of the finite rows of some `[n, 3]` arrays."""
    corners = []
    for xyz in arrays:
        if not np.isfinite(xyz).all():
            xyz = xyz[np.isfinite(xyz).all(axis=1)]
        if len(xyz):
            # NumPy reduces one column at a time several times faster than along axis 0.
            corners += [[axis.min() for axis in xyz.T], [axis.max() for axis in xyz.T]]
    return np.array([np.min(corners, axis=0), np.max(corners, axis=0)], np.float64) if corners else None


def _present(record: Chunk | Labels) -> Columns:
    return {name: values for name, values in vars(record).items() if values is not None}
