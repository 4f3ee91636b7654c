"""Checks a dataset's files before a build, and settles its voxel size and which files are tiled together."""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

from tfpointseg.datasets import Dataset, DataSpec, Schema, choose_voxel_size, group_into_scenes
from tfpointseg.datasets.voxel_size import check_voxel_size
from tfpointseg.datasets.withholding import withhold_noise
from tfpointseg.errors import FileError, UserError
from tfpointseg.io import PointFile
from tfpointseg.io.constant_features import FEWEST_POINTS_TO_JUDGE, constant_features, unrecorded
from tfpointseg.io.statistics import Statistics
from tfpointseg.paths import listing_once
from tfpointseg.pipelines.decoded import CHUNK_SIZE, DecodedChunk, save_chunk
from tfpointseg.pipelines.headers import measure_footprints, read_headers
from tfpointseg.pipelines.job import Job

logger = logging.getLogger(__name__)

_FILES_MEASURED = 16
_FILES_GLIMPSED = 3
_POINTS_GLIMPSED = 200_000
_FILES_NAMED = 10
_NOTHING_FOUND: dict[str, Any] = {"constant": [], "spacing": None, "limits": None, "decoded": []}


class Source(NamedTuple):
    """One file's part in one split.

    Attributes:
        scene: Its number among the scenes of the split.
        beside: For a `val` file, the training scenes that it adjoins, and so may share a buffer with.
        spacing: The point spacing, if it has been measured already.
        decoded: The chunks that were read to measure it.
    """

    number: int
    split: str
    scene: int
    beside: tuple[int, ...]
    points: int
    spacing: float | None
    decoded: list[DecodedChunk]
    file: PointFile

    @property
    def task(self) -> str:
        return f"source-{self.number}"


def plan_sources(job: Job, dataset: Dataset) -> tuple[DataSpec, list[Source]]:
    """Raises one `UserError` that names every file at fault."""
    # Choosing files by `val_areas` would open them here, so that waits for their headers.
    whole = replace(dataset, areas=None)
    with listing_once():
        splits = {split: whole.files(split) for split in ("train", "val") if split in dataset.splits}
    if dataset.areas and "val" in splits:
        opened = {file.path: file for file in splits["train"]}
        splits["val"] = [opened.get(file.path, file) for file in splits["val"]]
    files = list(dict.fromkeys(file for members in splits.values() for file in members))

    training = len(splits["train"])
    count, measure = (_FILES_GLIMPSED, _glimpse) if dataset.voxel_size else (_FILES_MEASURED, _measure)
    measured = range(0, training, math.ceil(training / count))
    examine = partial(_examine, dataset.schema, measured, partial(measure, job, dataset.schema))
    findings, failures = read_headers(job, files, examine)
    if len(failures) == 1:
        raise failures[0]
    if failures:
        raise UserError(f"{len(failures):,} files cannot be used:{_listed(list(map(str, failures)))}")
    _check_constants(dataset.schema, findings, splits["train"])

    spacings = [finding["spacing"] for finding in findings.values() if finding["spacing"]]
    voxel_size = dataset.voxel_size or choose_voxel_size(spacings, dataset.schema)
    check_voxel_size(voxel_size, [finding["limits"] for finding in findings.values() if finding["limits"]])
    if dataset.areas and "val" in splits:
        splits["val"] = dataset.areas.val_files(splits["val"])
    measure_footprints(job, files, dataset.schema.scenes)

    spec = DataSpec(**dict(dataset.schema), voxel_size=voxel_size)
    scenes = {split: _numbered(group_into_scenes(members, spec.scenes)) for split, members in splits.items()}
    beside = {} if dataset.areas else _scenes_beside(group_into_scenes(files, spec.scenes), scenes["train"])
    sources: list[Source] = []
    for split, scene_of in scenes.items():
        for file, scene in scene_of.items():
            place = (split, scene, beside.get(file, ()))
            found = (file.info.points, findings[file]["spacing"], findings[file]["decoded"])
            sources.append(Source(len(sources), *place, *found, file))
    return spec, sources


def _scenes_beside(
    joint_scenes: list[list[PointFile]], training: dict[PointFile, int]
) -> dict[PointFile, tuple[int, ...]]:
    beside: dict[PointFile, tuple[int, ...]] = {}
    for files in joint_scenes:
        scenes = tuple(sorted({training[file] for file in files if file in training}))
        beside |= {file: scenes for file in files if file not in training}
    return beside


def _examine(
    schema: Schema,
    measured: range,
    measure: Callable[[str, PointFile], Any],
    task: str,
    number: int,
    file: PointFile,
) -> dict[str, Any]:
    if not file.info.points:
        return _NOTHING_FOUND
    if not file.info.has_labels:
        raise FileError(file.path, "has no labels. Name their field with `label:`, or leave the file out.")
    if missing := file.missing_features(schema.features):
        raise FileError(
            file.path, f"lacks {', '.join(missing)}. Take that out of `features`, or leave the file out."
        )
    finding = _NOTHING_FOUND | {"constant": constant_features(file, schema.features)}
    return finding | measure(task, file) if number in measured else finding


def _glimpse(_: Job, schema: Schema, __: str, file: PointFile) -> dict[str, Any]:
    """Limits for the spacing from one chunk, which may be a part of the area or a thinning of all of it."""
    statistics = Statistics(units_known=True)
    statistics.add(withhold_noise(next(file.chunks((), _POINTS_GLIMPSED)), schema.known_codes))
    spacing = statistics.spacing
    return {"limits": spacing and (spacing * math.sqrt(statistics.points / file.info.points), spacing)}


def _measure(job: Job, schema: Schema, task: str, file: PointFile) -> dict[str, Any]:
    statistics, decoded = Statistics(file.info.units_known), []
    for chunk in (withhold_noise(it, schema.known_codes) for it in file.chunks(schema.features, CHUNK_SIZE)):
        statistics.add(chunk)
        decoded.append(save_chunk(chunk, job.new_file()))
        job.advance(task, statistics.points / file.info.points)
    statistics.check_metres(file)
    return {"spacing": statistics.spacing, "decoded": decoded}


def _check_constants(schema: Schema, findings: dict[PointFile, Any], training: list[PointFile]) -> None:
    judged = [file for file in training if file.info.points >= FEWEST_POINTS_TO_JUDGE]
    dead = [name for name in schema.features if all(name in findings[file]["constant"] for file in judged)]
    if judged and (refused := unrecorded(dead)):
        raise UserError(
            f"Every training file, such as {judged[0].path}, holds one value throughout for "
            f"{', '.join(refused)}. Take that out of `features`."
        )
    partly = [
        f"{file.path}: {', '.join(finding['constant'])}"
        for file, finding in findings.items()
        if finding["constant"]
    ]
    if partly:
        logger.warning("These files hold a feature as one value throughout:%s", _listed(partly))


def _numbered(scenes: list[list[PointFile]]) -> dict[PointFile, int]:
    return {file: number for number, files in enumerate(scenes) for file in files}


def _listed(lines: list[str]) -> str:
    more = [f"and {len(lines) - _FILES_NAMED:,} more"] if len(lines) > _FILES_NAMED else []
    return "".join(f"\n  {line}" for line in [*lines[:_FILES_NAMED], *more])
