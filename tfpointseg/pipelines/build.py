"""Builds a dataset's TFRecords and manifest with Apache Beam."""

import logging
import math
import os
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import apache_beam as beam
import numpy as np

from tfpointseg.datasets import Dataset, load_dataset
from tfpointseg.errors import UserError
from tfpointseg.paths import absolute, as_path
from tfpointseg.pipelines import beam_options
from tfpointseg.pipelines.job import Job, start_job
from tfpointseg.pipelines.records_folder import RecordsFolder
from tfpointseg.pipelines.shards import Shard, shard_task, write_shard
from tfpointseg.pipelines.sources import Source, plan_sources
from tfpointseg.pipelines.spilling import Reading, Tiling, spill
from tfpointseg.records.manifest import TILE_EXTENT, Manifest, Split

logger = logging.getLogger(__name__)

_POINTS_PER_SHARD = 2_000_000
_LEAST_SHARDS = 4
_WIDEST_TILE = 1024
# Dask's shuffle makes dozens of its own tasks for each of ours, so small files share one.
_POINTS_PER_TASK = 500_000
# Flink and Spark flatten only collections that have one coder, so both declare this type.
_PIECES_BY_SHARD = tuple[int, Any]


def build_records(
    dataset: Dataset | str | os.PathLike[str],
    output: str | os.PathLike[str] | None = None,
    beam_arguments: Sequence[str] = (),
    *,
    input_folder: str | None = None,
    tile_extent: int = TILE_EXTENT,
) -> Manifest:
    """Writes the records of a dataset's `train` and `val` splits.

    Args:
        dataset: A loaded dataset, a benchmark's name or a dataset file. Files and folders may be addresses.
        output: A new or empty folder, or one with earlier records to replace. By default `records/NAME`.
        beam_arguments: Beam options, as on a command line.
        input_folder: Where the data lies, if `dataset` is not loaded yet.
        tile_extent: The side of a record's tile, in voxels. No training crop is wider than its tile.
    """
    if not (0 < tile_extent <= _WIDEST_TILE and tile_extent % TILE_EXTENT == 0):
        raise UserError(f"`tile_extent` must be a multiple of {TILE_EXTENT}, up to {_WIDEST_TILE}.")
    arguments = beam_options.prepare(beam_arguments)
    if not isinstance(dataset, Dataset):
        dataset = load_dataset(str(as_path(dataset)), input_folder)
    folder = RecordsFolder(absolute(output or default_output(dataset.schema.name)))
    with start_job(folder.jobs, arguments) as job:
        manifest, drafts = _build(job, dataset, tile_extent)
        folder.publish(manifest, drafts)
    _name_absent_classes(manifest)
    return manifest


def default_output(dataset_name: str) -> str:
    return f"records/{dataset_name}"


def _build(job: Job, dataset: Dataset, tile_extent: int) -> tuple[Manifest, dict[str, Path]]:
    spec, sources = plan_sources(job, dataset)
    tiling = Tiling(spec, dataset.areas, _number_shards(sources), dataset.labelled, tile_extent)
    written, readings = _write_shards(job, tiling, sources)

    # A file that both splits read is counted once.
    lost = {source.file.path: it.non_finite for source, it in zip(sources, readings, strict=True)}
    for address in filter(lost.get, lost):
        logger.warning("%s: left out %d points without a position.", address, lost[address])
    if shared := sum(shard.shared for shard in written if shard):
        logger.warning("Left %d points out of train, because val files overlap it and hold them too.", shared)

    splits: dict[str, Split] = {}
    named: dict[str, Shard] = {}
    for split, numbers in tiling.shards.items():
        shards = [shard for number in numbers if (shard := written[number])]
        if not shards:
            keys = (
                "`classes`, `ignore` and `labelled_areas`" if dataset.labelled else "`classes` and `ignore`"
            )
            raise UserError(f"The {split} split has no point of any class. Check {keys}.")
        names = [f"{split}-{index:05d}-of-{len(shards):05d}.tfrecord" for index in range(len(shards))]
        named.update(zip(names, shards, strict=True))
        splits[split] = Split(
            shards=names,
            records=sum(shard.records for shard in shards),
            points=sum(shard.points for shard in shards),
            voxels=sum(shard.voxels for shard in shards),
            class_counts=np.sum([shard.class_counts for shard in shards], axis=0).tolist(),
        )

    spacings = [reading.spacing for reading in readings if reading.spacing]
    spec = spec.model_copy(update={"spacing": (min(spacings), max(spacings)) if spacings else None})
    sizes = {name: shard.size for name, shard in named.items()}
    manifest = Manifest(
        spec=spec, splits=splits, dataset=dataset.to_dict(), shard_sizes=sizes, tile_extent=tile_extent
    )
    return manifest, {name: as_path(shard.draft) for name, shard in named.items()}


def _number_shards(sources: list[Source]) -> dict[str, range]:
    shards, first = {}, 0
    for split in dict.fromkeys(source.split for source in sources):
        points = sum(source.points for source in sources if source.split == split)
        shards[split] = range(first, first + max(_LEAST_SHARDS, math.ceil(points / _POINTS_PER_SHARD)))
        first = shards[split].stop
    return shards


def _write_shards(
    job: Job, tiling: Tiling, sources: list[Source]
) -> tuple[list[Shard | None], list[Reading]]:
    count = sum(map(len, tiling.shards.values()))
    points = sum(source.points for source in sources)
    # Writing takes about as long as reading.
    writing = dict.fromkeys(map(shard_task, range(count)), points // count)
    with job.pipeline("Building", {source.task: source.points for source in sources} | writing) as pipeline:
        pieces = (
            pipeline
            | "Files" >> beam.Create(_tasks(sources))
            | "Spill" >> job.step(partial(_spill_each, job, tiling)).with_output_types(_PIECES_BY_SHARD)
        )
        # With these, a shard without pieces reports too, and Dask spreads the shards of a single file.
        no_pieces = beam.Create([(number, []) for number in range(count)]).with_output_types(_PIECES_BY_SHARD)
        empty = pipeline | "Shards" >> no_pieces
        _ = (
            (pieces, empty)
            | beam.Flatten()
            | beam.GroupByKey()
            | "Write" >> job.step(partial(write_shard, job, tiling))
        )
    results = job.results(writing)
    readings = sorted(Reading(*fields) for _, each in results for fields in each)
    return [fields and Shard(*fields) for fields, _ in results], readings


def _tasks(sources: list[Source]) -> list[list[Source]]:
    """Runners deal elements out in turn, so the largest go first, to even out the workers' loads."""
    tasks: list[list[Source]] = []
    points = _POINTS_PER_TASK
    for source in sorted(sources, key=lambda source: -source.points):
        if points + source.points >= _POINTS_PER_TASK:
            tasks.append([])
            points = 0
        tasks[-1].append(source)
        points += source.points
    return tasks


def _spill_each(job: Job, tiling: Tiling, sources: list[Source]) -> Iterator[tuple[int, Any]]:
    for source in sources:
        if job.running:
            yield from spill(job, tiling, source)


def _name_absent_classes(manifest: Manifest) -> None:
    consequences = {"train": "a model cannot learn", "val": "evaluation cannot score"}
    for name, split in manifest.splits.items():
        counts = zip(manifest.spec.class_names, split.class_counts @ manifest.spec.membership, strict=True)
        if absent := [class_name for class_name, count in counts if not count]:
            logger.warning(
                "The %s split has no point of these classes, so %s them: %s.",
                name,
                consequences[name],
                ", ".join(absent),
            )
