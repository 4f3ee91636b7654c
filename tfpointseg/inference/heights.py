"""Each point's height above the ground that is written.

Windows are grouped into square patches, at least as wide as the terrain's reach. So a patch's terrain follows
from its own ground and that of the eight around it, whichever files those points lie in.
"""

from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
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


@dataclass(eq=False)
class Patch:
    """`ground` is whole once each of `labelling` is done."""

    labelling: list[Future] = field(default_factory=list)
    ground: list[Spilled] = field(default_factory=list)
    raster: Spilled | None = None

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
            cells = [it / CELL - (first + 0.5) for it, first in zip(xy, self._cells(key)[0], strict=True)]
            heights[placed.take(rows)] = z - bilinear(self._raster(key, patches), *cells)
        return heights

    def _cells(self, key: Tile) -> tuple[np.ndarray, np.ndarray]:
        """The first cell and the shape of a raster whose centres surround a patch."""
        corner = np.array(self._grid.corner(key)) / CELL
        first = np.floor(corner - 0.5).astype(int)
        return first, np.floor(corner + self._grid.extent / CELL - 0.5).astype(int) + 2 - first

    def _raster(self, key: Tile, patches: dict[Tile, Patch]) -> np.ndarray:
        patch, (first, shape) = patches.setdefault(key, Patch()), self._cells(key)
        if patch.raster is None:
            around = (key._replace(x=key.x + x, y=key.y + y) for x in (-1, 0, 1) for y in (-1, 0, 1))
            parts = [Ground.of(np.empty((0, 3)))]
            for near in filter(None, map(patches.get, around)):
                parts += near.grounds()
            raster = Terrain(Ground.merged(parts), self._scene.ground_reach).raster(
                first.tolist(), shape.tolist()
            )
            patch.raster = self._spill.put(raster.astype(np.float32).ravel())
        return patch.raster.read().reshape(shape)
