"""The point sets of an E57 file, through libE57Format. Each is a station here, as a scan is a whole file."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
from pye57 import libe57
from scipy.spatial.transform import Rotation

from tfpointseg.errors import needing_temporary_room
from tfpointseg.io.batches import Columns
from tfpointseg.io.damage import check_point_count, damaged, opened
from tfpointseg.io.fields import AXES, COLOURS, unused_name
from tfpointseg.paths import in_bucket

Range = tuple[float, float]

_CARTESIAN = ("cartesianX", "cartesianY", "cartesianZ")
_SPHERICAL = ("sphericalRange", "sphericalAzimuth", "sphericalElevation")
_NORMALS = ("nor:normalX", "nor:normalY", "nor:normalZ")
_STATES = {_CARTESIAN: "cartesianInvalidState", _SPHERICAL: "sphericalInvalidState"}
_NAMES = {
    **{f"color{colour.title()}": colour for colour in COLOURS},
    "returnIndex": "return_number",
    "returnCount": "number_of_returns",
}
_INVALID_IF = {
    **dict.fromkeys(COLOURS, "isColorInvalid"),
    "intensity": "isIntensityInvalid",
    "timeStamp": "isTimeStampInvalid",
}
_NOT_FIELDS = {*_CARTESIAN, *_SPHERICAL, *_STATES.values(), *_INVALID_IF.values()}
_NUMBERS = (libe57.IntegerNode, libe57.ScaledIntegerNode, libe57.FloatNode)
_INTEGER_TYPES = ("u1", "i1", "u2", "i2", "u4", "i4")


@dataclass(frozen=True)
class Field:
    """`element` is its name in the file. `limits` are the sensor's, if declared, and then its type's."""

    element: str
    dtype: np.dtype
    limits: tuple[Range, ...]


@dataclass(frozen=True)
class Station:
    """`rows` counts the invalid points too, and `elements` names all that a row holds."""

    index: int
    rows: int
    elements: frozenset[str]
    axes: tuple[str, str, str]
    rotation: np.ndarray
    translation: np.ndarray
    fields: dict[str, Field]


@dataclass(frozen=True)
class Contents:
    """`stations` are those with points. `created` is in GPS seconds."""

    stations: list[Station]
    crs: str
    created: float


def read_contents(path: Path) -> Contents:
    with _image_file(path) as file:
        root = file.root()
        nodes = [root["data3D"][index] for index in range(len(root["data3D"]))]
        stations = [_station(path, index, it) for index, it in enumerate(nodes) if it["points"].childCount()]
        crs = root["coordinateMetadata"].value() if root.isDefined("coordinateMetadata") else ""
        return Contents(stations, crs, _number(root, "creationDateTime/dateTimeValue", 0))


def read_stations(
    path: Path, stations: Sequence[Station], names: Sequence[str], size: int
) -> Iterator[tuple[Station, Columns]]:
    """The valid points, up to `size` at a time: posed x, y and z, and `names` with NaN for no value."""
    with _image_file(path) as file:
        for station in stations:
            present = [name for name in names if name in station.fields]
            wanted = [*station.axes, _STATES[station.axes], *map(_INVALID_IF.get, present)]
            wanted += [station.fields[name].element for name in present]
            wanted += _NORMALS if set(_NORMALS).intersection(wanted) else ()
            stored = {name: np.empty(min(size, station.rows)) for name in wanted if name in station.elements}
            buffers = libe57.VectorSourceDestBuffer()
            for name, values in stored.items():
                buffers.append(libe57.SourceDestBuffer(file, name, values, len(values), True, True))
            reader, rows = file.root()["data3D"][station.index]["points"].reader(buffers), 0
            try:
                while count := reader.read():
                    rows += count
                    yield station, _valid(station, {name: it[:count] for name, it in stored.items()}, names)
            finally:
                reader.close()
            check_point_count(path, station.rows, rows)


def _valid(station: Station, stored: dict[Any, np.ndarray], names: Sequence[str]) -> Columns:
    x, y, z = (stored[axis] for axis in station.axes)
    valid = np.isfinite(x) & np.isfinite(y) & np.isfinite(z)
    if _STATES[station.axes] in stored:
        valid &= stored[_STATES[station.axes]] == 0
    # Writers without a state put a beam that did not come back at the origin.
    valid &= x != 0 if station.axes == _SPHERICAL else (x != 0) | (y != 0) | (z != 0)
    x, y, z = x[valid], y[valid], z[valid]
    if station.axes == _SPHERICAL:
        across = x * np.cos(z)
        x, y, z = across * np.cos(y), across * np.sin(y), x * np.sin(z)
    columns = dict(zip(AXES, _turned(station, x, y, z) + station.translation[:, None], strict=True))
    for name in names:
        field = station.fields.get(name)
        columns[name] = stored[field.element][valid] if field else np.full(len(x), np.nan)
        if field and field.element == "returnIndex":
            columns[name] += 1
        if _INVALID_IF.get(name) in stored:
            columns[name][stored[_INVALID_IF[name]][valid] != 0] = np.nan
    if stored.keys() >= set(_NORMALS):
        normals = _turned(station, *(stored[name][valid] for name in _NORMALS))
        columns |= {name.removeprefix("nor:"): it for name, it in zip(_NORMALS, normals, strict=True)}
    return columns


def _turned(station: Station, x: np.ndarray, y: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Not a matrix product, whose rounding depends on the number of rows."""
    return np.array([a * x + b * y + c * z for a, b, c in station.rotation])


def _station(path: Path, index: int, node: Any) -> Station:
    elements = dict(_numbers_in(libe57.StructureNode(node["points"].prototype())))
    axes = next((axes for axes in _STATES if elements.keys() >= set(axes)), None)
    if axes is None:
        raise damaged(path, f"its scan {index + 1} has no coordinates")
    quaternion = [_number(node, f"pose/rotation/{part}", float(part == "w")) for part in "xyzw"]
    translation = np.array([_number(node, f"pose/translation/{axis}", 0) for axis in AXES])
    if not (np.isfinite(translation).all() and 0.99 < np.linalg.norm(quaternion) < 1.01):
        raise damaged(path, f"the pose of its scan {index + 1} is no rotation and shift")
    fields: dict[str, Field] = {}
    order = list(elements).index
    for element in sorted(elements.keys() - _NOT_FIELDS, key=lambda name: (":" in name, order(name))):
        # An extension's fields, such as `las:classification`, go by their own names.
        name = _NAMES.get(element) or unused_name(element.rpartition(":")[2], [*AXES, *fields])
        fields[name] = _field(node, element, elements[element])
    rotation = Rotation.from_quat(quaternion).as_matrix()
    return Station(
        index, node["points"].childCount(), frozenset(elements), axes, rotation, translation, fields
    )


def _numbers_in(structure: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for child in (structure[index] for index in range(len(structure))):
        if isinstance(child, libe57.StructureNode):
            yield from _numbers_in(child, f"{prefix}{child.elementName()}/")
        elif isinstance(child, _NUMBERS):
            yield prefix + child.elementName(), child


def _field(station: Any, element: str, node: Any) -> Field:
    scaled = isinstance(node, libe57.ScaledIntegerNode)
    low, high = (node.scaledMinimum(), node.scaledMaximum()) if scaled else (node.minimum(), node.maximum())
    dtype = "f4" if isinstance(node, libe57.FloatNode) and node.precision() == libe57.E57_SINGLE else "f8"
    if isinstance(node, libe57.IntegerNode):
        dtype = next(
            (it for it in _INTEGER_TYPES if np.iinfo(it).min <= low and high <= np.iinfo(it).max), dtype
        )
    limits = [(low, high)] if high - low < 2**16 else []
    if element == "intensity" or element in _NAMES:
        start = f"{'intensity' if element == 'intensity' else 'color'}Limits/{element}"
        limits.insert(0, (_number(station, f"{start}Minimum", 0), _number(station, f"{start}Maximum", 0)))
    return Field(element, np.dtype(dtype), tuple(limits))


def _number(node: Any, name: str, default: float) -> float:
    for part in name.split("/"):
        if not (isinstance(node, libe57.StructureNode) and node.isDefined(part)):
            return default
        node = node[part]
    if not isinstance(node, _NUMBERS):
        return default
    return node.scaledValue() if isinstance(node, libe57.ScaledIntegerNode) else node.value()


@contextmanager
def _image_file(path: Path) -> Iterator[Any]:
    """Not `pye57.E57`, which loads whole stations and may delete a file that it fails to open."""
    with opened(path) as stream:
        if stream.read(8) != b"ASTM-E57":
            raise damaged(path, "it does not begin as an E57 file does")
    fetched = _fetched(path, path.stat()) if in_bucket(path) else None
    try:
        file = libe57.ImageFile(f"/dev/fd/{fetched.fileno()}" if fetched else os.fsencode(path), "r")
        try:
            yield file
        finally:
            file.close()
    except libe57.E57Exception as error:
        raise damaged(path, f"libE57Format cannot read it: {str(error).splitlines()[0]}") from error


@lru_cache(maxsize=2)
def _fetched(path: Path, _version: object) -> IO[bytes]:
    """The library opens only local files. This one has no name, so even a killed run leaves nothing."""
    with needing_temporary_room(), opened(path) as stream:
        copy = tempfile.TemporaryFile()  # noqa: SIM115 - it lasts while the cache or a reader holds it
        shutil.copyfileobj(stream, copy, 2**23)
        copy.flush()
    return copy
