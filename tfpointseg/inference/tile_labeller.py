"""Labels one tile's points, however many there are, in bounded memory."""

import math
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io.hashing import hash_columns
from tfpointseg.tiling import Tile, TileGrid, thin_pieces
from tfpointseg.tiling.columns import lowest_in_columns
from tfpointseg.tiling.spill import Spill, Spilled, read_together

# The most points that go through a model at once.
WINDOW_POINTS = 500_000
# Voxels. A window wider than this may hold more, in step with its area.
_WIDE = 320
# Every batch repeats one point of each voxel. Past this share of a batch, quarters are cheaper.
_MOST_REPEATED = 0.25
# The margins that fit along a window which is quartered without counting its voxels.
_ROOMY = 16

Labelled = Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]


class TileLabeller:
    """Gives every original point to the model. A window with too many is quartered, or cut into batches."""

    def __init__(self, labeller: WindowLabeller, spill: Spill) -> None:
        self._labeller, self._spill, self._voxel = labeller, spill, labeller.spec.voxel_size
        side = labeller.window.extent + 2 * labeller.window.margin
        self._limit = int(WINDOW_POINTS * max(1, side / _WIDE) ** 2)

    def label(self, grid: TileGrid, tile: Tile, pieces: Sequence[Spilled], context: np.ndarray) -> Labelled:
        """Yields the rows of the tile's core in parts, with their class indices and confidences.

        Args:
            grid: The model's.
            tile: One of its tiles.
            pieces: The tile's rows, its margin included. Each part keeps the pieces' order.
            context: `[m, 3]` low points beyond the margin.
        """
        count = sum(map(len, pieces))
        if count <= self._limit:
            points = read_together(pieces)
            classes, confidence = self._labeller(points["xyz"], points["features"], context)
            core = grid.in_core(tile, points["xyz"])
            yield points.compress(core), classes[core], confidence[core]
            return
        if count > 3 * self._limit or grid.extent < _ROOMY * max(grid.margin, self._voxel):
            thinned = thin_pieces(map(Spilled.read, pieces), self._voxel, grid.corner(tile))
            if len(thinned) <= _MOST_REPEATED * self._limit or grid.extent <= self._voxel:
                yield from self._in_batches(grid, tile, pieces, context, thinned)
                return
            del thinned
        yield from self._in_quarters(grid, tile, pieces, context)

    def _in_quarters(
        self, grid: TileGrid, tile: Tile, pieces: Sequence[Spilled], context: np.ndarray
    ) -> Labelled:
        finer = TileGrid(grid.extent / 2, min(grid.margin, grid.extent / 8), grid.reach, grid.column)
        quarters: defaultdict[Tile, list[Spilled]] = defaultdict(list)
        lows = [context]
        for points in map(Spilled.read, pieces):
            if grid.reach:
                lows.append(points["xyz"][lowest_in_columns(points["xyz"], grid.column)])
            for quarter, rows in finer.route(points["xyz"]):
                if (quarter.x // 2, quarter.y // 2) == tile[:2]:
                    quarters[quarter].append(self._spill.put(points.take(rows)))
        context = np.concatenate(lows)
        context = context[lowest_in_columns(context, grid.column)]
        while quarters:
            yield from self.label(finer, *quarters.popitem(), context)

    def _in_batches(
        self, grid: TileGrid, tile: Tile, pieces: Sequence[Spilled], context: np.ndarray, thinned: np.ndarray
    ) -> Labelled:
        """A point's position chooses its batch, so the order of the points changes nothing."""
        size = max(self._limit - len(thinned), self._limit // 2)
        count = math.ceil(sum(map(len, pieces)) / (0.9 * size))
        batches: defaultdict[int, list[Spilled]] = defaultdict(list)
        for points in map(Spilled.read, pieces):
            points = points.compress(grid.in_core(tile, points["xyz"]))
            hashes = hash_columns(*np.ascontiguousarray(points["xyz"].T).view(np.int64))
            numbers = ((hashes >> np.uint64(32)) % np.uint64(count)).astype(np.min_scalar_type(count))
            ends = np.bincount(numbers, minlength=count).cumsum()[:-1]
            for number, rows in enumerate(np.split(np.argsort(numbers, kind="stable"), ends)):
                batches[number].append(self._spill.put(points.take(rows)))
        while batches:
            batch = read_together(batches.popitem()[1])
            # Only copies of one position make a batch too large.
            for start in range(0, len(batch), size):
                points = batch[start : start + size]
                xyz, features = (
                    np.concatenate([points[name], thinned[name]]) for name in ("xyz", "features")
                )
                classes, confidence = self._labeller(xyz, features, context)
                yield points, classes[: len(points)], confidence[: len(points)]
