"""What one pass over a file's chunks reveals: counts and point spacing."""

from collections import Counter

import numpy as np

from tfpointseg.io.point_file import Chunk
from tfpointseg.io.spacing import SpacingSample

_BLOCK = 32_768  # rows at a time, so that temporaries stay in the cache
_LARGEST_COUNTED_CODE = 1 << 16
_SCENE_STEP = np.array([1000.0, 0, 0])


class Statistics:
    """Accumulates chunks in bounded memory.

    Attributes:
        points: The number of rows.
        non_finite: The number of rows with NaN or infinity among their coordinates.
        code_counts: The number of rows with each class code.
    """

    def __init__(self) -> None:
        self.points = 0
        self.non_finite = 0
        self.code_counts: Counter[int] = Counter()
        self._sample = SpacingSample()

    def add(self, chunk: Chunk) -> None:
        self.points += len(chunk)
        for start in range(0, len(chunk), _BLOCK):
            rows = slice(start, start + _BLOCK)
            xyz = chunk.xyz[rows]
            if chunk.scene is not None:  # a file's scenes share one origin, so move them apart
                xyz = xyz + chunk.scene[rows, None] * _SCENE_STEP
            self._add_positions(xyz)
            if chunk.codes is not None:
                self._add_codes(chunk.codes[rows])

    @property
    def spacing(self) -> float | None:
        """The typical distance between points on a surface, in metres; None under 1,000 distinct points."""
        return self._sample.estimate()

    def _add_positions(self, xyz: np.ndarray) -> None:
        if not np.isfinite(xyz).all():
            finite = np.isfinite(xyz).all(axis=1)
            self.non_finite += int((~finite).sum())
            xyz = xyz[finite]
        self._sample.add(xyz)

    def _add_codes(self, codes: np.ndarray) -> None:
        if codes.min() >= 0 and codes.max() < _LARGEST_COUNTED_CODE:
            table = np.bincount(codes)
            distinct = np.flatnonzero(table)
            counts = table[distinct]
        else:
            distinct, counts = np.unique(codes, return_counts=True)
        self.code_counts.update(dict(zip(distinct.tolist(), counts.tolist(), strict=True)))
