"""The CRS and units that a LAS file declares, in WKT or in GeoTIFF keys."""

import zlib
from functools import lru_cache

import numpy as np
import pyproj
from pyproj.database import get_units_map
from pyproj.exceptions import CRSError

from tfpointseg.errors import FileError
from tfpointseg.io.las_header import LasHeader
from tfpointseg.io.options import Units
from tfpointseg.io.units import Frame, fits_degrees, in_degrees

_MODEL_TYPE, _GEOGRAPHIC_CRS, _PROJECTED_CRS, _LINEAR_UNIT = 1024, 2048, 3072, 3076
_VERTICAL_CRS, _VERTICAL_UNIT = 4096, 4099
_PROJECTED, _GEOGRAPHIC, _GEOCENTRIC = 1, 2, 3
_EPSG_CODES = range(1024, 32767)


def read_frame(header: LasHeader, units: Units | None) -> Frame:
    """Refuses degrees, unless the user gives `units` and the coordinates cannot be degrees."""
    wkt, directory, doubles = (
        next(iter(header.payloads((b"LASF_Projection", number))), b"") for number in (2112, 34735, 34736)
    )
    keys = _geo_keys(directory)
    from_wkt = _parse(wkt.split(b"\0")[0].decode(errors="replace")) if b"[" in wkt else None
    crs = from_wkt or _crs_of_keys(keys)
    model = None if from_wkt else keys.get(_MODEL_TYPE)

    if (crs and crs.is_geographic) or (crs is None and model == _GEOGRAPHIC):
        if units and not fits_degrees(np.array([header.parsed.mins, header.parsed.maxs])):
            return Frame()
        raise in_degrees(header.path, f"its CRS is {crs.name if crs else 'geographic'}")
    if (crs and crs.is_geocentric) or (crs is None and model == _GEOCENTRIC):
        raise FileError(header.path, "is geocentric, so its z is not up. Reproject it to a projected CRS.")

    axes = crs.axis_info if crs else []
    across = next((axis.unit_conversion_factor for axis in axes if axis.direction != "up"), None)
    up = next((axis.unit_conversion_factor for axis in axes if axis.direction == "up"), None)
    if not from_wkt:
        across = _metres_in(keys.get(_LINEAR_UNIT)) or across
    if up is None:
        vertical = _epsg(keys.get(_VERTICAL_CRS))
        up = _metres_in(keys.get(_VERTICAL_UNIT))
        up = up or (
            vertical.axis_info[0].unit_conversion_factor if vertical and vertical.is_vertical else None
        )
    if across is None and units is None and ((b"[" in wkt and not from_wkt) or keys.get(_PROJECTED_CRS)):
        raise FileError(
            header.path, "has a CRS whose unit cannot be read. Give it with `--units` or `units:`."
        )

    if crs is None and keys.get(_PROJECTED_CRS):
        crs = _user_defined(keys, doubles, across or 1.0)
    return Frame(_horizontal(crs) if crs and len(crs.axis_info) > 1 else None, across, up)


def _geo_keys(directory: bytes) -> dict[int, int]:
    """The keys whose values are stored in the directory itself."""
    entries = np.frombuffer(directory, "<u2", len(directory) // 8 * 4).reshape(-1, 4)[1:]
    return {key: value for key, location, _, value in entries.tolist() if location == 0}


def _crs_of_keys(keys: dict[int, int]) -> pyproj.CRS | None:
    # Beside a projection, the geographic key names only its datum.
    if keys.get(_PROJECTED_CRS) or keys.get(_MODEL_TYPE) == _PROJECTED:
        return _epsg(keys.get(_PROJECTED_CRS))
    return _epsg(keys.get(_GEOGRAPHIC_CRS))


def _user_defined(keys: dict[int, int], doubles: bytes, metres: float) -> pyproj.CRS | None:
    """Stands for a projection without an EPSG code, and equals only one with the same parameters."""
    horizontal = sorted(item for item in keys.items() if _GEOGRAPHIC_CRS <= item[0] < _VERTICAL_CRS)
    datum = zlib.crc32(repr(horizontal).encode() + doubles)
    return _parse(
        f'ENGCRS["user-defined projection",EDATUM["GeoTIFF keys {datum:08x}"],CS[Cartesian,2],'
        f'AXIS["x",east],AXIS["y",north],LENGTHUNIT["unit",{metres!r}]]'
    )


def _horizontal(crs: pyproj.CRS) -> pyproj.CRS:
    if crs.is_bound and crs.source_crs:
        return _horizontal(crs.source_crs)
    if crs.is_compound:
        return _horizontal(crs.sub_crs_list[0])
    return crs.to_2d() if len(crs.axis_info) > 2 else crs


def _epsg(code: int | None) -> pyproj.CRS | None:
    return _parse(f"EPSG:{code}") if code in _EPSG_CODES else None


@lru_cache(maxsize=64)
def _parse(text: str) -> pyproj.CRS | None:
    try:
        return pyproj.CRS(text)
    except CRSError:
        return None


@lru_cache
def _metres_in(code: int | None) -> float | None:
    units = get_units_map("EPSG", "linear").values() if code else ()
    return next((unit.conv_factor for unit in units if unit.code == str(code)), None)
