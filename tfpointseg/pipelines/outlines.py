"""The pass before the real work: workers open every file, so that the launcher has to open none."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import apache_beam as beam
import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io import FileInfo, PointFile
from tfpointseg.pipelines.job import Job
from tfpointseg.pipelines.mirror import Mirror, Parcel, mirrored

logger = logging.getLogger(__name__)

Examine = Callable[[int, PointFile], Any]


def outline_files(
    job: Job, mirror: Mirror, files: Sequence[PointFile], examine: Examine
) -> tuple[dict[PointFile, Any], list[FileError]]:
    """Fills in each file's `info`, and runs `examine(its number, file)` on a worker.

    Returns:
        The JSON result of `examine` for each sound file, and the errors of the others.
    """
    with job.pipeline("Checking files", len(files)) as pipeline:
        parcels = pipeline | beam.Create(list(enumerate(map(mirror.pack, files))))
        _ = parcels | "Outline" >> job.step(partial(_outline, job, examine))

    findings, failures = {}, []
    for file, result in zip(files, job.results("outlines", len(files)), strict=True):
        if "failure" in result:
            failures.append(FileError(*result["failure"]))
        else:
            file.info = _decode(result["info"])
            findings[file] = result["finding"]
    if assumed := {file.path for file in findings if not file.info.units_known}:
        logger.info("%d of the files name no CRS or unit: assuming metres (see `units`).", len(assumed))
    return findings, failures


def _outline(job: Job, examine: Examine, task: tuple[int, Parcel]) -> None:
    number, parcel = task
    try:
        with mirrored() as mirror:
            file = mirror.unpack(parcel)
            result = {"info": _encode(file.info), "finding": examine(number, file)}
    except FileError as error:
        result = {"failure": [str(error.path), error.problem]}
    job.report("outlines", number, result)
    job.advance(str(number), 1)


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
