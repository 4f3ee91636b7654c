"""A build's second step: pieces of tiles to shards of records."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from tfpointseg.paths import creating, in_bucket
from tfpointseg.pipelines.job import Job
from tfpointseg.pipelines.spilling import Piece, Reading, Tiling, fetch_pieces, read_piece, scramble
from tfpointseg.records.encoding import TileRecord, serialize
from tfpointseg.records.framing import write_record
from tfpointseg.tiling import Tile, thin_pieces
from tfpointseg.tiling.columns import column_centres, lowest_in_columns

# Voxels. Cubes this wide hold several points even of a sparse scan, so their number measures its surface.
_PATCH = 4


class Shard(NamedTuple):
    """A written shard.

    Attributes:
        draft: Where it lies until the build is complete.
        size: In bytes.
        shared: Training points left out because `val` files hold them too.
    """

    draft: str
    size: int
    records: int
    points: int
    voxels: int
    shared: int
    class_counts: list[int]


def shard_task(number: int) -> str:
    return f"shard-{number}"


def write_shard(job: Job, tiling: Tiling, task: tuple[int, Iterable[list[Piece | Reading]]]) -> None:
    """Writes one shard. Reports it, or None if it has no labelled point, and the readings that came along."""
    number, groups = task
    tiles = defaultdict(list)
    items = [item for group in groups for item in group]
    pieces = [item for item in items if isinstance(item, Piece)]
    for piece in fetch_pieces(pieces, tiling.dtype) if in_bucket(job.folder) else pieces:
        tiles[piece.scene, piece.tile].append(piece)

    draft, shard, counts = job.new_file(), None, []
    size = 0
    with creating(draft) as file:
        # A fixed order makes builds repeatable, and a scrambled one mixes the training batches.
        for scene, tile in sorted(tiles, key=lambda place: (scramble(*place), place)):
            if not job.running:
                return
            record, shared = _record(tiling, tile, tiles[scene, tile])
            if record:
                density = _density(tiling, record, tiles[scene, tile])
                size += write_record(file, serialize(record, tiling.spec, density))
                counts.append([record.core_points, record.core_voxels, shared, *record.class_counts])
    if counts:
        points, voxels, shared, *class_counts = np.sum(counts, axis=0).tolist()
        shard = Shard(str(draft), size, len(counts), points, voxels, shared, class_counts)
    job.report(shard_task(number), (shard, [item for item in items if isinstance(item, Reading)]))


def _record(tiling: Tiling, tile: Tile, pieces: list[Piece]) -> tuple[TileRecord | None, int]:
    """The tile's record, if its core has a labelled point, and how many points it shared with `val`."""
    near = [piece for piece in pieces if not piece.is_context]
    own, held_out = ([piece for piece in near if piece.held_out == it] for it in (False, True))
    if not own:
        return None, 0
    points = _thinned(tiling, tile, own)
    in_core = tiling.grid.in_core(tile, points["xyz"])
    in_margin, shared = ~in_core, 0
    if held_out:
        taken = _shared_cells(tiling, tile, points, _thinned(tiling, tile, held_out))
        shared = int(np.count_nonzero(taken & in_core))
        in_core &= ~taken
        in_margin &= ~taken

    core_points = int(np.count_nonzero(in_core))
    points = points.take(np.concatenate([np.flatnonzero(in_core), np.flatnonzero(in_margin)]))
    core = points[:core_points]
    class_counts = np.bincount(core["label"] + 1, minlength=len(tiling.spec.label_names) + 1)[1:]
    if not class_counts.any():
        return None, shared
    voxel_size = tiling.spec.voxel_size
    floor = np.floor(np.median(core["xyz"][:, 2]) / voxel_size) * voxel_size
    origin = (*tiling.grid.corner(tile), floor)
    xyz = np.empty((len(points), 3), np.float32)
    for axis in range(3):
        xyz[:, axis] = points["xyz"][:, axis] - origin[axis]
    voxels = _count_cells(xyz[:core_points], voxel_size)
    context = _context(tiling, points["xyz"], [piece for piece in pieces if piece.is_context]) - origin
    fields = (points["features"], points["label"], core_points, voxels, class_counts, context)
    return TileRecord(xyz, *fields), shared


def _context(tiling: Tiling, xyz: np.ndarray, pieces: list[Piece]) -> np.ndarray:
    """The middle and the lowest height of each column in reach, but for those that `val` files hold too."""
    size = tiling.grid.column

    def lows(held_out: bool, own: np.ndarray) -> np.ndarray:
        far = (read_piece(piece, tiling.dtype)["xyz"] for piece in pieces if piece.held_out == held_out)
        points = np.concatenate([own, *far])
        return column_centres(points[lowest_in_columns(points, size)], size)

    ours, theirs = lows(False, xyz), lows(True, xyz[:0])
    return ours[~np.isin(ours.view("V24"), theirs.view("V24"))[:, 0]] if len(theirs) else ours


def _thinned(tiling: Tiling, tile: Tile, pieces: list[Piece]) -> np.ndarray:
    rows = (read_piece(piece, tiling.dtype) for piece in pieces)
    return thin_pieces(rows, tiling.cell_size, tiling.grid.corner(tile))


def _shared_cells(tiling: Tiling, tile: Tile, points: np.ndarray, held_out: np.ndarray) -> np.ndarray:
    """Which points lie in cells that `val` occupies, if the two have any point in common.

    Tiles are often delivered with a buffer, which repeats a strip of each neighbour's points.
    """
    origin = (*tiling.grid.corner(tile), 0)
    ours, theirs = (_cells(rows["xyz"] - origin, tiling.cell_size) for rows in (points, held_out))
    _, our_rows, their_rows = np.intersect1d(ours, theirs, assume_unique=True, return_indices=True)
    taken = np.zeros(len(points), bool)
    taken[our_rows] = (points["xyz"][our_rows] == held_out["xyz"][their_rows]).all(axis=1).any()
    return taken


def _density(tiling: Tiling, record: TileRecord, pieces: list[Piece]) -> float:
    """Points a square metre of surface, before thinning."""
    side = _PATCH * tiling.spec.voxel_size
    points = sum(piece.unthinned for piece in pieces if not (piece.held_out or piece.is_context))
    return points / (_count_cells(record.xyz, side) * side**2)


def _cells(xyz: np.ndarray, size: float) -> np.ndarray:
    """A number for each point's cell. Positions are from a tile's corner, so under 512 cells across."""
    x, y, z = np.floor(xyz / size).astype(np.int64).T
    return (z << 20) + (y << 10) + x


def _count_cells(xyz: np.ndarray, size: float) -> int:
    cells = np.sort(_cells(xyz, size))
    return 1 + int(np.count_nonzero(cells[1:] != cells[:-1]))
