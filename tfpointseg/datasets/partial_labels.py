"""Finds the parts of a survey that nobody has classified yet.

There, LAS points have code 0 or 1. So do the roofs and trees of a survey in which only the ground was
classified, but those stand above the ground beside them.
"""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from tfpointseg.datasets.areas import Rectangle

# Never classified, and unclassified.
BLANK_CODES = (0, 1)

_CELL = 2.0
_OFFSET = 2**30
_MOST_CELLS_ACROSS = 128
_SPACINGS_PER_CELL = 3
# Metres, and square metres.
_NARROWEST = 16.0
_LOWEST_ROOF = 2.0
_LARGEST_ROOF = 60_000
# Of a file's area. Less is a pond or a yard that was left in class 1.
_LEAST_SHARE = 0.1


class LabelMap:
    """The lowest blank point and the lowest classified point in each cell of one file."""

    def __init__(self) -> None:
        self._keys = [np.empty(0, np.int64)]
        self._lows = [np.empty(0)]

    def add(self, xyz: np.ndarray, codes: np.ndarray) -> None:
        """Takes finite points that are neither noise nor overlap."""
        x, y = (
            np.floor(xyz[:, axis] / _CELL).clip(-_OFFSET, _OFFSET - 1).astype(np.int64) for axis in (0, 1)
        )
        keys = (x + _OFFSET) << 32 | (y + _OFFSET) << 1 | ~np.isin(codes, BLANK_CODES)
        order = keys.argsort()
        starts = np.flatnonzero(np.diff(keys[order], prepend=-1))
        self._keys.append(keys[order[starts]])
        self._lows.append(np.minimum.reduceat(xyz[order, 2], starts))

    def unlabelled(self, spacing: float) -> list[Rectangle]:
        """Rectangles over the large stretches of land without a classified point, and a cell beyond them."""
        from scipy import ndimage

        keys = np.concatenate(self._keys)
        if not 0 < np.count_nonzero(keys & 1) < len(keys):
            return []
        corner, cell, (blank, classified) = _rasters(keys, np.concatenate(self._lows), spacing)
        empty = np.isnan(blank) & np.isnan(classified)
        nearest = ndimage.distance_transform_edt(empty, return_distances=False, return_indices=True)
        side = max(3, math.ceil(_NARROWEST / cell))
        bare = np.pad(np.isnan(classified)[tuple(nearest)], side, mode="edge")
        wide = ndimage.grey_opening(bare, (side, side))[side:-side, side:-side]
        regions, count = ndimage.label(wide)
        found = np.zeros_like(wide)
        for region in (regions == number for number in range(1, count + 1)):
            cells = np.count_nonzero(region & ~empty)
            if cells * cell**2 > _LARGEST_ROOF or (
                cells > _LEAST_SHARE * np.count_nonzero(~empty)
                and _step_up(np.where(region, blank, np.nan), classified) < _LOWEST_ROOF
            ):
                found |= region
        found, corner = ndimage.maximum_filter(np.pad(found, 1), 3), corner - cell
        return _rectangles(
            found, *(at + cell * np.arange(n + 1) for at, n in zip(corner, found.shape, strict=True))
        )


def outside(holes: Sequence[Rectangle], box: Iterable[float]) -> list[Rectangle]:
    """Rectangles that cover `box` but for `holes`."""
    left, bottom, right, top = box
    corners = np.reshape(holes, (-1, 2, 2)).clip((left, bottom), (right, top))
    xs, ys = np.union1d(corners[..., 0], (left, right)), np.union1d(corners[..., 1], (bottom, top))
    kept = np.ones((len(xs) - 1, len(ys) - 1), bool)
    for x, y in corners.transpose(0, 2, 1):
        kept[slice(*xs.searchsorted(x)), slice(*ys.searchsorted(y))] = False
    return _rectangles(kept, xs, ys)


def _rasters(keys: np.ndarray, lows: np.ndarray, spacing: float) -> tuple[np.ndarray, float, np.ndarray]:
    """The corner, the size of a cell, and `[2, x, y]` lows: blank, then classified. Strays are left out."""
    cells = np.column_stack([keys >> 32, (keys & 0xFFFFFFFF) >> 1]) - _OFFSET
    low, high = np.quantile(cells, [0.01, 0.99], axis=0)
    slack = 0.1 * (high - low).max()
    near = ((cells >= low - slack) & (cells <= high + slack)).all(axis=1)
    cells = cells[near]
    scale = math.ceil(
        max(np.ptp(cells, axis=0).max() / _MOST_CELLS_ACROSS, _SPACINGS_PER_CELL * spacing / _CELL)
    )
    cells //= scale
    first = cells.min(axis=0)
    rasters = np.full((2, *(cells.max(axis=0) - first + 1)), np.nan)
    np.fmin.at(rasters, (keys[near] & 1, *(cells - first).T), lows[near])
    return first * scale * _CELL, scale * _CELL, rasters


def _step_up(inside: np.ndarray, classified: np.ndarray) -> float:
    """How far nearly all of a region's edge lies above the slope of the classified land that leads to it."""
    steps = []
    for turns in range(4):
        ours, theirs = np.rot90(inside, turns), np.rot90(classified, turns)
        # The cell between may hold both a roof and the ground.
        steps.append((ours[3:] - (3 * theirs[1:-2] - 2 * theirs[:-3])).ravel())
    known = np.concatenate(steps)
    known = known[~np.isnan(known)]
    return float(np.quantile(known, 0.2)) if len(known) else 0.0


def _rectangles(cells: np.ndarray, xs: np.ndarray, ys: np.ndarray) -> list[Rectangle]:
    """The true cells between these borders. Runs along y join those beside them that are as long."""
    rectangles: list[Rectangle] = []
    open_since: dict[tuple[float, float], float] = {}
    for x, column in zip(xs.tolist(), [*cells, np.zeros_like(cells[0])], strict=True):
        ends = ys[np.flatnonzero(np.diff(column, prepend=False, append=False))].tolist()
        runs = {run: open_since.pop(run, x) for run in zip(ends[::2], ends[1::2], strict=True)}
        rectangles += [(left, bottom, x, top) for (bottom, top), left in open_since.items()]
        open_since = runs
    return rectangles
