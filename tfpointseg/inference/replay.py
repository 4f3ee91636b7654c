from collections import deque
from collections.abc import Iterator

import numpy as np

from tfpointseg.inference.labelling import Prediction
from tfpointseg.inference.scan import Hidden
from tfpointseg.io import Chunk, PointFile
from tfpointseg.io.point_file import NOISE_CODES
from tfpointseg.tiling.spill import Spill, Spilled

_MEMORY_BYTES = 32 * 2**20


class Replay:
    """Notes a LAZ copy's points as it is written, so that its review need not decompress it."""

    def __init__(self) -> None:
        self._spill = Spill(_MEMORY_BYTES)
        self._parts: deque[tuple[Spilled, ...]] = deque()

    @staticmethod
    def suits(file: PointFile) -> bool:
        return file.path.suffix.lower() == ".laz" and file.writes_classification

    def add(self, prediction: Prediction, codes: np.ndarray) -> None:
        flags = (codes.astype(np.uint8), prediction.hidden == Hidden.WITHHELD)
        self._parts.append((prediction.kept["xyz"], *map(self._spill.put, flags)))

    def chunks(self) -> Iterator[Chunk]:
        """What the copy's `chunks` would give, once."""
        while self._parts:
            xyz, codes, withheld = map(Spilled.read, self._parts.popleft())
            features, noise = np.empty((len(codes), 0), np.float32), np.isin(codes, NOISE_CODES)
            yield Chunk(xyz.reshape(-1, 3), features, codes.astype(np.int64), withheld, noise=noise)
