"""A cloud seen from afar: the lowest point in each column of a world-anchored grid."""

import numpy as np


def lowest_in_columns(xyz: np.ndarray, size: float) -> np.ndarray:
    """The row of one lowest point in each occupied column, in the columns' order."""
    if not len(xyz):
        return np.empty(0, np.intp)
    x, y, z = np.floor(xyz[:, 0] / size), np.floor(xyz[:, 1] / size), xyz[:, 2].copy()
    # Successive points of a scan mostly share a column, which leaves few to sort.
    starts = _starts(x, y)
    rows = np.flatnonzero(z == np.repeat(np.minimum.reduceat(z, starts), np.diff(starts, append=len(z))))
    rows = rows[np.lexsort((z[rows], y[rows], x[rows]))]
    return rows[_starts(x[rows], y[rows])]


def column_centres(xyz: np.ndarray, size: float) -> np.ndarray:
    """The points, each moved sideways to the middle of its column."""
    return np.column_stack([(np.floor(xyz[:, :2] / size) + 0.5) * size, xyz[:, 2]])


def _starts(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.r_[True, (x[1:] != x[:-1]) | (y[1:] != y[:-1])])
