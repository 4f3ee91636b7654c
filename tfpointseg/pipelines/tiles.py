"""The two steps of a build: files to spilled tile pieces, and pieces to shards of records.

Points travel through spill files. Only their addresses go through Beam's shuffle, which the local runner
keeps in memory.
"""

import logging
import shutil
import tempfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tensorflow as tf
from apache_beam.io.filesystems import FileSystems

from tfpointseg.datasets import AreaSplit, DataSpec
from tfpointseg.errors import FileError
from tfpointseg.io import PointFile
from tfpointseg.io.statistics import Statistics
from tfpointseg.records import example
from tfpointseg.records.manifest import TILE_EXTENT, TILE_MARGIN
from tfpointseg.tiling import Tile, TileGrid, point_dtype, thin, thin_pieces, tile_chunk
from tfpointseg.tiling.tiler import restrict_to_split

logger = logging.getLogger(__name__)

# A smaller piece is cheaper to spill as it is than to thin twice.
_THIN_BEFORE_SPILL = 100_000


class Source(NamedTuple):
    number: int
    split: str
    survey: int
    file: PointFile


class Piece(NamedTuple):
    survey: int
    tile: Tile
    path: str
    offset: int
    rows: int


class SourceSummary(NamedTuple):
    split: str
    spacing: float | None


class ShardSummary(NamedTuple):
    split: str
    name: str
    records: int
    points: int
    voxels: int
    class_counts: list[int]


ShardKey = tuple[str, int]


@dataclass(frozen=True)
class TileBuilder:
    spec: DataSpec
    areas: AreaSplit | None
    shard_counts: dict[str, int]
    spill_folder: str
    output_folder: str

    def spill(self, source: Source) -> Iterator[tuple[ShardKey, Piece] | SourceSummary]:
        """Cuts a file into tile pieces, keyed by the shard that will hold the tile."""
        statistics = Statistics(self.spec.features)
        path = FileSystems.join(self.spill_folder, f"{source.number}.points")
        pieces, offset = [], 0
        with FileSystems.create(path) as spill:
            for tile, points in self._pieces(source, statistics):
                spill.write(points.tobytes())
                pieces.append(Piece(source.survey, tile, path, offset, len(points)))
                offset += points.nbytes
        if statistics.non_finite:
            logger.warning(
                "%s: left out %d points without a position", source.file.path, statistics.non_finite
            )
        for piece in pieces:
            yield (source.split, _scramble(piece.survey, piece.tile) % self.shard_counts[source.split]), piece
        yield SourceSummary(source.split, statistics.spacing)

    def write_shard(self, key: ShardKey, pieces: Iterable[Piece]) -> Iterator[ShardSummary]:
        split, number = key
        name = f"{split}-{number:05d}-of-{self.shard_counts[split]:05d}.tfrecord"
        tiles = defaultdict(list)
        for piece in pieces:
            tiles[piece.survey, piece.tile].append(piece)

        counts = []
        with tempfile.TemporaryDirectory() as scratch:
            local = Path(scratch, name)
            with tf.io.TFRecordWriter(str(local)) as writer:
                # A fixed order makes builds repeatable, and a scrambled one mixes the training batches.
                for survey, tile in sorted(tiles, key=lambda place: (_scramble(*place), place)):
                    if record := self._record(tile, tiles[survey, tile]):
                        writer.write(example.serialize(record, self.spec))
                        counts.append([record.core_points, record.core_voxels, *record.class_counts])
            if not counts:
                return
            with (
                local.open("rb") as shard,
                FileSystems.create(FileSystems.join(self.output_folder, name)) as out,
            ):
                shutil.copyfileobj(shard, out)
        points, voxels, *class_counts = np.sum(counts, axis=0).tolist()
        yield ShardSummary(split, name, len(counts), points, voxels, class_counts)

    @property
    def _grid(self) -> TileGrid:
        return TileGrid(TILE_EXTENT * self.spec.voxel_size, TILE_MARGIN * self.spec.voxel_size)

    @property
    def _dtype(self) -> np.dtype:
        return point_dtype(len(self.spec.features), label=np.int16)

    @property
    def _cell_size(self) -> float:
        """Half a voxel keeps a few points in each, for a fresh pick in every crop."""
        return self.spec.voxel_size / 2

    def _pieces(self, source: Source, statistics: Statistics) -> Iterator[tuple[Tile, np.ndarray]]:
        file = source.file
        for chunk in file.chunks(self.spec.features):
            statistics.add(chunk)
            chunk = restrict_to_split(chunk, self.areas, source.split)
            try:
                labels = self.spec.class_indices(chunk.codes, file.path)
            except FileError:
                # The message should count the whole file, not one chunk.
                self.spec.class_indices(self._unknown_codes(file), file.path)
                raise
            for tile, points in tile_chunk(self._grid, chunk, self._dtype, label=labels):
                dense = len(points) > _THIN_BEFORE_SPILL
                yield tile, thin(points, self._cell_size, self._grid.corner(tile)) if dense else points

    def _unknown_codes(self, file: PointFile) -> np.ndarray:
        known = [*self.spec.ignore, *(code for codes in self.spec.classes.values() for code in codes)]
        return np.concatenate([chunk.codes[~np.isin(chunk.codes, known)] for chunk in file.chunks()])

    def _record(self, tile: Tile, pieces: list[Piece]) -> example.TileRecord | None:
        corner = self._grid.corner(tile)
        points = thin_pieces(map(self._read, pieces), self._cell_size, corner)
        in_core = self._grid.in_core(tile, points["xyz"])
        core = points.compress(in_core)
        class_counts = np.bincount(core["label"] + 1, minlength=len(self.spec.classes) + 1)[1:]
        if not class_counts.any():
            return None
        points = np.concatenate([core, points.compress(~in_core)])
        floor = np.floor(np.median(core["xyz"][:, 2]) / self.spec.voxel_size) * self.spec.voxel_size
        xyz = (points["xyz"] - (*corner, floor)).astype(np.float32)
        cells = np.floor(xyz[: len(core)] / np.float32(self.spec.voxel_size)).astype(np.int64)
        keys = np.sort((cells[:, 2] << 20) + (cells[:, 1] << 10) + cells[:, 0])
        voxels = 1 + int(np.count_nonzero(np.diff(keys)))
        return example.TileRecord(xyz, points["features"], points["label"], len(core), voxels, class_counts)

    def _read(self, piece: Piece) -> np.ndarray:
        with FileSystems.open(piece.path) as spill:
            spill.seek(piece.offset)
            return np.frombuffer(spill.read(piece.rows * self._dtype.itemsize), self._dtype)


def _scramble(survey: int, tile: Tile) -> int:
    return zlib.crc32(repr((survey, *tile)).encode())
