"""Each point's height above the ground that is written.

Windows are grouped into square patches, at least as wide as the terrain's reach. So a patch's terrain follows
from its own ground and that of the eight around it, whichever files those points lie in.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

import numpy as np

from tfpointseg.inference.scan import Scan
from tfpointseg.inference.scene import Scene
from tfpointseg.terrain import CELL, Ground, Terrain, bilinear
from tfpointseg.tiling import Tile, TileGrid
from tfpointseg.tiling.spill import Spill, Spilled
from tfpointseg.tiling.tiler import has_position

# Gives the heights of a scan's `[n, 3]` points; NaN without a position, or without ground in reach.
Measure = Callable[[np.ndarray], np.ndarray]


class Raster(NamedTuple):
    """The terrain at the centres of a box of cells, from `first` to `last` as (x, y)."""

    first: np.ndarray
    last: np.ndarray
    heights: Spilled

    def at(self, cells: Sequence[np.ndarray]) -> np.ndarray:
        x, y = (it - first for it, first in zip(cells, self.first, strict=True))
        return bilinear(self.heights.read().reshape(self.last + 1 - self.first), x, y)


@dataclass(eq=False)
class Patch:
    """`ground` is whole once each of `labelling` is done."""

    labelling: list[Future] = field(default_factory=list)
    ground: list[Spilled] = field(default_factory=list)
    raster: Raster | None = None

    def add_ground(self, xyz: np.ndarray, spill: Spill) -> None:
        ground = Ground.of(xyz)
        self.ground.append(spill.put(np.vstack([ground.cells.T, ground.sums.T]).ravel()))

    def grounds(self) -> Iterator[Ground]:
        for window in self.labelling:
            window.result()
        return (Ground(CELL, *np.hsplit(it.read().reshape(6, -1).T, [2])) for it in self.ground)


class Heights:
    """The patches of one scene. Each lives as long as a scan that needs it is unwritten."""

    def __init__(self, scene: Scene, wanted: Collection[Scan], spill: Spill) -> None:
        self._scene, self._spill = scene, spill
        self._grid = TileGrid(scene.grid.extent * scene.patch_tiles, 0)
        self._patches: WeakValueDictionary[Tile, Patch] = WeakValueDictionary()
        self._needs: dict[Scan, dict[Tile, Patch]] = {scan: {} for scan in scene.scans if scan in wanted}

    def patch(self, tile: Tile, owners: Collection[Scan]) -> Patch | None:
        """The patch for a window's ground, unless neither the scans in it nor any nearby need that."""
        key = tile._replace(x=tile.x // self._scene.patch_tiles, y=tile.y // self._scene.patch_tiles)
        needs = [self._needs[it] for it in {*owners, *self._scene.needing(tile)} if it in self._needs]
        if not needs:
            return None
        patch = self._patches.setdefault(key, Patch())
        for patches in needs:
            patches[key] = patch
        return patch

    def hand_over(self, scan: Scan) -> Measure:
        """For a scan whose patches have all of their windows with the labellers."""
        first, last = np.floor(self._scene.tiles_to_label(self._scene.box(scan)) / self._scene.patch_tiles)
        patches = self._needs.pop(scan)
        for key, patch in patches.items():
            # A stray beyond the scan's box gets a raster from less ground, which no other scan must use.
            if not ((first < key[:2]) & (key[:2] < last)).all():
                patches[key] = replace(patch)
        return partial(self._measure, patches)

    def _measure(self, patches: dict[Tile, Patch], xyz: np.ndarray) -> np.ndarray:
        heights, placed = np.full(len(xyz), np.nan, np.float32), np.flatnonzero(has_position(xyz))
        xyz = xyz if len(placed) == len(xyz) else xyz[placed]
        for key, rows in self._grid.route(xyz):
            *xy, z = xyz.take(rows, axis=0).T
            cells = [it / CELL - 0.5 for it in xy]
            heights[placed.take(rows)] = z - self._raster(key, patches, cells).at(cells)
        return heights

    def _raster(self, key: Tile, patches: dict[Tile, Patch], cells: Sequence[np.ndarray]) -> Raster:
        """Covers the part of a patch that the scans' boxes meet, or all of it once a point lies elsewhere."""
        patch = patches.setdefault(key, Patch())
        if patch.raster is None or not _covers(patch.raster.first, patch.raster.last, cells):
            square = self._grid.corner(key) + np.array([[0], [self._grid.extent]])
            first, last = _cells_around(self._scene.covered_part(square))
            if not _covers(first, last, cells):
                first, last = _cells_around(square)
            around = (key._replace(x=key.x + x, y=key.y + y) for x in (-1, 0, 1) for y in (-1, 0, 1))
            parts = [Ground.of(np.empty((0, 3)))]
            for near in filter(None, map(patches.get, around)):
                parts += near.grounds()
            terrain = Terrain(Ground.merged(parts), self._scene.ground_reach)
            heights = terrain.raster(first.tolist(), (last + 1 - first).tolist())
            patch.raster = Raster(first, last, self._spill.put(heights.astype(np.float32).ravel()))
        return patch.raster


def _cells_around(box: np.ndarray) -> np.ndarray:
    """The first and last cell of a raster whose centres surround a `[2, 2]` box."""
    return np.floor(box / CELL - 0.5).astype(int) + np.array([[0], [1]])


def _covers(first: np.ndarray, last: np.ndarray, cells: Sequence[np.ndarray]) -> bool:
    return all(low <= it.min() and it.max() <= high for low, high, it in zip(first, last, cells, strict=True))
