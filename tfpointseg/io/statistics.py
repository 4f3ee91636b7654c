"""What one pass over a file's chunks reveals: counts, point spacing and whether it can be in metres."""

from collections import Counter

import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.canopy import CanopySample
from tfpointseg.io.point_file import Chunk, PointFile
from tfpointseg.io.spacing import SpacingSample

_BLOCK = 32_768  # rows at a time, so that temporaries stay in the cache
_LARGEST_COUNTED_CODE = 1 << 16
_SCENE_STEP = np.array([1000.0, 0, 0])
# Metres. Only a few giant forests close their canopy above this; in feet, a wood of 17 m does.
_TALLEST_CANOPY = 55


class Statistics:
    """Accumulates chunks in bounded memory. Withheld points are counted, but not measured.

    Args:
        units_known: The file's, which spares the work that only `check_metres` needs.

    Attributes:
        points: The number of rows.
        non_finite: The number of rows with NaN or infinity among their coordinates.
        code_counts: The number of rows with each class code.
    """

    def __init__(self, units_known: bool = False) -> None:
        self.points = 0
        self.non_finite = 0
        self.code_counts: Counter[int] = Counter()
        self._units_known = units_known
        self._sample = SpacingSample()
        self._canopy = CanopySample()

    def add(self, chunk: Chunk) -> None:
        self.points += len(chunk)
        for start in range(0, len(chunk), _BLOCK):
            rows = slice(start, start + _BLOCK)
            xyz = chunk.xyz[rows]
            if chunk.scene is not None:  # a file's scenes share one origin, so move them apart
                xyz = xyz + chunk.scene[rows, None] * _SCENE_STEP
            self._add_positions(xyz, None if chunk.withheld is None else chunk.withheld[rows])
            if chunk.codes is not None:
                self._add_codes(chunk.codes[rows])

    @property
    def spacing(self) -> float | None:
        """The typical distance between points on a surface, in metres; None under 1,000 distinct points."""
        return self._sample.estimate()

    @property
    def patches(self) -> np.ndarray:
        """`[n, 3]`: the points on which the spacing is measured."""
        return self._sample.points

    def check_metres(self, file: PointFile) -> None:
        """Refuses a file that names no unit, if its trees would be too tall in metres."""
        if not file.info.units_known and (height := self._canopy.height()) > _TALLEST_CANOPY:
            raise FileError(
                file.path,
                f"names no unit, and in metres its trees would be {height:.0f} m tall, so it seems to be in "
                "feet. Give --units ft or --units us-ft (`units:` in a dataset file). If it is in metres "
                "after all, say so with --units m.",
            )

    def _add_positions(self, xyz: np.ndarray, left_out: np.ndarray | None) -> None:
        if not np.isfinite(xyz).all():
            lost = ~np.isfinite(xyz).all(axis=1)
            self.non_finite += int(lost.sum())
            left_out = lost if left_out is None else lost | left_out
        if left_out is not None and left_out.any():
            xyz = xyz.compress(~left_out, axis=0)
        self._sample.add(xyz)
        if not self._units_known:
            self._canopy.add(xyz)

    def _add_codes(self, codes: np.ndarray) -> None:
        if codes.min() >= 0 and codes.max() < _LARGEST_COUNTED_CODE:
            table = np.bincount(codes)
            distinct = np.flatnonzero(table)
            counts = table[distinct]
        else:
            distinct, counts = np.unique(codes, return_counts=True)
        self.code_counts.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
