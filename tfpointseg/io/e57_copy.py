"""The labelled copy of an E57 file, which is LAZ because E57 has no standard field for a class."""

from datetime import date, timedelta
from pathlib import Path

import laspy
import numpy as np
import pyproj
from laspy.vlrs.known import WktCoordinateSystemVlr

from tfpointseg.io.batches import LabelQueue, row_count
from tfpointseg.io.field_file import Edit, FieldFile
from tfpointseg.io.fields import AXES, COLOURS, RETURNS, STANDARD_FEATURES, plain, unused_name
from tfpointseg.io.las_header import CLASSIFICATION

FULL_SCALE = 65_535
# The column that numbers each point's station. No field of an E57 file can have this name.
STATION = "<station>"

_FINEST_SCALE = 1e-4
_MOST_RETURNS = 15
_NAME_BYTES = 29  # Of LAS's 32, which leaves room for a number.
_GPS_EPOCH = date(1980, 1, 6)
_ROWS = 200_000


def write_laz(
    file: FieldFile,
    output: Path,
    edit: Edit,
    labels: LabelQueue,
    crs: pyproj.CRS | None,
    bounds: np.ndarray,
    factors: np.ndarray,
    created: float,
) -> None:
    """`factors` turn the file's coordinates, and their `bounds`, into the copy's."""
    header = _header(7 if file.dtypes.keys() & COLOURS else 6, crs, bounds * factors, created)
    dtypes = {name: dtype for name, dtype in file.dtypes.items() if name not in (*AXES, *STANDARD_FEATURES)}
    dtypes |= edit.added
    # As in LAS, a field that `label` names gets the class too.
    if edit.label_is_new or plain(file.options.label or "class") in ("class", CLASSIFICATION):
        del dtypes[edit.label]
    extra = {}
    for name, dtype in dtypes.items():
        short = name.encode()[:_NAME_BYTES].decode(errors="ignore")
        extra[name] = unused_name(short, header.point_format.dimension_names)
        header.add_extra_dim(laspy.ExtraBytesParams(extra[name], np.uint8 if name == edit.label else dtype))

    with laspy.open(output.open("wb"), "w", header=header, do_compress=True) as writer:
        for columns in file.read_columns([*file.dtypes, STATION], _ROWS):
            columns |= edit.values(labels.take(row_count(columns)))
            points = laspy.ScaleAwarePointRecord.zeros(row_count(columns), header=header)
            for axis, factor in zip(AXES, factors, strict=True):
                points[axis] = columns[axis] * factor
            for name in columns.keys() & {"intensity", *COLOURS}:
                points[name] = np.nan_to_num(columns[name])
            for name in RETURNS:
                numbers = np.nan_to_num(columns.get(name, np.ones(len(points))))
                points[name] = numbers.clip(1, _MOST_RETURNS).astype(np.uint8)
            points[CLASSIFICATION], points["point_source_id"] = columns[edit.label], columns[STATION]
            for name, stored in extra.items():
                points[stored] = columns[name]
            writer.write_points(points)


def _header(point_format: int, crs: pyproj.CRS | None, bounds: np.ndarray, created: float) -> laspy.LasHeader:
    header = laspy.LasHeader(point_format=point_format, version="1.4")
    header.offsets = bounds.mean(axis=0).round()
    reach = np.abs(bounds - header.offsets).max(axis=0) / np.iinfo(np.int32).max
    header.scales = 10 ** np.ceil(np.log10(np.maximum(reach * 1.001, _FINEST_SCALE)))
    # The source's date, so that a repeated task writes the same bytes.
    header.creation_date = _GPS_EPOCH + timedelta(seconds=created if 0 < created < 1e10 else 0)
    header.generating_software = "tfpointseg"
    header.global_encoding.wkt = True
    if crs:
        # LAS 1.4 prescribes WKT1, which cannot describe every CRS.
        try:
            wkt = crs.to_wkt("WKT1_GDAL")
        except pyproj.exceptions.CRSError:
            wkt = crs.to_wkt()
        header.vlrs.append(WktCoordinateSystemVlr(wkt))
    return header
