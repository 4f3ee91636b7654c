"""Labels one tile's points, however many there are, in bounded memory."""

from collections.abc import Callable, Iterator

import numpy as np

from tfpointseg import ops
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.tiling import Tile, TileGrid, thin_pieces
from tfpointseg.tiling.columns import lowest_in_columns

# The most voxels that go through a model at once.
WINDOW_POINTS = 500_000
# Voxels. A window wider than this may hold more points before it is thinned, in step with its area.
_WIDE = 320

Labelled = tuple[np.ndarray, np.ndarray, np.ndarray]


def label_tile(
    labeller: WindowLabeller,
    tile: Tile,
    count: int,
    pieces: Callable[[], Iterator[np.ndarray]],
    context: np.ndarray,
) -> Iterator[Labelled]:
    """Yields the rows of the tile's core, with their class indices and confidences.

    Args:
        labeller: The model.
        tile: A tile of the model's grid.
        count: The number of rows in the tile, its margin included.
        pieces: Reads those rows. A tile too dense to hold is read twice.
        context: `[m, 3]` low points beyond the margin.
    """
    voxel_size = labeller.spec.voxel_size
    grid = labeller.window.grid(voxel_size)
    side = labeller.window.extent + 2 * labeller.window.margin
    if count <= WINDOW_POINTS * max(1, side / _WIDE) ** 2:
        points = np.concatenate(list(pieces()))
        classes, confidence = labeller(points["xyz"], points["features"], context)
        core = grid.in_core(tile, points["xyz"])
        yield points.compress(core), classes[core], confidence[core]
        return

    thinned = thin_pieces(pieces(), voxel_size, grid.corner(tile))
    classes, confidence = _label_in_parts(labeller, thinned, context, grid)
    origin = (*grid.corner(tile), np.median(thinned["xyz"][:, 2]))
    known = (thinned["xyz"] - origin).astype(np.float32)
    for piece in pieces():
        points = piece.compress(grid.in_core(tile, piece["xyz"]))
        queries = (points["xyz"] - origin).astype(np.float32)
        nearest = ops.nearest_neighbors(known, [0, len(known)], queries, [0, len(queries)], 1).indices
        rows = nearest.numpy()[:, 0]
        yield points, classes[rows], confidence[rows]


def _label_in_parts(
    labeller: WindowLabeller, points: np.ndarray, context: np.ndarray, grid: TileGrid
) -> tuple[np.ndarray, ...]:
    """Halves the window until it fits, for volumes such as a forest scanned from the ground."""
    if len(points) <= WINDOW_POINTS or grid.extent <= labeller.spec.voxel_size:
        return labeller(points["xyz"], points["features"], context)
    finer = TileGrid(grid.extent / 2, min(grid.margin, grid.extent / 8))
    if grid.reach:
        context = np.concatenate([context, points["xyz"][lowest_in_columns(points["xyz"], grid.column)]])
    classes, confidence = np.empty(len(points), np.int32), np.empty(len(points), np.float32)
    for tile, rows in finer.route(points["xyz"]):
        part = points.take(rows)
        core = finer.in_core(tile, part["xyz"])
        if core.any():
            part_classes, part_confidence = _label_in_parts(labeller, part, context, finer)
            classes[rows[core]], confidence[rows[core]] = part_classes[core], part_confidence[core]
    return classes, confidence
