"""Cuts the chunks that readers give into rows of tiles."""

from collections.abc import Iterator

import numpy as np

from tfpointseg.io import Chunk
from tfpointseg.tiling.grid import Tile, TileGrid

# Small enough for the allocator to reuse a chunk's arrays, and large enough to decode on several cores.
CHUNK_POINTS = 500_000
# Metres. Larger coordinates are no-data markers, such as 1e30, and would overflow the grid's keys.
COORDINATE_LIMIT = 1e8
# Coordinates are rounded to about a micrometre.
STEPS_PER_METRE = 2.0**20
# Adding and subtracting this rounds so.
_ROUNDER = 1.5 * 2**52 / STEPS_PER_METRE


def point_dtype(features: int, **tags: type) -> np.dtype:
    """A row that holds a point's position, its features and the named integer tags."""
    return np.dtype([("xyz", np.float64, (3,)), ("features", np.float32, (features,)), *tags.items()])


def has_position(xyz: np.ndarray) -> np.ndarray:
    if -COORDINATE_LIMIT < xyz.min(initial=0) <= xyz.max(initial=0) < COORDINATE_LIMIT:
        return np.ones(len(xyz), bool)
    return (np.abs(xyz) < COORDINATE_LIMIT).all(axis=1)


def tile_chunk(
    grid: TileGrid, chunk: Chunk, dtype: np.dtype, /, **tags: np.ndarray | int
) -> Iterator[tuple[Tile, np.ndarray, bool]]:
    """Yields each tile that `chunk` reaches, with rows of `dtype` and whether those are mere context.

    Withheld points and points without a usable position go to no tile.
    """
    # A point's last bits follow its file's scale and offset, and must not decide whether thinning keeps it.
    xyz = chunk.xyz + _ROUNDER
    xyz -= _ROUNDER
    points = np.empty(len(chunk.xyz), dtype)
    for name, values in {"xyz": xyz, "features": chunk.features, **tags}.items():
        points[name] = values

    usable = has_position(chunk.xyz)
    if chunk.withheld is not None:
        usable &= ~chunk.withheld

    for scene in [0] if chunk.scene is None else np.unique(chunk.scene).tolist():
        selected = usable if chunk.scene is None else usable & (chunk.scene == scene)
        members = points if selected.all() else points.compress(selected)
        positions = np.asfortranarray(xyz if members is points else xyz[selected])  # Read axis by axis.
        for is_context, route in ((False, grid.route), (True, grid.route_context)):
            for tile, rows in route(positions):
                yield tile._replace(scene=scene), members.take(rows), is_context
