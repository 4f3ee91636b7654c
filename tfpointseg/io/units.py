"""From a file's own units to metres."""

import logging
import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.fields import plain, unit_of
from tfpointseg.io.options import METRES_PER_UNIT, Units
from tfpointseg.io.point_file import PointFile

if TYPE_CHECKING:
    import pyproj

logger = logging.getLogger(__name__)

_NAMED_FILES = 5
_UNIT_WORDS = {
    **{plain(unit): unit for unit in METRES_PER_UNIT},
    **dict.fromkeys(("metre", "metres", "meter", "meters"), "m"),
    **dict.fromkeys(("foot", "feet", "ift"), "ft"),
    **dict.fromkeys(("ftus", "sft", "usfeet", "ussurveyfoot", "ussurveyfeet"), "us-ft"),
}


@dataclass(frozen=True)
class Frame:
    """What a file says of its coordinates: a horizontal CRS, and the metres in a unit across and up."""

    crs: "pyproj.CRS | None" = None
    across: float | None = None
    up: float | None = None
    is_depth: bool = False

    @classmethod
    def of_names(cls, xyz: tuple[str, ...]) -> "Frame":
        """Reads units from column names such as `X (ft)`."""
        units = [_UNIT_WORDS.get(plain(unit_of(name) or ""), "") for name in xyz]
        return cls(None, METRES_PER_UNIT.get(units[0]), METRES_PER_UNIT.get(units[2]))

    @property
    def metres(self) -> np.ndarray:
        """What each stored coordinate is multiplied by."""
        across = self.across or 1.0
        return np.array([across, across, (self.up or across) * (-1 if self.is_depth else 1)])

    @property
    def units(self) -> str:
        across, _, up = map(_unit_name, np.abs(self.metres))
        if self.is_depth:
            return f"{across} across, {up} down"
        return across if across == up else f"{across} across, {up} up"

    def with_units(self, units: Units | None, path: Path) -> "Frame":
        """Applies the user's units. A lone one that the file agrees with leaves its vertical unit alone."""
        if units is None:
            return self
        across, _, up = units.partition(",")
        frame = self
        if not self.across or _unit_name(self.across) != across:
            frame = replace(frame, across=METRES_PER_UNIT[across], up=None)
        if up:
            frame = replace(frame, up=METRES_PER_UNIT[up])
        if self.across and frame.units != self.units and (self.up or frame.across != self.across):
            logger.warning("%s declares %s, but is read in %s as asked.", path, self.units, frame.units)
        return frame


def report_frames(files: Iterable[PointFile]) -> None:
    """Names the files that have no unit, and those of one CRS that had to be read in different frames."""
    assumed = set()
    frames: dict[str, dict[str, set[Path]]] = defaultdict(lambda: defaultdict(set))
    for file in files:
        if not file.info.units_known:
            assumed.add(file.path)
        elif crs := file.info.crs:
            frames[file.info.reprojected_from or crs.name][crs.name].add(file.path)
    if assumed:
        logger.info("No CRS or unit in %s: assuming metres (see --units or `units:`).", _some_names(assumed))
    for stored, paths in frames.items():
        if len(paths) > 1:
            logger.warning(
                "%s is not in ground metres here, and its files are read in %s. Files in different "
                "frames give each other no context: if they adjoin, reproject them all to one local CRS.",
                stored,
                " and in ".join(f"{name} ({_some_names(paths[name])})" for name in sorted(paths)),
            )


def _some_names(paths: set[Path]) -> str:
    more = f" and {len(paths) - _NAMED_FILES:,} more" if len(paths) > _NAMED_FILES else ""
    return ", ".join(path.name for path in sorted(paths)[:_NAMED_FILES]) + more


def in_degrees(path: Path, evidence: str) -> FileError:
    return FileError(
        path,
        f"has coordinates in degrees ({evidence}). Reproject it to a projected CRS such as its UTM zone, "
        "for example with PDAL's `filters.reprojection` or with `las2las`.",
    )


def fits_degrees(bounds: np.ndarray | None) -> bool:
    return bounds is not None and bool(np.abs(bounds[:, :2]).max() <= 360)


def looks_like_degrees(bounds: np.ndarray | None) -> bool:
    """Whether a cloud without a CRS is a needle, as degrees across with metres up make it."""
    if bounds is None or not fits_degrees(bounds):
        return False
    width, depth, height = bounds[1] - bounds[0]
    return bool(min(width, depth) > 0 and max(width, depth) < min(0.2, height / 200))


def _unit_name(metres: float) -> str:
    known = (name for name, size in METRES_PER_UNIT.items() if math.isclose(size, metres, rel_tol=1e-7))
    return next(known, f"units of {metres:g} m")
