"""What every point cloud file offers, whatever its format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.footprint import Footprint, measure_footprint
from tfpointseg.io.options import ReadOptions
from tfpointseg.paths import as_path

if TYPE_CHECKING:
    import pyproj

CHUNK_SIZE = 1_000_000
# LAS's low and high noise.
NOISE_CODES = (7, 18)
OVERLAP_CODE = 12


@dataclass
class Chunk:
    """Consecutive rows of a file, none left out.

    Attributes:
        xyz: float64 `[n, 3]`, in ground metres with z up. Rows may hold NaN or infinity.
        features: float32 `[n, f]`, in the order asked for. Colours run from 0 to 1; the rest is as stored.
        codes: int64 `[n]`, the codes that a labelled copy overwrites. They are the truth only if
            `info.has_labels`: LAS without the field that `label` names gives its `classification`.
        withheld: bool `[n]`, in formats that have the flag.
        scene: int `[n]`, in files that hold many scenes.
        noise: bool `[n]`, where LAS's `classification` says noise, whichever field holds the codes.
        records: The rows' own bytes, where a copy would otherwise have to decompress them again.
    """

    xyz: np.ndarray
    features: np.ndarray
    codes: np.ndarray | None = None
    withheld: np.ndarray | None = None
    scene: np.ndarray | None = None
    noise: np.ndarray | None = None
    records: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.xyz)


@dataclass
class Labels:
    """The int64 codes to write for one chunk, and for each maybe a float32 confidence and height.

    The height is in metres above the ground. A copy holds it in the file's vertical unit. `records` may
    hand back the chunk's.
    """

    codes: np.ndarray
    confidence: np.ndarray | None = None
    height: np.ndarray | None = None
    records: np.ndarray | None = None


@dataclass(frozen=True)
class FileInfo:
    """What a file's header says.

    Attributes:
        points: The number of rows.
        bounds: float64 `[2, 3]`, the lowest and highest corner in metres; None without a finite point.
            A LAS header's may be stale, so points can lie outside.
        crs: The horizontal CRS of `bounds` and `Chunk.xyz`, which are in metres whatever its unit.
        units_known: False where metres are only assumed.
        features: The names that `chunks` accepts.
        has_labels: Whether the file has the field that holds the true class.
        units: The stored unit, in words.
        reprojected_from: The name of the stored CRS, where its metres are not ground metres.
    """

    points: int
    bounds: np.ndarray | None
    crs: "pyproj.CRS | None" = None
    units_known: bool = False
    features: tuple[str, ...] = ()
    has_labels: bool = False
    units: str = "m"
    reprojected_from: str | None = None


class PointFile(ABC):
    """A point cloud on disk. Making one opens nothing, and it can be pickled."""

    def __init__(self, path: Path | str, options: ReadOptions | None = None) -> None:
        self.path = as_path(path)
        self.options = options or ReadOptions()

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    @property
    def members(self) -> list[Path]:
        """Every file on disk that this one reads, or that goes with its labelled copy."""
        return [self.path]

    @cached_property
    def info(self) -> FileInfo:
        """What the header says. Raises `FileError` if the file is damaged or in degrees."""
        return self.read_info()

    @cached_property
    def footprint(self) -> Footprint | None:
        """`info.bounds` without far strays, and a sample of the points, for which the file is read.

        None for a faulty file, which fails again when it is read for its points.
        """
        try:
            bounds = self.info.bounds
            return None if bounds is None else measure_footprint((it.xyz for it in self.chunks()), bounds)
        except (FileError, OSError):
            return None

    @abstractmethod
    def read_info(self) -> FileInfo:
        """Works out `info`, which caches it."""

    @abstractmethod
    def chunks(self, features: Sequence[str] = (), size: int = CHUNK_SIZE) -> Iterator[Chunk]:
        """Yields every row in order, `size` at a time. Only the last chunk is shorter, and none is empty."""

    def missing_features(self, features: Sequence[str]) -> list[str]:
        """Those of `features` that `chunks` would refuse. It accepts other spellings than `info`'s."""
        return [feature for feature in features if feature not in self.info.features]

    @property
    def stored_crs(self) -> "pyproj.CRS | None":
        """The horizontal CRS of the coordinates as the file holds them."""
        return self.info.crs

    def to_stored(self, xy: np.ndarray) -> np.ndarray:
        """The file's own coordinates for `[n, 2]` metres, such as those of `chunks`."""
        return xy

    def check_codes(self, codes: Iterable[int]) -> None:  # noqa: B027
        """Raises `FileError` if the labelled copy cannot hold one of `codes`, or cannot be written intact."""

    def check_height(self) -> None:
        """Raises `FileError` if the labelled copy cannot hold heights above the ground."""
        raise FileError(self.path, "has a benchmark's layout, with no room for heights. Leave --height out.")

    @property
    def writes_classification(self) -> bool:
        """Whether a copy overwrites LAS's `classification`, in which some codes have a fixed meaning."""
        return False

    def unnamed_columns(self, confidence: bool, height: bool = False) -> tuple[str, ...]:
        """The columns of the labelled copy, if it has no header to name them."""
        return ()

    def output_name(self, relative: Path) -> Path:
        """Where the labelled copy goes below the output folder, given this file's path below the inputs'."""
        return relative

    @abstractmethod
    def write_labelled(
        self,
        output: Path,
        labels: Iterator[Labels],
        size: int = CHUNK_SIZE,
        confidence: bool = False,
        height: bool = False,
    ) -> None:
        """Atomically writes a copy in which only the class differs.

        `labels` yields one item for each chunk of `chunks(size=size)`. `confidence` and `height` add those
        fields.
        """
