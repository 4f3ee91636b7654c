"""A labelled file's points in square patches, so that memory follows neither its size nor its extent."""

from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from typing import Self

import numpy as np

from tfpointseg.datasets.withholding import withhold_noise
from tfpointseg.io import Chunk, PointFile
from tfpointseg.io.statistics import Statistics
from tfpointseg.review.confidence import Levels
from tfpointseg.review.settings import Settings
from tfpointseg.terrain import Ground, Terrain
from tfpointseg.tiling.spill import Spill, Spilled
from tfpointseg.tiling.tiler import CHUNK_POINTS, has_position
from tfpointseg.viz.colouring import class_groups

SIDE = 512  # Cells along a patch.
STEPS = 2**16 // SIDE  # Along a cell.
# x and y are steps from the patch's corner. `group` indexes the legend, and `level` indexes `UNSURE`.
POINT = np.dtype([("z", "f4"), ("x", "u2"), ("y", "u2"), ("group", "u1"), ("level", "u1"), ("ground", "?")])
_MEMORY_BYTES = 128 * 2**20

Key = tuple[int, int]


class Patches:
    """Noise, withheld points and those without a position are left out.

    Attributes:
        boxes: Each patch's first and last cell with points, as `[2, 2]` from the world's origin.
        counts: Each patch's points.
        spacing: Of the points, in metres; None if there are too few.
    """

    def __init__(self, settings: Settings, spacing: float | None = None) -> None:
        self.settings, self.spacing = settings, spacing
        self.boxes: dict[Key, np.ndarray] = {}
        self.counts: defaultdict[Key, int] = defaultdict(int)
        self._pieces: defaultdict[Key, list[Spilled]] = defaultdict(list)
        self._spill = Spill(_MEMORY_BYTES)
        self._ground = [Ground.of(np.empty((0, 3)), settings.cell)]

    @classmethod
    def of(cls, file: PointFile, levels: Levels | None, settings: Settings) -> Self:
        patches, statistics = cls(settings), Statistics(units_known=True)
        # In the chunks of labelling, so that sums round alike whenever a review is made.
        for chunk in file.chunks(size=CHUNK_POINTS) if file.info.points else ():
            patches.add(chunk, levels.take(len(chunk)) if levels else 0)
            statistics.add(withhold_noise(chunk))
        patches.spacing = statistics.spacing
        return patches

    def add(self, chunk: Chunk, levels: np.ndarray | int) -> None:
        xyz, points = self._usable(chunk, levels)
        if len(xyz):
            self._ground.append(Ground.of(xyz.compress(points["ground"], axis=0), self.settings.cell))
            self._add(xyz, points)
        # Points in no order would otherwise list each cell once for every chunk.
        if sum(map(len, self._ground[1:])) > max(4 * len(self._ground[0]), 2**20):
            self._ground = [Ground.merged(self._ground)]

    @cached_property
    def terrain(self) -> Terrain | None:
        """Of all points; None without a ground class."""
        return Terrain(Ground.merged(self._ground)) if self.settings.ground else None

    def points(self, key: Key) -> Iterator[np.ndarray]:
        return map(Spilled.read, self._pieces.get(key, ()))

    def _usable(self, chunk: Chunk, levels: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
        assert chunk.codes is not None
        points = np.empty(len(chunk), POINT)
        points["group"], points["level"] = class_groups(chunk.codes, self.settings.classes), levels
        points["ground"] = np.isin(chunk.codes, self.settings.ground)
        hidden = ~has_position(chunk.xyz)
        for flags in (chunk.withheld, chunk.noise):
            hidden |= False if flags is None else flags
        if hidden.any():
            return chunk.xyz.compress(~hidden, axis=0), points.compress(~hidden)
        return chunk.xyz, points

    def _add(self, xyz: np.ndarray, points: np.ndarray) -> None:
        x, y = (np.floor(xyz[:, axis] * (STEPS / self.settings.cell)).astype(np.int64) for axis in (0, 1))
        points["x"], points["y"], points["z"] = x, y, xyz[:, 2]  # The casts keep the steps within a patch.
        x, y = x >> 16, y >> 16
        keys = (x - x.min()) * (np.ptp(y) + 1) + y - y.min()
        order = np.argsort(keys.astype(np.min_scalar_type(keys.max())), kind="stable")
        for rows in np.split(order, np.flatnonzero(np.diff(keys.take(order))) + 1):
            key, piece = (int(x[rows[0]]), int(y[rows[0]])), points.take(rows)
            ends = [[end(piece[axis]) // STEPS for axis in "xy"] for end in (np.min, np.max)]
            box = np.array(ends, np.int64) + np.array(key) * SIDE
            before = self.boxes.get(key, box)
            self.boxes[key] = np.array([np.minimum(before[0], box[0]), np.maximum(before[1], box[1])])
            self.counts[key] += len(piece)
            self._pieces[key].append(self._spill.put(piece))


def keys_over(first: np.ndarray, last: np.ndarray) -> list[Key]:
    """The patches that a box of cells touches."""
    (west, south), (east, north) = (first // SIDE).tolist(), (last // SIDE).tolist()
    return [(x, y) for x in range(west, east + 1) for y in range(south, north + 1)]
