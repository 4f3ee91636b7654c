"""Each point's height above the ground that is written.

Windows are grouped into square patches, at least as wide as the terrain's reach. So a patch's terrain follows
from its own ground and that of the eight around it, whichever files those points lie in.
"""

from collections.abc import Callable, Collection
from concurrent.futures import Future
from dataclasses import dataclass, field, replace
from functools import partial
from weakref import WeakValueDictionary

import numpy as np
import scipy  # It loads `ndimage` on first use.

from tfpointseg.inference.scan import Scan
from tfpointseg.inference.scene import Scene
from tfpointseg.io import Chunk
from tfpointseg.terrain import CELL, Ground, Terrain
from tfpointseg.tiling import Tile, TileGrid, point_dtype, tile_chunk
from tfpointseg.tiling.spill import Spill, Spilled

_CELL_ROW = np.dtype([("cell", np.int64, (2,)), ("sums", np.int64, (4,))])
_ROUTED = point_dtype(0, row=np.uint32)
# In cells from the centre of a raster's first, and in metres.
_PLACE = np.dtype([("row", np.uint32), ("x", np.float32), ("y", np.float32), ("z", np.float32)])

Places = list[tuple[Tile, Spilled]]
# Gives the heights of a chunk with so many rows; NaN without a position, or without ground in reach.
Measure = Callable[[Places, int], np.ndarray]


@dataclass(eq=False)
class Patch:
    """`ground` is whole once each of `labelling` is done."""

    labelling: list[Future] = field(default_factory=list)
    ground: list[Spilled] = field(default_factory=list)
    raster: Spilled | None = None

    def add_ground(self, xyz: np.ndarray, spill: Spill) -> None:
        ground = Ground.of(xyz)
        rows = np.empty(len(ground), _CELL_ROW)
        rows["cell"], rows["sums"] = ground.cells, ground.sums
        self.ground.append(spill.put(rows))


class Heights:
    """The patches of one scene. Each lives as long as a scan that needs it is unwritten."""

    def __init__(self, scene: Scene, wanted: Collection[Scan], spill: Spill) -> None:
        self._scene, self._spill = scene, spill
        self._grid = TileGrid(scene.grid.extent * scene.patch_tiles, 0)
        self._patches: WeakValueDictionary[Tile, Patch] = WeakValueDictionary()
        self._needs: dict[Scan, dict[Tile, Patch]] = {scan: {} for scan in scene.scans if scan in wanted}

    def places(self, chunk: Chunk) -> Places:
        """Where a chunk's points lie in each patch, hidden ones included."""
        bare, places = replace(chunk, features=chunk.features[:, :0], withheld=None), []
        for key, points, _ in tile_chunk(
            self._grid, bare, _ROUTED, row=np.arange(len(chunk), dtype=np.uint32)
        ):
            rows, first = np.empty(len(points), _PLACE), self._cells(key)[0]
            rows["row"], rows["z"] = points["row"], points["xyz"][:, 2]
            for axis, name in enumerate("xy"):
                rows[name] = points["xyz"][:, axis] / CELL - (first[axis] + 0.5)
            places.append((key, self._spill.put(rows)))
        return places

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

    def _measure(self, patches: dict[Tile, Patch], places: Places, count: int) -> np.ndarray:
        heights = np.full(count, np.nan, np.float32)
        for key, spilled in places:
            rows, raster = spilled.read(), self._raster(key, patches)
            below = scipy.ndimage.map_coordinates(raster, [rows["x"], rows["y"]], order=1, mode="nearest")
            heights[rows["row"]] = rows["z"] - below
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
                for window in near.labelling:
                    window.result()
                parts += (Ground(CELL, it["cell"], it["sums"]) for it in map(Spilled.read, near.ground))
            raster = Terrain(Ground.merged(parts), self._scene.ground_reach).raster(
                first.tolist(), shape.tolist()
            )
            patch.raster = self._spill.put(raster.astype(np.float32).ravel())
        return patch.raster.read().reshape(shape)
