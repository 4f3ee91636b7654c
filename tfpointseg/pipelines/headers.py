"""The pass before the real work: workers open every file, so that the launcher has to open none."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from tfpointseg.datasets.scenes import clashing_files
from tfpointseg.datasets.schema import SceneMode
from tfpointseg.errors import FileError, blaming
from tfpointseg.io import FileInfo, PointFile
from tfpointseg.io.footprint import Footprint
from tfpointseg.io.units import report_frames
from tfpointseg.pipelines.job import Job

Examine = Callable[[str, int, PointFile], Any]

_FILES_PER_TASK = 16


def read_headers(
    job: Job, files: Sequence[PointFile], examine: Examine
) -> tuple[dict[PointFile, Any], list[FileError]]:
    """Fills in each file's `info`, and runs `examine(task, its number, file)` on a worker.

    Returns:
        The JSON result of `examine` for each sound file, and the errors of the others.
    """
    results = job.map(
        "Checking files", partial(_read_header, examine), list(enumerate(files)), _FILES_PER_TASK
    )
    findings, failures = {}, []
    for file, result in zip(files, results, strict=True):
        if isinstance(result, FileError):
            failures.append(result)
        else:
            file.info = _decode(result["info"])
            findings[file] = result["finding"]
    report_frames(findings)
    return findings, failures


def measure_footprints(job: Job, files: Sequence[PointFile], mode: SceneMode) -> None:
    """Fills in each `footprint` that `group_into_scenes` would otherwise read for itself."""
    if clashing := clashing_files(files, mode):
        results = job.map("Placing overlapping files", _footprint, clashing)
        for file, arrays in zip(clashing, results, strict=True):
            file.footprint = Footprint(*map(np.array, arrays)) if isinstance(arrays, list) else None


def _footprint(_: str, file: PointFile) -> list[Any] | None:
    footprint = file.footprint
    return None if footprint is None else [array.tolist() for array in footprint]


def _read_header(examine: Examine, task: str, numbered: tuple[int, PointFile]) -> dict[str, Any]:
    number, file = numbered
    with blaming(file.path):
        return {"info": _encode(file.info), "finding": examine(task, number, file)}


def _encode(info: FileInfo) -> dict[str, Any]:
    bounds = None if info.bounds is None else info.bounds.tolist()
    return vars(info) | {"points": int(info.points), "bounds": bounds, "crs": info.crs and info.crs.to_wkt()}


def _decode(fields: dict[str, Any]) -> FileInfo:
    info = FileInfo(**fields)
    if fields["crs"]:
        import pyproj

        info = replace(info, crs=pyproj.CRS(fields["crs"]))
    bounds = None if info.bounds is None else np.array(info.bounds)
    return replace(info, bounds=bounds, features=tuple(info.features))
