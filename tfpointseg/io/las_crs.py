"""The CRS and units that a LAS file declares, in WKT or in GeoTIFF keys."""

import math
import re
import zlib
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyproj
from pyproj.database import get_units_map
from pyproj.exceptions import CRSError

from tfpointseg.errors import FileError
from tfpointseg.io.ground_frame import local_crs
from tfpointseg.io.las_header import LasHeader
from tfpointseg.io.options import METRES_PER_UNIT, Units
from tfpointseg.io.units import Frame, fits_degrees, in_degrees

if TYPE_CHECKING:
    from pyproj._crs import Axis

_MODEL_TYPE, _GEOGRAPHIC_CRS, _PROJECTED_CRS, _LINEAR_UNIT = 1024, 2048, 3072, 3076
_VERTICAL_CRS, _VERTICAL_UNIT = 4096, 4099
_PROJECTED, _GEOGRAPHIC, _GEOCENTRIC = 1, 2, 3
_EPSG_CODES = range(1024, 32767)
_FIRST_WKT_FORMAT = 6
_WITH_EPOCH = re.compile(r"\s*COORDINATEMETADATA\s*\[(.*),\s*EPOCH\s*\[.*", re.DOTALL)


def read_frame(header: LasHeader, units: Units | None) -> Frame:
    """Refuses degrees, unless the user gives `units` and the coordinates cannot be degrees."""
    wkt, directory, doubles = (
        next(iter(header.payloads((b"LASF_Projection", number))), b"") for number in (2112, 34735, 34736)
    )
    keys = _geo_keys(directory)
    text = wkt.split(b"\0")[0].decode(errors="replace")
    from_wkt = parse_crs(text) if "[" in text else None
    from_keys = _crs_of_keys(keys)
    keys_across = _metres_in(keys.get(_LINEAR_UNIT)) or _across(from_keys)
    # With the WKT bit clear the keys hold. WKT in their unit may fill gaps; any other is left over.
    keys_hold = not header.parsed.global_encoding.wkt and header.point_format.id < _FIRST_WKT_FORMAT
    if keys_hold and keys_across and not math.isclose(keys_across, _across(from_wkt) or 0, rel_tol=1e-5):
        from_wkt = None
    use_keys = not from_wkt or (keys_hold and from_keys and from_keys.is_projected)
    crs = from_keys if use_keys else from_wkt
    model = None if from_wkt else keys.get(_MODEL_TYPE)

    if (crs and crs.is_geographic) or (crs is None and model == _GEOGRAPHIC):
        if units and not fits_degrees(np.array([header.parsed.mins, header.parsed.maxs])):
            return Frame()
        raise in_degrees(header.path, f"its CRS is {crs.name if crs else 'geographic'}")
    if (crs and crs.is_geocentric) or (crs is None and model == _GEOCENTRIC):
        raise _geocentric(header.path)

    across = keys_across if use_keys else _across(crs)
    wkt_up = from_wkt and (_upwards(from_wkt) or _upwards(_nested_vertical(text)))
    keys_up = _upwards(_epsg(keys.get(_VERTICAL_CRS)))
    if unit := _metres_in(keys.get(_VERTICAL_UNIT)):
        keys_up = math.copysign(unit, keys_up or 1)
    up = (keys_up or wkt_up) if keys_hold else (wkt_up or keys_up)
    if across is None and units is None and ((b"[" in wkt and not from_wkt) or keys.get(_PROJECTED_CRS)):
        raise FileError(
            header.path, "has a CRS whose unit cannot be read. Give it with `--units` or `units:`."
        )

    if crs is None and keys.get(_PROJECTED_CRS):
        crs = _user_defined(keys, doubles, across or 1.0)
    horizontal = _horizontal(crs) if crs and len(crs.axis_info) > 1 else None
    return Frame(horizontal, across, abs(up) if up else None, is_depth=bool(up and up < 0))


def frame_of(crs: pyproj.CRS, path: Path) -> Frame:
    """For a CRS that is not in degrees."""
    if crs.is_geocentric:
        raise _geocentric(path)
    up = _upwards(crs)
    horizontal = _horizontal(crs) if len(crs.axis_info) > 1 else None
    return Frame(horizontal, _across(crs), abs(up) if up else None, is_depth=bool(up and up < 0))


def parse_crs(text: str) -> pyproj.CRS | None:
    """WKT, a code such as `EPSG:25832`, or a PROJ string. PROJ would match other words to a like name."""
    if re.search(r"\[|^\w+:+\d|\+proj=|^\d+$", text := text.strip()):
        return _parse(_WITH_EPOCH.sub(r"\1", text))
    return None


def _geocentric(path: Path) -> FileError:
    return FileError(path, "is geocentric, so its z is not up. Reproject it to a projected CRS.")


def _across(crs: pyproj.CRS | None) -> float | None:
    """The metres in a unit of x and y."""
    axes = crs.axis_info if crs and not crs.is_geographic else []
    return next((_metres_along(axis) for axis in axes if axis.direction not in ("up", "down")), None)


def _upwards(crs: pyproj.CRS | None) -> float | None:
    """The metres that a unit of z rises: negative for a depth."""
    signs = {"up": 1, "down": -1}
    axes = [axis for axis in (crs.axis_info if crs else []) if axis.direction in signs]
    return signs[axes[0].direction] * _metres_along(axes[0]) if axes else None


def _metres_along(axis: "Axis") -> float:
    """Some writers name a foot but give it the factor 1."""
    name = axis.unit_name.lower()
    if axis.unit_conversion_factor == 1 and re.search("foot|feet|ft", name):
        return METRES_PER_UNIT["us-ft" if re.search("us|survey", name) else "ft"]
    return axis.unit_conversion_factor


def _nested_vertical(wkt: str) -> pyproj.CRS | None:
    """A vertical CRS inside `PROJCS`, where PROJ passes over it. PROJ stops reading at its last bracket."""
    found = re.search(r"VERT_?CS\s*\[.*", wkt, re.DOTALL)
    return _parse(found[0]) if found else None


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
    return local_crs("user-defined projection", f"GeoTIFF keys {datum:08x}", metres)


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
