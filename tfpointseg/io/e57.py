"""E57: every station of a file, in its pose, as one cloud."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import pyproj

from tfpointseg.errors import FileError
from tfpointseg.io.batches import Columns, LabelQueue, finite_bounds, rebatch_columns, row_count
from tfpointseg.io.e57_copy import FULL_SCALE, STATION, write_laz
from tfpointseg.io.e57_stations import Contents, Range, Station, read_contents, read_stations
from tfpointseg.io.field_file import Edit, FieldFile
from tfpointseg.io.fields import AXES, COLOURS, STANDARD_FEATURES, plain
from tfpointseg.io.ground_frame import GroundFrame, ground_frame
from tfpointseg.io.las_crs import frame_of, parse_crs
from tfpointseg.io.las_header import CLASSIFICATION
from tfpointseg.io.units import Frame, in_degrees

logger = logging.getLogger(__name__)

_SCALED = ("intensity", *COLOURS)
_USUAL_RANGES = ((0, 1), (0, 255), (0, FULL_SCALE))
# The library holds the interpreter's lock while it reads.
_ROWS = 65_536


@dataclass(frozen=True)
class _Survey:
    """What one pass finds. E57 counts invalid points too, and writers differ on its bounds and limits.

    Attributes:
        bounds: As stored, but posed.
        limits: By station and field, the values that stand for none and for full scale.
    """

    points: int
    bounds: np.ndarray | None
    limits: dict[tuple[int, str], Range]


class E57File(FieldFile):
    """Points without a position are no rows of it. Intensity and colour run from 0 to 65,535, as in LAS."""

    @cached_property
    def _contents(self) -> Contents:
        return read_contents(self.path)

    @cached_property
    def dtypes(self) -> dict[str, np.dtype]:
        stations = self._contents.stations
        dtypes = dict.fromkeys(AXES, np.dtype(np.float64))
        for name in dict.fromkeys(name for station in stations for name in station.fields):
            # A float holds the NaN of a station that lacks the field.
            each = (it.fields[name].dtype if name in it.fields else np.float32 for it in stations)
            dtypes[name] = np.result_type(*set(each))
        return dtypes

    @cached_property
    def colour_bits(self) -> int:
        return 16

    @cached_property
    def _crs(self) -> pyproj.CRS | None:
        crs = parse_crs(self._contents.crs)
        if crs and crs.is_geographic and not self.options.units:
            raise in_degrees(self.path, f"its CRS is {crs.name}; if they are metres, pass `--units m`")
        return None if crs and crs.is_geographic else crs

    def read_frame(self) -> Frame:
        frame = frame_of(self._crs, self.path) if self._crs else Frame()
        if frame.units != "m" and not self.options.units:
            raise FileError(
                self.path,
                f"has a CRS in {frame.units}, but E57 prescribes metres, and writers follow either. "
                "Say which with `--units` or `units:`.",
            )
        return frame

    @cached_property
    def ground(self) -> GroundFrame | None:
        if self.frame.crs is None or self._survey.bounds is None:
            return None
        middle = (self._survey.bounds.mean(axis=0) * self.frame.metres)[:2]
        return ground_frame(self.frame.crs, middle, lambda: middle)

    @cached_property
    def _survey(self) -> _Survey:
        stations, names = self._contents.stations, [name for name in _SCALED if name in self.dtypes]
        points, corners = 0, []
        found = {
            (it.index, name): _ends(np.empty(0)) for it in stations for name in names if name in it.fields
        }
        for station, columns in read_stations(self.path, stations, names, _ROWS):
            if count := row_count(columns):
                points += count
                corners.append(np.array([[end(columns[axis]) for axis in AXES] for end in (np.min, np.max)]))
                for name in station.fields.keys() & names:
                    found[station.index, name] = _ends(np.append(columns[name], found[station.index, name]))
        return _Survey(points, finite_bounds(corners), _limits(stations, found))

    def read_extent(self) -> tuple[int, np.ndarray | None]:
        if self._contents.crs.strip() and not parse_crs(self._contents.crs):
            logger.warning("%s: its CRS cannot be read, so its labelled copy gets none.", self.path)
        for station in self._contents.stations:
            if absent := [it for it in STANDARD_FEATURES if it in self.dtypes and it not in station.fields]:
                logger.warning("%s: its scan %d has no %s.", self.path, station.index + 1, ", ".join(absent))
        points, bounds = self._survey.points, self._survey.bounds
        if invalid := sum(station.rows for station in self._contents.stations) - points:
            logger.info("%s: leaving out %s points without a position.", self.path, f"{invalid:,}")
        if bounds is None or self.ground:
            return super().read_extent()
        return points, np.sort(bounds * self.frame.metres, axis=0)

    def read_columns(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        fields = [name for name in names if name not in (*AXES, STATION)]
        batches = read_stations(self.path, self._contents.stations, fields, min(size, _ROWS))
        return rebatch_columns((self._scaled(*batch, names) for batch in batches), size)

    def _scaled(self, station: Station, columns: Columns, names: Sequence[str]) -> Columns:
        for name in set(_SCALED).intersection(columns, station.fields):
            low, high = self._survey.limits[station.index, name]
            columns[name] = np.rint((columns[name] - low) * (FULL_SCALE / (high - low))).clip(0, FULL_SCALE)
        columns[STATION] = np.broadcast_to(station.index + 1, row_count(columns))
        return {name: columns[name] for name in names}

    def code_range(self) -> tuple[int, int]:
        return 0, 255

    def code_advice(self) -> str:
        return "Its copy is LAZ, so give the classes codes in that range."

    @property
    def writes_classification(self) -> bool:
        return plain(self.fields.label or CLASSIFICATION) == CLASSIFICATION

    def output_name(self, relative: Path) -> Path:
        return relative.with_suffix(".laz")

    def write_copy(self, output: Path, edit: Edit, labels: LabelQueue) -> None:
        # The copy's CRS must be true of it, whatever unit the user has said that this file is in.
        factors = self.frame.metres / frame_of(self._crs, self.path).metres if self._crs else np.ones(3)
        bounds = np.zeros((2, 3)) if self._survey.bounds is None else self._survey.bounds
        edit = replace(edit, height_unit=edit.height_unit / abs(float(factors[2])))
        write_laz(self, output, edit, labels, self._crs, bounds, factors, self._contents.created)


def _limits(stations: Sequence[Station], found: dict[tuple[int, str], Range]) -> dict[tuple[int, str], Range]:
    """The declared limits, where they hold the values `found`. The other stations share a range that does."""
    fields = {station.index: station.fields for station in stations}
    limits: dict[tuple[int, str], Range] = {}
    for names in (("intensity",), COLOURS):
        declared = {
            (index, name): _first_holding(fields[index][name].limits, ends)
            for (index, name), ends in found.items()
            if name in names
        }
        low, high = _ends(np.array([found[key] for key, it in declared.items() if not it]))
        shared = _first_holding(_USUAL_RANGES, (low, high)) or (low, high if high > low else low + 1)
        limits |= {key: it or shared for key, it in declared.items()}
    return limits


def _ends(values: np.ndarray) -> Range:
    """NaN without a finite value."""
    values = values[np.isfinite(values)]
    return (values.min(), values.max()) if len(values) else (np.nan, np.nan)


def _first_holding(ranges: Sequence[Range], ends: Range) -> Range | None:
    for low, high in ranges:
        slack = min(high - low, 1) / 1000  # Limits and values are rounded differently.
        if 0 < high - low < 1e12 and not (ends[0] < low - slack or ends[1] > high + slack):
            return low, high
    return None
