"""Bounds the density of a tile's points, whatever order or pieces they come in."""

from collections.abc import Iterable

import numpy as np

_HORIZONTAL_BITS = 14
_VERTICAL_BITS = 63 - 2 * _HORIZONTAL_BITS
_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)


def thin(points: np.ndarray, cell_size: float, corner: tuple[float, float]) -> np.ndarray:
    """Keeps the row of lowest hash in each cell, in cell order.

    Thinning the thinned pieces of a cloud gives exactly what thinning the whole cloud gives.

    Args:
        points: Rows of `point_dtype` within 8,000 cells of `corner`.
        cell_size: Side of a cell in metres.
        corner: The tile's corner, which anchors the cells and the hash.
    """
    if not len(points):
        return points
    local = [points["xyz"][:, axis] - origin for axis, origin in enumerate((*corner, 0.0))]
    cells = np.zeros(len(points), np.int64)
    for values, bits in zip(local, (_HORIZONTAL_BITS, _HORIZONTAL_BITS, _VERTICAL_BITS), strict=True):
        cells <<= bits
        cells += np.floor(values / cell_size).astype(np.int64)

    order = np.argsort(cells)
    starts = _run_starts(cells[order])
    # Features and labels join the hash so that copies of one position do not tie.
    labels = [points["label"]] if "label" in (points.dtype.names or ()) else []
    hashes = _hash([*local, *points["features"].T, *labels])[order]
    lowest = np.repeat(np.minimum.reduceat(hashes, starts), np.diff(starts, append=len(points)))
    winners = order[hashes == lowest]
    return points.take(winners[_run_starts(cells[winners])])


def thin_pieces(pieces: Iterable[np.ndarray], cell_size: float, corner: tuple[float, float]) -> np.ndarray:
    """`thin` of one or more pieces together, in memory that follows the result and not the input."""
    held: list[np.ndarray] = []
    for piece in pieces:
        held.append(piece)
        # Waiting until the newcomers outnumber the thinned rows keeps the total work linear.
        if sum(map(len, held[1:])) > max(len(held[0]), 500_000):
            held = [thin(np.concatenate(held), cell_size, corner)]
    return thin(np.concatenate(held), cell_size, corner)


def _run_starts(values: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.r_[True, values[1:] != values[:-1]])


def _hash(columns: list[np.ndarray]) -> np.ndarray:
    hashes = np.zeros(len(columns[0]), np.uint64)
    for column in columns:
        hashes ^= column.view(f"u{column.itemsize}")
        hashes ^= hashes >> np.uint64(32)
        hashes *= _ODD_MULTIPLIER
    return hashes
