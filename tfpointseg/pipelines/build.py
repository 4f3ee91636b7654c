"""Builds a dataset's TFRecords and manifest with Apache Beam."""

import json
import logging
import math
import os
from collections.abc import Iterator, Sequence
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from tfpointseg.datasets import Dataset, DataSpec, choose_voxel_size, group_into_scenes
from tfpointseg.errors import FileError, UserError
from tfpointseg.io import PointFile
from tfpointseg.io.statistics import Statistics
from tfpointseg.pipelines.tiles import ShardSummary, Source, SourceSummary, TileBuilder
from tfpointseg.records.manifest import MANIFEST_NAME, Manifest, Split

logger = logging.getLogger(__name__)

_POINTS_PER_SHARD = 2_000_000
_LEAST_SHARDS = 4
_FILES_MEASURED = 16


def build_records(dataset: Dataset, output: str, beam_arguments: Sequence[str] = ()) -> Manifest:
    """Writes the labelled splits of `dataset` below `output`."""
    files = {split: dataset.files(split) for split in dataset.splits if split != "test"}
    for file in (file for members in files.values() for file in members):
        if not file.info.has_labels:
            raise FileError(file.path, "has no labels. Name the label field, or leave the file out.")
    voxel_size = dataset.voxel_size or choose_voxel_size(_measure_spacings(files["train"]), dataset.schema)
    spec = DataSpec(**dict(dataset.schema), voxel_size=voxel_size)

    sources: list[Source] = []
    for split, members in files.items():
        for survey, group in enumerate(group_into_scenes(members, spec.scenes)):
            sources += [Source(len(sources) + i, split, survey, file) for i, file in enumerate(group)]
    shard_counts = {
        split: max(_LEAST_SHARDS, math.ceil(sum(file.info.points for file in members) / _POINTS_PER_SHARD))
        for split, members in files.items()
    }
    work = FileSystems.join(output, ".building")
    builder = TileBuilder(spec, dataset.areas, shard_counts, work, output)
    defaults = ["--runner=FnApiRunner", f"--direct_num_workers={min(os.cpu_count() or 1, 4)}"]
    with beam.Pipeline(options=PipelineOptions([*defaults, *beam_arguments])) as pipeline:
        spilled = (
            pipeline
            | beam.Create(sources)
            | "Spill" >> beam.FlatMap(_spill, builder).with_outputs("summaries", main="pieces")
        )
        shards = spilled.pieces | beam.GroupByKey() | "WriteShards" >> beam.FlatMapTuple(builder.write_shard)
        for name, summaries in (("sources", spilled.summaries), ("shards", shards)):
            _ = (
                summaries
                | f"Encode {name}" >> beam.Map(json.dumps)
                | f"Save {name}" >> beam.io.WriteToText(FileSystems.join(work, name), shard_name_template="")
            )

    read = [SourceSummary(*row) for row in _rows(FileSystems.join(work, "sources"))]
    written = sorted(ShardSummary(*row) for row in _rows(FileSystems.join(work, "shards")))
    spacings = [source.spacing for source in read if source.split == "train" and source.spacing]
    manifest = Manifest(
        spec=spec.model_copy(update={"spacing": (min(spacings), max(spacings)) if spacings else None}),
        splits={split: _summarize(split, written) for split in files},
        dataset=dataset.to_dict(),
    )
    FileSystems.delete([work])
    with FileSystems.create(FileSystems.join(output, MANIFEST_NAME)) as file:
        file.write(manifest.model_dump_json(indent=2).encode())
    return manifest


def _spill(source: Source, builder: TileBuilder) -> Iterator[Any]:
    for item in builder.spill(source):
        yield beam.pvalue.TaggedOutput("summaries", item) if isinstance(item, SourceSummary) else item


def _rows(path: str) -> list[list[Any]]:
    with FileSystems.open(path) as file:
        return [json.loads(line) for line in file.read().splitlines()]


def _measure_spacings(files: list[PointFile]) -> list[float]:
    spacings = []
    for file in files[:: math.ceil(len(files) / _FILES_MEASURED)]:
        statistics = Statistics(())
        for chunk in file.chunks():
            statistics.add(chunk)
        if statistics.spacing:
            spacings.append(statistics.spacing)
    return spacings


def _summarize(split: str, written: list[ShardSummary]) -> Split:
    shards = [shard for shard in written if shard.split == split]
    if not shards:
        raise UserError(f"The {split} split has no point of any class. Check `classes` and `ignore`.")
    return Split(
        shards=[shard.name for shard in shards],
        records=sum(shard.records for shard in shards),
        points=sum(shard.points for shard in shards),
        voxels=sum(shard.voxels for shard in shards),
        class_counts=np.sum([shard.class_counts for shard in shards], axis=0).tolist(),
    )
