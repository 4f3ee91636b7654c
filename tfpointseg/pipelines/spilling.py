"""A build's first step: files to pieces of tiles.

Points travel through spill files. Only their addresses go through Beam's shuffle, which the local runner
keeps in memory.
"""

import io
import zlib
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from tfpointseg.datasets import AreaSplit, DataSpec
from tfpointseg.datasets.areas import LabelledAreas
from tfpointseg.datasets.schema import IGNORED
from tfpointseg.datasets.withholding import restrict_to_split, withhold_noise
from tfpointseg.errors import FileError
from tfpointseg.io import Chunk, PointFile
from tfpointseg.io.statistics import Statistics
from tfpointseg.paths import as_path, creating, in_bucket, read_range
from tfpointseg.pipelines.decoded import CHUNK_SIZE, load_chunks
from tfpointseg.pipelines.job import Job
from tfpointseg.pipelines.sources import Source
from tfpointseg.records.manifest import TILE_COLUMN, TILE_EXTENT, TILE_MARGIN, TILE_REACH
from tfpointseg.tiling import Tile, TileGrid, point_dtype, thin, tile_chunk

# Beam gives a file to one worker, so its chunks are tiled on threads while the next is decoded.
_TILING_THREADS = 2
# A smaller piece is cheaper to spill as it is than to thin twice.
_THIN_BEFORE_SPILL = 100_000
_PARALLEL_READS = 8


class Piece(NamedTuple):
    """Rows of a tile in a spill file.

    Attributes:
        unthinned: The number of points that the rows stand for.
        is_context: Whether they are the lowest points of the columns in reach, rather than the tile's own.
        held_out: Whether they are `val` points, which a training tile gets only in order to avoid them.
        content: The rows, once they are fetched from a bucket.
    """

    scene: int
    tile: Tile
    address: str
    offset: int
    rows: int
    unthinned: int
    is_context: bool
    held_out: bool = False
    content: bytes | None = None


class Reading(NamedTuple):
    """What reading a source has shown. It travels with the pieces, and a shard reports it."""

    source: int
    spacing: float | None
    non_finite: int


@dataclass(frozen=True)
class Tiling:
    """How a build cuts the world into tiles, and deals them to shards.

    Attributes:
        shards: The numbers of each split's shards, which run on from one split to the next.
    """

    spec: DataSpec
    areas: AreaSplit | None
    shards: dict[str, range]
    labelled: LabelledAreas | None = None
    extent: int = TILE_EXTENT

    @property
    def grid(self) -> TileGrid:
        lengths = (self.extent, TILE_MARGIN, TILE_REACH, TILE_COLUMN)
        return TileGrid(*(voxels * self.spec.voxel_size for voxels in lengths))

    @property
    def dtype(self) -> np.dtype:
        return point_dtype(len(self.spec.features), label=np.int16)

    @property
    def cell_size(self) -> float:
        """Half a voxel keeps a few points in each, for a fresh pick in every crop."""
        return self.spec.voxel_size / 2

    def shard(self, split: str, scene: int, tile: Tile) -> int:
        return self.shards[split][scramble(scene, tile) % len(self.shards[split])]


def scramble(scene: int, tile: Tile) -> int:
    return zlib.crc32(repr((scene, *tile)).encode())


def spill(job: Job, tiling: Tiling, source: Source) -> Iterator[tuple[int, list[Piece | Reading]]]:
    """Yields a file's pieces by shard."""
    by_shard: dict[int, list[Piece | Reading]] = defaultdict(list)
    file = None if source.decoded or not source.points else source.file  # A decoded one has been checked.
    statistics = Statistics(units_known=not file or file.info.units_known)
    chunks = partial(_chunks, file, source, tiling.spec)
    for piece in _spill_file(job, tiling, source, chunks, statistics):
        by_shard[tiling.shard(source.split, source.scene, piece.tile)].append(piece)
        for scene in source.beside:
            avoided = piece._replace(scene=scene, held_out=True)
            by_shard[tiling.shard("train", scene, piece.tile)].append(avoided)
    if file:
        statistics.check_metres(file)
    spacing = (source.spacing or statistics.spacing) if source.split == "train" else None
    by_shard[tiling.shards[source.split][0]].append(Reading(source.number, spacing, statistics.non_finite))
    yield from by_shard.items()


def read_piece(piece: Piece, dtype: np.dtype) -> np.ndarray:
    content = piece.content or read_range(as_path(piece.address), piece.offset, piece.rows * dtype.itemsize)
    return np.frombuffer(content, dtype)


def fetch_pieces(pieces: Iterable[Piece], dtype: np.dtype) -> list[Piece]:
    """Fetches a shard's pieces from a bucket, with one request for each run of adjacent ones."""
    runs: list[list[Piece]] = []
    following = None
    for piece in sorted(pieces, key=lambda piece: (piece.address, piece.offset)):
        if (piece.address, piece.offset) != following:
            runs.append([])
        runs[-1].append(piece)
        following = (piece.address, piece.offset + piece.rows * dtype.itemsize)

    def fetch(run: list[Piece]) -> list[Piece]:
        sizes = [piece.rows * dtype.itemsize for piece in run]
        content = io.BytesIO(read_range(as_path(run[0].address), run[0].offset, sum(sizes)))
        return [piece._replace(content=content.read(size)) for piece, size in zip(run, sizes, strict=True)]

    with ThreadPoolExecutor(_PARALLEL_READS) as pool:
        return [piece for run in pool.map(fetch, runs) for piece in run]


def _chunks(file: PointFile | None, source: Source, spec: DataSpec) -> Iterable[Chunk]:
    if not file:
        return load_chunks(source.decoded)
    return (withhold_noise(chunk, spec.known_codes) for chunk in file.chunks(spec.features, CHUNK_SIZE))


def _spill_file(
    job: Job, tiling: Tiling, source: Source, chunks: Callable[[], Iterable[Chunk]], statistics: Statistics
) -> Iterator[Piece]:
    pending: deque[Future[list[Piece]]] = deque()
    with ThreadPoolExecutor(_TILING_THREADS) as pool:
        for chunk in chunks():
            if not job.running:
                return
            statistics.add(chunk)
            labels = _class_indices(tiling, str(source.file.path), chunk, chunks)
            pending.append(pool.submit(_spill_chunk, job, tiling, source, chunk, labels))
            if len(pending) > _TILING_THREADS:
                yield from pending.popleft().result()
            job.advance(source.task, statistics.points / source.points)
        for future in pending:
            yield from future.result()


def _spill_chunk(job: Job, tiling: Tiling, source: Source, chunk: Chunk, labels: np.ndarray) -> list[Piece]:
    chunk = restrict_to_split(chunk, tiling.areas, source.split)
    path, pieces, offset = job.new_file(source.task), [], 0
    parts: Iterable[Any] = tile_chunk(tiling.grid, chunk, tiling.dtype, label=labels)
    if in_bucket(path):  # For `fetch_pieces`.
        parts = sorted(parts, key=lambda part: tiling.shard(source.split, source.scene, part[0]))
    with creating(path) as file:
        for tile, points, is_context in parts:
            dense = len(points) > _THIN_BEFORE_SPILL and not is_context
            rows = thin(points, tiling.cell_size, tiling.grid.corner(tile)) if dense else points
            file.write(rows.view(np.uint8).data)
            pieces.append(Piece(source.scene, tile, str(path), offset, len(rows), len(points), is_context))
            offset += rows.nbytes
    return pieces


def _class_indices(
    tiling: Tiling, address: str, chunk: Chunk, chunks: Callable[[], Iterable[Chunk]]
) -> np.ndarray:
    """The codes of withheld points, and of those outside the labelled areas, need not be declared."""
    spec, labels = tiling.spec, np.full(len(chunk), IGNORED, np.int16)
    rows, codes = _labelled(tiling, chunk)
    try:
        labels[rows] = spec.class_indices(codes, address)
    except FileError:
        # The message should count the whole file, not one chunk.
        known = [*spec.ignore, *spec.known_codes]
        columns = (_labelled(tiling, it)[1] for it in chunks())
        spec.class_indices(np.concatenate([codes[~np.isin(codes, known)] for codes in columns]), address)
        raise
    return labels


def _labelled(tiling: Tiling, chunk: Chunk) -> tuple[np.ndarray | slice, np.ndarray]:
    """The rows whose codes are true, and those codes."""
    assert chunk.codes is not None
    used = tiling.labelled.holds(chunk.xyz) if tiling.labelled else np.ones(len(chunk), bool)
    if chunk.withheld is not None:
        used &= ~chunk.withheld
    rows = slice(None) if used.all() else used
    return rows, chunk.codes[rows]
