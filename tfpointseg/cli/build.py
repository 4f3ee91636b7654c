from typing import Annotated

import typer

from tfpointseg.cli import options
from tfpointseg.terminal import echo


def build(
    context: typer.Context,
    dataset: Annotated[str, typer.Option(help="A benchmark's name, or a dataset YAML file.")],
    input_folder: Annotated[
        str | None, typer.Option("--input", help="The data's folder. [default: data/NAME, or the YAML's]")
    ] = None,
    output: Annotated[str | None, typer.Option(help="The records' folder. [default: records/NAME]")] = None,
) -> None:
    """Turn labelled scans into TFRecords.

    Files and folders may be addresses such as gs://bucket/tiles. Further options go to Apache Beam.
    """
    from tfpointseg.cli.tables import print_table
    from tfpointseg.pipelines.build import build_records, default_output

    manifest = build_records(
        dataset, output, options.for_beam(context, context.args), input_folder=input_folder
    )
    splits = manifest.splits
    print_table(
        ["class", *(f"{name} points" for name in splits)],
        (
            [name, *(f"{split.class_counts[index]:,}" for split in splits.values())]
            for index, name in enumerate(manifest.spec.label_names)
        ),
    )
    records = sum(split.records for split in splits.values())
    folder = output or default_output(manifest.spec.name)
    echo(f"Wrote {records:,} tiles with {manifest.spec.voxel_size:g} m voxels to {folder}")
