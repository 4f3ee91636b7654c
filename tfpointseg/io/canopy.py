"""Measures how tall a scan's tallest stands of trees are, which tells feet from metres."""

import numpy as np

from tfpointseg.io.hashing import hash_columns

# A voxel's key is its x, y and z, each wrapped to its bits.
_WIDTH, _HEIGHT = 8.0, 1.0
_BITS = 20
_MASK = (1 << _BITS) - 1
_PATCH_SHIFT = 6  # patches are 64 columns wide
_MOST_VOXELS = 250_000

_FLOOR, _TOP = 0.02, 0.9  # shares of a column's points, so that low noise and birds count for nothing
_LEAST_MIDDLE_SHARE = 0.05
_FEWEST_STANDS = 3
_BLOCK = np.array([(x << _BITS) + y for x in (-1, 0, 1) for y in (-1, 0, 1)])


class CanopySample:
    """Counts points by voxel. Of a wide scan it keeps the patches of lowest hash, whatever the order."""

    def __init__(self) -> None:
        self._keys = [np.empty(0, np.int64)]
        self._counts = [np.empty(0, np.int64)]
        self._unmerged = 0
        self._last_patch = np.uint64(np.iinfo(np.uint64).max)

    def add(self, xyz: np.ndarray) -> None:
        """Takes finite float64 `[n, 3]` points."""
        keys = np.zeros(len(xyz), np.int64)
        for values, size in zip(xyz.T, (_WIDTH, _WIDTH, _HEIGHT), strict=True):
            keys <<= _BITS
            with np.errstate(invalid="ignore"):  # Half the range keeps heights below zero in order.
                keys |= (np.floor(values / size).astype(np.int64) + _MASK // 2 + 1) & _MASK
        keys, counts = np.unique(keys, return_counts=True)
        wanted = _patches(keys) <= self._last_patch
        self._keys.append(keys[wanted])
        self._counts.append(counts[wanted])
        self._unmerged += len(self._keys[-1])
        if self._unmerged > _MOST_VOXELS:
            self._merge()

    def height(self) -> float:
        """The height that three stands reach, in columns of 8 m or, for sparse scans, 16 m; 0 without any."""
        self._merge()
        keys, counts = self._keys[0], self._counts[0]
        columns = keys >> _BITS
        wide = (columns >> _BITS + 1 << _BITS | (columns & _MASK) >> 1) << _BITS | keys & _MASK
        return _HEIGHT * max(_stand_height(keys, counts), _stand_height(*_add_up(wide, counts)))

    def _merge(self) -> None:
        keys, counts = _add_up(np.concatenate(self._keys), np.concatenate(self._counts))
        if len(keys) > _MOST_VOXELS:
            patches = _patches(keys)
            self._last_patch = np.partition(patches, _MOST_VOXELS)[_MOST_VOXELS]
            keys, counts = keys[patches <= self._last_patch], counts[patches <= self._last_patch]
        self._keys, self._counts, self._unmerged = [keys], [counts], 0


def _patches(keys: np.ndarray) -> np.ndarray:
    return hash_columns(keys >> 2 * _BITS + _PATCH_SHIFT, (keys >> _BITS & _MASK) >> _PATCH_SHIFT)


def _add_up(keys: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    distinct, rows = np.unique(keys, return_inverse=True)
    return distinct, np.bincount(rows, counts).astype(np.int64)


def _stand_height(keys: np.ndarray, counts: np.ndarray) -> int:
    """A stand is 3 x 3 columns that all span one range of heights, with points in the middle of it.

    Slopes, cliffs and walls fail the first condition, and clouds, wires and bridges the second.
    """
    columns, starts, column_of = np.unique(keys >> _BITS, return_index=True, return_inverse=True)
    z, running, totals = keys & _MASK, np.cumsum(counts), np.bincount(column_of, counts)
    before = running[starts] - counts[starts]
    floors, tops = (z[np.searchsorted(running, before + share * totals)] for share in (_FLOOR, _TOP))
    in_middle = np.abs(z - ((floors + tops) / 2)[column_of]) < 0.2 * (tops - floors)[column_of]
    middles = np.bincount(column_of, counts * in_middle)

    wanted = columns + _BLOCK[:, None]
    blocks = np.searchsorted(columns, wanted).clip(max=len(columns) - 1)
    blocks = blocks[:, (columns[blocks] == wanted).all(axis=0)]
    blocks = blocks[:, middles[blocks].sum(axis=0) >= _LEAST_MIDDLE_SHARE * totals[blocks].sum(axis=0)]
    heights = np.sort(tops[blocks].min(axis=0) - floors[blocks].max(axis=0))
    return max(0, int(heights[-_FEWEST_STANDS])) if len(heights) >= _FEWEST_STANDS else 0
