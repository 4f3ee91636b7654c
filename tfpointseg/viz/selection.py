"""Which files and points a picture is made of, and in what coordinates."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfpointseg.datasets import Schema, find_files
from tfpointseg.datasets.class_names import ground_class, water_codes
from tfpointseg.datasets.scenes import group_by_crs
from tfpointseg.errors import FileError
from tfpointseg.io import PointFile, ReadOptions
from tfpointseg.paths import absolute
from tfpointseg.viz.cloud import Cloud, read_parts
from tfpointseg.viz.maps import Drawing, Section

_ASPRS_GROUND = (2, 8, 9)  # With model key points and water.


def files_to_show(path: Path, schema: Schema | None, reading: ReadOptions | None) -> list[PointFile]:
    """Those at or below `path` that hold points. They must share a CRS."""
    if not (files := [file for file in find_files([path], schema, reading) if file.info.points]):
        raise FileError(path, "holds no point to show.")
    if len(groups := group_by_crs(files)) > 1:
        one, other = (group[0].path for group in groups[:2])
        raise FileError(path, f"holds files in different CRSs, such as {one} and {other}. View them apart.")
    return files


def truths_of(
    files: Sequence[PointFile], path: Path, truth: Path, schema: Schema | None, reading: ReadOptions | None
) -> list[PointFile]:
    """For each of the files below `path`, the one that is as far below `truth`."""
    found = find_files([truth], schema, reading)
    if len(files) == len(found) == 1:
        return found
    if files[0].path == absolute(path) or found[0].path == absolute(truth):
        raise FileError(truth, f"cannot be the truth of {path}. Give two files, or two folders.")
    by_name = {file.output_name(file.path.relative_to(absolute(truth))): file for file in found}
    names = [file.path.relative_to(absolute(path)) for file in files]
    if missing := [name for name in names if name not in by_name]:
        raise FileError(truth, f"lacks the truth of {missing[0]}. Give the folder that was labelled.")
    return [by_name[name] for name in names]


def stored_unit(files: Sequence[PointFile]) -> float:
    """The ground metres in a unit of the files' own x and y, at their middle."""
    corners = [file.info.bounds[:, :2] for file in files if file.info.bounds is not None]
    middle = np.median(np.concatenate(corners), axis=0) if corners else np.zeros(2)
    stored = files[0].to_stored(middle + np.array([[0, 0], [1, 0], [0, 1]]))
    return float(abs(np.linalg.det(stored[1:] - stored[0])) ** -0.5)


def parts_of_files(
    files: Sequence[PointFile], truths: Sequence[PointFile], drawing: Drawing, unit: float
) -> Iterator[Cloud]:
    """For all but an oblique view, x and y are the files' own, times `unit`."""
    if isinstance(drawing, Section):
        crossed = [number for number, file in enumerate(files) if _may_cross(drawing, file, unit)]
        files, truths = [files[it] for it in crossed], truths and [truths[it] for it in crossed]
    for file, part in read_parts(files, truths):
        if drawing == "oblique":
            yield part
        else:
            yield replace(part, xyz=np.column_stack([file.to_stored(part.xyz[:, :2]) * unit, part.xyz[:, 2]]))


def drawn_points(cloud: Cloud, drawing: Drawing, unit: float, schema: Schema | None) -> Cloud:
    """A section's strip, a hillshade's ground, or else all."""
    if isinstance(drawing, Section):
        return cloud[~np.isnan(drawing.way_along(cloud.xyz[:, :2] / unit, unit))]
    if drawing == "hillshade":
        codes = np.full(len(cloud), np.nan) if cloud.labels is None else cloud.labels
        return cloud[np.isin(codes, _terrain_codes(schema) if schema else _ASPRS_GROUND)]
    return cloud


def _terrain_codes(schema: Schema) -> tuple[int, ...]:
    ground = ground_class(schema)
    return () if ground is None else (*list(schema.classes.values())[ground], *water_codes(schema))


def _may_cross(section: Section, file: PointFile, unit: float) -> bool:
    if (bounds := file.info.bounds) is None:
        return False
    corners = file.to_stored(np.array([(x, y) for x in bounds[:, 0] for y in bounds[:, 1]]))
    ends, reach = np.array([section.start, section.end]), section.width / unit
    return bool(
        (corners.min(axis=0) <= ends.max(axis=0) + reach).all()
        and (corners.max(axis=0) >= ends.min(axis=0) - reach).all()
    )
