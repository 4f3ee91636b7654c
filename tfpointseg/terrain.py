"""The surface that ground points describe. All lengths are metres.

Example:
    `heights = Terrain(Ground.merged([Ground.of(xyz) for xyz in chunks])).heights(xy)`
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from typing import Self

import numpy as np
import scipy  # It loads `ndimage` on first use.

CELL = 1.0
REACH = 128.0
_BITS = 16
_STEPS = 2**_BITS  # Along a cell, and to a metre of height. Sums of whole steps are the same in any order.
_BLOCK = 256  # Cells along the side of a raster, so that strays cost no memory for the space between.
_NEAR = 0.25  # The weight of the next cell.


@dataclass(frozen=True, eq=False)
class Ground:
    """Ground points, summed in square cells that are anchored to the world's origin.

    Attributes:
        cell: The side of a cell.
        cells: `[n, 2]` indices along x and y of the cells that hold points, sorted by x and then y.
        sums: `[n, 4]` integers: each cell's number of points, and the sums of their positions in it.
    """

    cell: float
    cells: np.ndarray
    sums: np.ndarray

    @classmethod
    def of(cls, xyz: np.ndarray, cell: float = CELL) -> Self:
        """From `[n, 3]` finite points."""
        scaled = np.multiply(np.transpose(xyz), [[_STEPS / cell], [_STEPS / cell], [_STEPS]], order="C")
        x, y, z = np.rint(scaled, out=scaled).astype(np.int64)
        cells, sums = _summed(x >> _BITS, y >> _BITS, [1, x, y, z])
        sums[:, 1:3] -= sums[:, :1] * cells * _STEPS
        return cls(cell, cells, sums)

    @classmethod
    def merged(cls, parts: Sequence[Self]) -> Self:
        """Exactly what all the points of one or more parts would have given at once."""
        if len({part.cell for part in parts}) != 1:
            raise ValueError("Expected one or more parts with the same size of cell.")
        x, y = np.hstack([it.cells.T for it in parts])
        return cls(parts[0].cell, *_summed(x, y, list(np.hstack([it.sums.T for it in parts]))))

    def __len__(self) -> int:
        return len(self.cells)

    @property
    def counts(self) -> np.ndarray:
        return self.sums[:, 0]

    @property
    def centroids(self) -> np.ndarray:
        """`[n, 3]`: the mean of each cell's points."""
        centroids = self.sums[:, 1:] / (self.sums[:, :1] * _STEPS)
        centroids[:, :2] = (centroids[:, :2] + self.cells) * self.cell
        return centroids


class Terrain:
    """A continuous surface through the ground's cells, which bridges gaps and keeps slopes across them.

    Planes are fitted from coarse cells to fine ones, and each replaces the last where it has ground nearby.

    Args:
        ground: May be empty.
        reach: Ground further away along x or y has no effect on a height. Heights are NaN from about
            three quarters of this distance to the nearest ground. At least 12 cells are used.
    """

    def __init__(self, ground: Ground, reach: float = REACH) -> None:
        self.ground = ground
        self.reach = max(reach, 12 * ground.cell)
        self._levels = int(math.log2(max(self.reach / ground.cell / 12, 1)))
        # In the coarsest cells, two of which are used up on the way to the finest.
        self._radius = int(self.reach / ground.cell / 2**self._levels) - 2
        self._columns = np.ascontiguousarray(ground.cells[:, 0])

    def heights(self, xy: np.ndarray) -> np.ndarray:
        """The height under each of `[n, 2]` or `[n, 3]` finite points."""
        x, y = (np.asarray(xy[:, axis], np.float64) / self.ground.cell - 0.5 for axis in (0, 1))
        heights = np.empty(len(x))
        if not len(x):
            return heights
        west, south = (np.floor(it.min()) for it in (x, y))
        if max(x.max() - west, y.max() - south) < 2 * _BLOCK:
            return self._between_centres(x, y)
        keys = (x - west) // _BLOCK * 2**26 + (y - south) // _BLOCK
        order = np.argsort(keys, kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(keys[order])) + 1):
            heights[rows] = self._between_centres(x[rows], y[rows])
        return heights

    def raster(self, first: Sequence[int], shape: Sequence[int]) -> np.ndarray:
        """The heights at the centres of `shape` cells from the cell `first` on, both as (x, y)."""
        top, radius = 2**self._levels, self._radius
        border = top - 1  # So far in do the edges of all levels together reach.
        start, stop = (np.array(first) - border) // top, (np.array(first) + shape - 1 + border) // top + 1
        cells, xyz = self._within((start - radius) * top, (stop + radius) * top)
        if not cells.size:
            return np.full(tuple(shape), np.nan)
        xyz[:2] -= radius * top
        planes = _wide_planes(cells // top, xyz, stop - start + 2 * radius, radius, top)
        cells -= radius * top
        near = np.all((cells >= 0) & (cells < (stop - start)[:, None] * top), axis=0)
        cells, xyz = cells.compress(near, axis=1), xyz.compress(near, axis=1)
        pyramid = [_moments(cells, xyz, (stop - start) * top)]
        for _ in range(self._levels - 1):
            rows = pyramid[-1][:, ::2] + pyramid[-1][:, 1::2]
            pyramid.append(rows[:, :, ::2] + rows[:, :, 1::2])
        for level in reversed(range(self._levels)):
            planes = _refined(_doubled(planes), pyramid[level], 2**level)
        heights, east, north = planes
        held, offsets = cells[0] * heights.shape[1] + cells[1], cells + 0.5 - xyz[:2]
        heights.put(held, xyz[2] + east.take(held) * offsets[0] + north.take(held) * offsets[1])
        x, y = first - start * top
        return heights[x : x + shape[0], y : y + shape[1]]

    def _between_centres(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        first = [math.floor(it.min()) for it in (x, y)]
        x, y = x - first[0], y - first[1]
        raster = self.raster(first, [int(it.max()) + 2 for it in (x, y)])
        return bilinear(raster, x, y)

    def _within(self, start: np.ndarray, stop: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The `[2, n]` cells of a box and their `[3, n]` centroids, with x and y in cells from its corner."""
        strip = slice(*np.searchsorted(self._columns, [start[0], stop[0]]))
        y = self.ground.cells[strip, 1]
        rows = strip.start + np.flatnonzero((y >= start[1]) & (y < stop[1]))
        cells, sums = (it.T.take(rows, axis=1) for it in (self.ground.cells, self.ground.sums))
        cells -= start[:, None]
        xyz = sums[1:] / (sums[0] * _STEPS)
        xyz[:2] += cells
        return cells, xyz


def bilinear(raster: np.ndarray, x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Between its first and last cells, which are at whole numbers. SciPy takes three times as long."""
    (width, height), values = raster.shape, raster.ravel()
    i, j = np.minimum(x.astype(np.int32), width - 2), np.minimum(y.astype(np.int32), height - 2)
    east, north, first = (x - i).astype(raster.dtype), (y - j).astype(raster.dtype), i * height + j
    a, b, c, d = (values[step:].take(first) for step in (0, 1, height, height + 1))
    a += north * (b - a)
    c += north * (d - c)
    return a + east * (c - a)


def _summed(x: np.ndarray, y: np.ndarray, terms: Sequence[np.ndarray | int]) -> tuple[np.ndarray, np.ndarray]:
    """The distinct cells among `x` and `y`, and each one's sums. The first term is above zero."""
    if not len(x):
        return np.empty((0, 2), np.int64), np.empty((0, len(terms)), np.int64)
    corner, height = (x.min(), y.min()), np.ptp(y) + 1
    slots = (x - corner[0]) * height + (y - corner[1])
    if slots.max() < 2 * len(slots):  # Summing the empty cells too is then quicker than sorting.
        keys = np.arange(slots.max() + 1)
    else:
        keys, slots = np.unique(slots, return_inverse=True)
    sums = np.zeros((len(terms), len(keys)), np.int64)
    for total, term in zip(sums, terms, strict=True):
        np.add.at(total, slots, term)
    held = np.flatnonzero(sums[0] > 0)
    keys = keys.take(held)
    x = keys // height
    # In this memory order, each column can be read at once.
    return np.array([x + corner[0], keys - x * height + corner[1]]).T, sums.take(held, axis=1).T


def _moments(cells: np.ndarray, xyz: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """`[9, *shape]`: the sums that a least-squares plane needs."""
    (x, y, z), keys = xyz, cells[0] * shape[1] + cells[1]
    terms = (None, x, y, z, x * x, x * y, y * y, x * z, y * z)
    return np.array([np.bincount(keys, term, shape.prod()) for term in terms], np.float64).reshape(9, *shape)


def _planes(moments: np.ndarray, size: int, slopes: np.ndarray, stiffness: float) -> np.ndarray:
    """`[3, ...]`: the height and slopes at each centre. Where points leave a slope open, `slopes` hold."""
    x, y, z, xx, xy, yy, xz, yz = moments[1:] / np.maximum(moments[0], 1e-30)
    xx, xy, yy = xx - x * x + stiffness, xy - x * y, yy - y * y + stiffness
    xz, yz = xz - x * z + stiffness * slopes[0], yz - y * z + stiffness * slopes[1]
    determinant = xx * yy - xy * xy
    east, north = (xz * yy - yz * xy) / determinant, (yz * xx - xz * xy) / determinant
    centre_x, centre_y = ((np.arange(count) + 0.5) * size for count in z.shape)
    return np.array([z + east * (centre_x[:, None] - x) + north * (centre_y - y), east, north])


def _wide_planes(cells: np.ndarray, xyz: np.ndarray, shape: np.ndarray, radius: int, size: int) -> np.ndarray:
    """Planes through all the ground within `radius` cells, for the cells that have so wide a border."""
    side, inner = 2 * radius + 1, np.s_[radius:-radius, radius:-radius]
    squares = np.add.outer(*[np.arange(-radius, radius + 1) ** 2] * 2)
    # The weights fade to nothing, so that no step shows where ground comes into reach.
    weights = np.maximum(1 / (squares + 0.5) ** 2 - 1 / (radius + 0.5) ** 4, 0)
    # A product with a band matrix for each row of the weights is quicker than a filter.
    sums, (width, height) = _moments(cells, xyz, shape), shape - 2 * radius
    padded = np.pad(weights, [(0, 0), (height - 1, height - 1)])
    bands = np.lib.stride_tricks.sliding_window_view(padded, height, 1)[..., ::-1].copy()
    moments = reduce(np.add, (sums[:, i : i + width] @ band for i, band in enumerate(bands)))
    planes = _planes(moments, size, np.zeros(2), 0.002 * size**2)
    # A bank's slope must not run on under the sea.
    for sign in (1, -1):
        highest = np.full(shape, -np.inf)
        np.maximum.at(highest.ravel(), cells[0] * shape[1] + cells[1], sign * xyz[2])
        planes[0] = sign * np.minimum(sign * planes[0], scipy.ndimage.maximum_filter(highest, side)[inner])
    return np.where(moments[0] > 0, planes, np.nan)


def _refined(planes: np.ndarray, moments: np.ndarray, size: int) -> np.ndarray:
    """Spreads `moments` to the next cells, in place."""
    for plane in moments:  # One at a time stays in the cache.
        for rows in (plane, plane.T):
            near = _NEAR * rows
            rows[1:] += near[:-1]
            rows[:-1] += near[1:]
    trust = moments[0] / (moments[0] + 0.1 * size)
    return planes + trust * (_planes(moments, size, planes[1:], 0.1 * size**2) - planes)


def _doubled(planes: np.ndarray) -> np.ndarray:
    """Bilinear values at the centres of cells of half the size. The outermost ones are copies."""
    for _ in range(2):
        finer = np.repeat(planes, 2, axis=1)
        steps = 0.25 * np.diff(planes, axis=1)
        finer[:, 1:-1:2] += steps
        finer[:, 2::2] -= steps
        planes = finer.transpose(0, 2, 1)
    return np.ascontiguousarray(planes)
