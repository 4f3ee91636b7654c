"""A file as square cells, each with what a plan shows of it and with its doubt."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy import ndimage

from tfpointseg.cores import usable_cores
from tfpointseg.review import doubt
from tfpointseg.review.confidence import UNSURE
from tfpointseg.review.patches import SIDE, STEPS, Key, Patches, keys_over
from tfpointseg.viz.colouring import CEILING
from tfpointseg.viz.shading import hillshade

CELL = np.dtype(
    [
        ("points", "f4"),
        ("unsure", "f4"),  # The sum of the points' `UNSURE`.
        ("ground", "f4"),  # Its points, with the sums of their `UNSURE` and their distance from the terrain.
        ("ground_unsure", "f4"),
        ("ground_spread", "f4"),
        ("lowest", "f4"),  # The lowest point's height above the terrain.
        ("top", "f4"),  # The highest point's, or its z without a terrain.
        ("group", "u1"),  # The highest point's, or that of a cell nearby.
        ("covered", "?"),  # Whether points are as near as their spacing leads one to expect.
        ("terrain", "f4"),
        ("shade", "u1"),
        ("doubt", "f4"),
        ("weight", "f4"),
        ("reason", "u1"),
    ]
)
MARGIN = 24  # Cells, which is as far as the doubt looks.
_NO_POINT = 2**62
_MOST_THREADS = 4


def review_threads() -> int:
    return min(usable_cores(), _MOST_THREADS)


class Grid:
    """Cells are anchored to the world, and indexed by x and then y. Only patches with points take room."""

    def __init__(self, patches: Patches) -> None:
        self.patches, self.cell = patches, patches.settings.cell
        self.terrain, self._spacing, keys = patches.terrain, patches.spacing, sorted(patches.boxes)
        with ThreadPoolExecutor(review_threads()) as pool:
            summed = list(pool.map(self._sum_up, keys))
            self._cells = {key: cells for key, (cells, _) in zip(keys, summed, strict=True)}
            # Of its neighbours, a patch uses only what is summed, so the order does not matter.
            list(pool.map(self._judge, keys, (terrain for _, terrain in summed)))

    def parts(self) -> Iterator[tuple[Key, np.ndarray, np.ndarray]]:
        """Each patch's key, its first cell, and its `CELL`s."""
        return ((key, self.patches.boxes[key][0], cells) for key, cells in self._cells.items())

    def window(self, first: np.ndarray, shape: np.ndarray | int) -> np.ndarray:
        """A copy of any box of cells, with zeros away from the points."""
        window, stop = np.zeros(np.broadcast_to(shape, 2), CELL), first + shape
        for key in self._cells.keys() & keys_over(first, stop - 1):
            own, last = self.patches.boxes[key]
            low, high = np.maximum(first, own), np.minimum(stop, last + 1)
            if (low < high).all():
                part = _raw(self._cells[key])[*map(slice, low - own, high - own)]
                _raw(window)[*map(slice, low - first, high - first)] = part
        return window

    def _sum_up(self, key: Key) -> tuple[np.ndarray, np.ndarray | None]:
        """The patch's cells with what their own points say, and its terrain with a margin."""
        first, last = self.patches.boxes[key]
        shape, (west, south) = last + 1 - first, first % SIDE
        size, terrain = shape.prod(), None
        planes = np.zeros((3, size), np.float32)
        if self.terrain:
            terrain = self.terrain.raster(first - MARGIN, shape + 2 * MARGIN).astype(np.float32)
            planes = np.nan_to_num([_inner(it).ravel() for it in (terrain, *np.gradient(terrain))])
        names = list(self.patches.settings.classes)
        summed = np.zeros(size, CELL)
        lowest, top = np.full(size, _NO_POINT), np.full(size, -_NO_POINT)
        for points in self.patches.points(key):
            (x, east), (y, north) = (np.divmod(points[axis], STEPS) for axis in "xy")
            cells = (x - west) * shape[1] + y - south
            heights = points["z"] - planes[0].take(cells)
            for slopes, steps in zip(planes[1:], (east, north), strict=True):
                heights -= slopes.take(cells) * (steps * np.float32(1 / STEPS) - 0.5)
            unsure, ground = UNSURE.take(points["level"]), np.flatnonzero(points["ground"])
            for name, values in {"points": None, "unsure": unsure}.items():
                summed[name] += np.bincount(cells, values, size)
            on_ground = {
                "ground": None,
                "ground_unsure": unsure[ground],
                "ground_spread": abs(heights[ground]),
            }
            for name, values in on_ground.items():
                summed[name] += np.bincount(cells[ground], values, size)
            # Millimetres, with a byte that rides along to the maximum.
            ranks = (heights * 1000).astype(np.int64) << 8
            np.minimum.at(lowest, cells, ranks)
            if CEILING in names:  # It would cover a room.
                ranks[points["group"] == names.index(CEILING)] = lowest.min()
            np.maximum.at(top, cells, ranks | points["group"])
        lowest[summed["points"] == 0] = top[summed["points"] == 0] = 0
        summed["lowest"] = (lowest >> 8) / 1000
        summed["top"], summed["group"] = (top >> 8) / 1000, top & 255
        return summed.reshape(shape), terrain

    def _judge(self, key: Key, terrain: np.ndarray | None) -> None:
        cells = self._cells[key]
        around = self.window(self.patches.boxes[key][0] - MARGIN, np.add(cells.shape, 2 * MARGIN))
        distances, nearest = ndimage.distance_transform_edt(around["points"] == 0, return_indices=True)
        cells["covered"] = _inner(distances) <= max(1.0, 1.5 * (self._spacing or 0) / self.cell)
        cells["group"] = _inner(around["group"][*nearest])
        surface = around["top"][*nearest] if terrain is None else terrain
        cells["terrain"] = np.nan if terrain is None else _inner(terrain)
        cells["shade"] = 255 * np.nan_to_num(_inner(hillshade(surface, self.cell)), nan=1)
        chance, weight, reason = map(_inner, doubt.judge(around, terrain))
        cells["doubt"], cells["weight"] = chance * cells["covered"], weight * cells["covered"]
        cells["reason"] = reason


def _inner(raster: np.ndarray) -> np.ndarray:
    return raster[MARGIN:-MARGIN, MARGIN:-MARGIN]


def _raw(cells: np.ndarray) -> np.ndarray:
    """NumPy copies records field by field, and plain bytes at once."""
    return cells.view(f"V{CELL.itemsize}")
