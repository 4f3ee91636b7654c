"""Ground metres for projections whose own metres are not, such as Web Mercator.

No flat map is true to scale everywhere, so such a file is read in its UTM zone. A point's place then depends
only on its coordinates and the zone, and files of one zone meet without a seam.
"""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import pyproj
from pyproj.exceptions import ProjError

# National grids stay far below this, and models are trained on more than this much stretching.
SCALE_TOLERANCE = 0.02
# PROJ takes too long for every point. In cells of this side, cubics follow it to under a millimetre.
_CELL = 32_768.0
_MOST_CELLS = 16
# A header whose middle is further than this from the points is stale, or stretched by a stray.
_HEADER_REACH = 100_000.0
_AREA_MARGIN_DEGREES = 3
_ELLIPSOID = pyproj.Geod(ellps="WGS84")


@dataclass(frozen=True)
class GroundFrame:
    """A UTM zone, turned anticlockwise by `turn` degrees so that tiles stay upright boxes.

    Attributes:
        projection: The stored projection, as a PROJ string.
        unit: The metres in that projection's unit.
    """

    projection: str
    unit: float
    zone: int
    turn: int = 0

    @property
    def crs(self) -> pyproj.CRS:
        """Equals only that of the same zone and turn, reached from the same projection."""
        name = f"UTM zone {self.zone}N" + (f" turned by {self.turn} degrees" if self.turn else "")
        return local_crs(name, f"{name} of {zlib.crc32(self.projection.encode()):08x}", 1.0)

    def move(self, xyz: np.ndarray) -> None:
        """Changes the x and y of some thousand rows in place, from the projection's metres."""
        x, y = xyz[:, 0] / _CELL, xyz[:, 1] / _CELL
        columns, rows = np.floor(x), np.floor(y)
        if np.ptp(columns) == np.ptp(rows) == 0:
            xyz[:, 0], xyz[:, 1] = self._in_cell(columns[0], rows[0], x, y)
        elif (np.ptp(columns) + 1) * (np.ptp(rows) + 1) <= _MOST_CELLS:
            for column in np.arange(columns.min(), columns.max() + 1):
                for row in np.arange(rows.min(), rows.max() + 1):
                    inside = np.flatnonzero((columns == column) & (rows == row))
                    xyz[inside, 0], xyz[inside, 1] = self._in_cell(column, row, x[inside], y[inside])
        else:
            xyz[:, 0], xyz[:, 1] = self.exact(xyz[:, 0], xyz[:, 1])

    def bounds(self, stored: np.ndarray) -> np.ndarray | None:
        """The `[2, 3]` box around a box of the projection; None if part of it is off the map."""
        x, y = np.meshgrid(*np.linspace(stored[0, :2], stored[1, :2], 9).T)
        moved = self.exact(x.ravel(), y.ravel())
        box = np.column_stack([[moved.min(axis=1), moved.max(axis=1)], stored[:, 2]])
        return box if np.isfinite(box).all() else None

    def exact(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """`[2, n]`: where PROJ puts these metres of the projection."""
        degrees = _proj(self.projection)(x / self.unit, y / self.unit, inverse=True)
        east, north = _utm(self.zone)(*degrees)
        cos, sin = np.cos(np.radians(self.turn)), np.sin(np.radians(self.turn))
        with np.errstate(invalid="ignore"):
            return np.array([cos * east - sin * north, sin * east + cos * north])

    def back(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """The inverse of `exact`."""
        cos, sin = np.cos(np.radians(self.turn)), np.sin(np.radians(self.turn))
        degrees = _utm(self.zone)(cos * x + sin * y, cos * y - sin * x, inverse=True)
        return np.array(_proj(self.projection)(*degrees)) * self.unit

    def _in_cell(self, column: float, row: float, x: np.ndarray, y: np.ndarray) -> list[np.ndarray]:
        u, v = x - column, y - row
        return [
            c[0]
            + v * (c[1] + v * (c[2] + v * c[3]))
            + u * (c[4] + v * (c[5] + v * c[6]) + u * (c[7] + v * c[8] + u * c[9]))
            for c in _cubics(self, column, row)
        ]


def ground_frame(
    crs: pyproj.CRS, middle: np.ndarray, sample: Callable[[], np.ndarray | None]
) -> GroundFrame | None:
    """The frame for a file, or None if its own metres will do.

    Args:
        middle: The x and y of the middle of the header's bounds, in the projection's metres.
        sample: Reads the x and y of a typical point. Ordinary files are spared that.
    """
    projection = _proj_string(crs.srs) if crs.is_projected else None
    if projection is None:
        return None
    unit = crs.axis_info[0].unit_conversion_factor
    # Web Mercator is always moved, so that no survey is split where its scale passes the tolerance.
    always = "Pseudo Mercator" in getattr(crs.coordinate_operation, "method_name", "")
    if not always and _scale_error(projection, unit, middle) <= SCALE_TOLERANCE:
        return None
    if (point := sample()) is None:
        return None
    place = middle if np.abs(middle - point).max() < _HEADER_REACH else point
    longitude, latitude = _proj(projection)(place[0] / unit, place[1] / unit, inverse=True)
    if not _covers(crs.srs, longitude, latitude):
        return None  # Local coordinates under a CRS that no longer describes them.
    if not (always or _scale_error(projection, unit, place) > SCALE_TOLERANCE):
        return None
    zone = int((longitude + 180) // 6) % 60 + 1
    # The turn is taken at a place that the whole survey shares.
    meridian, parallel = 6 * zone - 183, np.clip(round(latitude, -1), -80, 80)
    east, north = np.diff(_proj(projection)([meridian] * 2, [parallel, parallel + 0.01])).ravel()
    turn = np.nan_to_num(np.degrees(np.arctan2(-east, north)))
    return GroundFrame(projection, unit, zone, round(turn))


def local_crs(name: str, datum: str, metres: float) -> pyproj.CRS:
    """A plane that equals only one with the same `datum` and unit."""
    return pyproj.CRS(
        f'ENGCRS["{name}",EDATUM["{datum}"],CS[Cartesian,2],'
        f'AXIS["x",east],AXIS["y",north],LENGTHUNIT["unit",{metres!r}]]'
    )


def _scale_error(projection: str, unit: float, place: np.ndarray) -> float:
    """How far from 1 the scale is in the worst direction; NaN off the map.

    PROJ's own factors will not do: it takes Web Mercator's on a sphere.
    """
    x, y = (place + np.array([[0, 0], [1, 0], [0, 1]])).T
    longitudes, latitudes = _proj(projection)(x / unit, y / unit, inverse=True)
    azimuths, _, lengths = _ELLIPSOID.inv(
        longitudes[[0, 0]], latitudes[[0, 0]], longitudes[1:], latitudes[1:]
    )
    steps = lengths * np.array([np.sin(np.radians(azimuths)), np.cos(np.radians(azimuths))])
    return np.abs(np.linalg.svd(steps, compute_uv=False) - 1).max() if np.isfinite(steps).all() else np.nan


def _covers(crs: str, longitude: float, latitude: float) -> bool:
    if not np.isfinite([longitude, latitude]).all():
        return False
    if (area := _area_of_use(crs)) is None:
        return True
    west, south, east, north = area + _AREA_MARGIN_DEGREES * np.array([-1, -1, 1, 1])
    width = east - west + (360 if area[2] < area[0] else 0)
    return bool(south <= latitude <= north and (longitude - west) % 360 <= width)


@lru_cache
def _area_of_use(text: str) -> np.ndarray | None:
    crs = pyproj.CRS(text)
    # WKT1 has no area, but the registered CRS that it matches has.
    area = crs.area_of_use or ((code := crs.to_authority()) and pyproj.CRS(code).area_of_use)
    return np.array(area.bounds) if area else None


@lru_cache(maxsize=1024)
def _cubics(frame: GroundFrame, column: float, row: float) -> list[list[float]]:
    """For x and for y, the coefficients of a cubic in the position within a cell."""
    u, v = (axis.ravel() for axis in np.meshgrid(*[np.linspace(0, 1, 6)] * 2))
    terms = np.column_stack([u**i * v**j for i in range(4) for j in range(4 - i)])
    with np.errstate(invalid="ignore"):
        return (frame.exact((column + u) * _CELL, (row + v) * _CELL) @ np.linalg.pinv(terms).T).tolist()


@lru_cache
def _proj_string(crs: str) -> str | None:
    try:
        projection = pyproj.Proj(crs)
    except ProjError:
        return None
    return projection.srs if projection.has_inverse else None


@lru_cache
def _proj(projection: str) -> pyproj.Proj:
    return pyproj.Proj(projection)


def _utm(zone: int) -> pyproj.Proj:
    """Northings are negative in the south, which leaves no seam at the equator."""
    return _proj(f"+proj=utm +zone={zone} +ellps=WGS84")
