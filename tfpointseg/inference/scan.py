"""One input, as a model gets to see it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import IntEnum
from pathlib import Path

import numpy as np

from tfpointseg.datasets import AreaSplit, DataSpec
from tfpointseg.datasets.withholding import withhold_noise
from tfpointseg.errors import FileError
from tfpointseg.io import Chunk, PointFile
from tfpointseg.tiling.tiler import CHUNK_POINTS


class Hidden(IntEnum):
    """Why no model sees a point."""

    NOT = 0
    NOISE = 1
    WITHHELD = 2
    OTHER_SPLIT = 3


@dataclass(eq=False)
class Scan:
    """A file with all that decides what the model sees of it. Making one opens nothing.

    Attributes:
        without: The features that the model does without. `check_features` adds those that the file lacks.
        any_spacing: Whether to accept a point spacing far from the training data's.
        hide_noise: Whether to hide the points that are already coded as noise.
        shown: Codes that are not hidden even so.
        areas: Hides all but the val area.
        spacing: Of the points that the model sees, once `check_points` has measured it.
        stamps: The name, size, mtime and ctime of each of its files, from before anything was read.
    """

    file: PointFile
    spec: DataSpec
    without: frozenset[str] = frozenset()
    any_spacing: bool = False
    hide_noise: bool = True
    areas: AreaSplit | None = None
    shown: tuple[int, ...] = ()
    spacing: float | None = field(default=None, init=False)
    stamps: list[tuple[str, int, int, int]] = field(init=False)

    def __post_init__(self) -> None:
        self.stamps = _stamps(self.file)

    @property
    def path(self) -> Path:
        return self.file.path

    def chunks(self) -> Iterator[tuple[Chunk, np.ndarray]]:
        """Chunks with NaN for unused features and all hidden points withheld, and each row's `Hidden`."""
        names = self.spec.features
        columns = [column for column, name in enumerate(names) if name not in self.without]
        if not self.file.info.points:
            return
        for chunk in self.file.chunks([names[column] for column in columns], CHUNK_POINTS):
            if len(columns) < len(names):
                features = np.full((len(chunk), len(names)), np.nan, np.float32)
                features[:, columns] = chunk.features
                chunk = replace(chunk, features=features)
            reasons = {
                Hidden.NOISE: withhold_noise(chunk, self.shown).withheld if self.hide_noise else None,
                Hidden.WITHHELD: chunk.withheld,
                Hidden.OTHER_SPLIT: ~self.areas.selects("val", chunk.xyz) if self.areas else None,
            }
            hidden = np.zeros(len(chunk), np.uint8)
            for reason, rows in reasons.items():
                if rows is not None:
                    hidden[rows] = reason
            yield replace(chunk, withheld=hidden.astype(bool)), hidden

    @contextmanager
    def unchanged(self, neighbours: Iterable["Scan"] = ()) -> Iterator[None]:
        """Fails a block that reads the scan if it, or one of `neighbours`, has been changed."""
        try:
            yield
        except Exception:
            self._check_stamps(self)  # Another file's bytes can cause any error.
            raise
        for scan in (self, *neighbours):
            self._check_stamps(scan)

    def _check_stamps(self, scan: "Scan") -> None:
        if _stamps(scan.file) != scan.stamps:
            subject = "changed" if scan is self else f"its neighbour {scan.path} changed"
            raise FileError(self.path, f"{subject} while it was being labelled. Run the command again.")


def _stamps(file: PointFile) -> list[tuple[str, int, int, int]]:
    try:
        statuses = {member: member.stat() for member in file.members}
    except (OSError, FileError):
        return []  # Reading it will say why.
    return [(member.name, it.st_size, it.st_mtime_ns, it.st_ctime_ns) for member, it in statuses.items()]
