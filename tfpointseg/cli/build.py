from pathlib import Path
from typing import Annotated

import typer


def build(
    context: typer.Context,
    dataset: Annotated[str, typer.Option(help="A benchmark's name, or a dataset YAML file.")],
    input_folder: Annotated[
        Path | None, typer.Option("--input", help="The data's folder. [default: data/NAME]")
    ] = None,
    output: Annotated[str | None, typer.Option(help="The records' folder. [default: records/NAME]")] = None,
) -> None:
    """Turn labelled scans into TFRecords. Further options go to Apache Beam."""
    from tfpointseg.cli.tables import print_table
    from tfpointseg.datasets import load_dataset

    loaded = load_dataset(dataset, input_folder)
    from tfpointseg.pipelines.build import build_records

    output = output or f"records/{loaded.schema.name}"
    manifest = build_records(loaded, output, context.args)
    splits = manifest.splits
    print_table(
        ["class", *(f"{name} points" for name in splits)],
        (
            [name, *(f"{split.class_counts[index]:,}" for split in splits.values())]
            for index, name in enumerate(manifest.spec.class_names)
        ),
    )
    records = sum(split.records for split in splits.values())
    typer.echo(f"Wrote {records:,} tiles with {manifest.spec.voxel_size:g} m voxels to {output}")
