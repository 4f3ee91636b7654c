"""The model's confidence in four levels, kept beside a copy's receipt so that a report can follow later."""

import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np

from tfpointseg.atomic import write_whole
from tfpointseg.io import Labels
from tfpointseg.receipts import Receipt

_LIMITS = (0.97, 0.85, 0.65)
# The chance of a wrong class that each level stands for.
UNSURE = np.array([0, 0.08, 0.25, 0.45], np.float32)
_SHIFTS = np.array([0, 2, 4, 6], np.uint8)


def levels_of(confidence: np.ndarray) -> np.ndarray:
    """Indices into `UNSURE`. A confidence of 0 marks a point that kept its code, which is not doubted."""
    return np.add.reduce([confidence < limit for limit in _LIMITS], dtype=np.uint8) * (confidence > 0)


class Recorder:
    """Packs the levels of a copy's points as it is written: two bits each, compressed."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []
        self._compressor = zlib.compressobj(1, strategy=zlib.Z_RLE)
        self._left = np.empty(0, np.uint8)

    def passing_on(self, labels: Iterable[Labels]) -> Iterator[Labels]:
        for chunk in labels:
            assert chunk.confidence is not None
            self._add(levels_of(chunk.confidence))
            yield chunk

    def save(self, receipt: Receipt, fingerprint: str) -> None:
        self._add(np.zeros(3, np.uint8))
        write_whole(_path(receipt), b"".join([fingerprint.encode(), *self._parts, self._compressor.flush()]))

    def _add(self, levels: np.ndarray) -> None:
        levels = np.concatenate([self._left, levels])
        whole, self._left = np.split(levels, [len(levels) // 4 * 4])
        packed = whole[::4] | whole[1::4] << 2 | whole[2::4] << 4 | whole[3::4] << 6
        self._parts.append(self._compressor.compress(packed.tobytes()))


class Levels:
    """Hands out a record's levels in the order of the points."""

    def __init__(self, packed: bytes) -> None:
        self._packed, self._taken = np.frombuffer(packed, np.uint8), 0

    def take(self, count: int) -> np.ndarray:
        first, skipped = divmod(self._taken, 4)
        self._taken += count
        levels = self._packed[first : self._taken // 4 + 1, None] >> _SHIFTS & 3
        return levels.ravel()[skipped : skipped + count]


def recorded_levels(receipt: Receipt) -> Levels | None:
    """None if there is no record of the copy as it is now."""
    with suppress(FileNotFoundError, zlib.error):
        record = _path(receipt).read_bytes()
        for fingerprint in receipt.version.get("fingerprints", ()):
            if record.startswith(fingerprint.encode()):
                return Levels(zlib.decompress(record[len(fingerprint) :]))
    return None


def _path(receipt: Receipt) -> Path:
    return receipt.path.with_suffix(".confidence")
