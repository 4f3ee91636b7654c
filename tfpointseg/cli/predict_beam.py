from typing import Annotated

import typer

from tfpointseg.cli import options
from tfpointseg.cli.build import beam_arguments
from tfpointseg.cli.predict import report_summary
from tfpointseg.errors import UserError


def predict_beam(
    context: typer.Context,
    run: options.Run,
    arguments: Annotated[
        list[str],
        typer.Argument(
            metavar="PATH... [BEAM OPTIONS]", help="Files or folders to label, then Beam options."
        ),
    ],
    output: Annotated[str, typer.Option(help="The folder for the labelled copies.")],
    confidence: Annotated[bool, typer.Option("--confidence", help="As in predict.")] = False,
    keep: Annotated[list[int] | None, typer.Option(metavar="CODE", help="As in predict.")] = None,
    overwrite: Annotated[bool, typer.Option("--overwrite", help="As in predict.")] = False,
    units: options.Units = None,
    columns: options.Columns = None,
    label: options.Label = None,
    scenes: options.Scenes = None,
    without: options.Without = None,
    any_spacing: options.AnySpacing = False,
) -> None:
    """Like predict, on a cluster or in a bucket, through Apache Beam.

    RUN, PATH and --output may be addresses such as gs://bucket/tiles.
    """
    first_option = next((at for at, word in enumerate(arguments) if word.startswith("-")), len(arguments))
    if run.startswith("-") or not first_option:
        raise UserError("Give RUN and the files to label before any Beam option.")
    for_beam = beam_arguments(context, arguments[first_option:])

    from tfpointseg.inference.prediction import OutputOptions
    from tfpointseg.inference.survey import InputOptions
    from tfpointseg.pipelines.predict import predict_with_beam

    summary, spec = predict_with_beam(
        run,
        arguments[:first_option],
        output,
        for_beam,
        reading=options.read_options(units, columns, label),
        inputs=InputOptions(scenes, tuple(without or ()), any_spacing),
        options=OutputOptions(confidence, tuple(sorted(keep or ()))),
        overwrite=overwrite,
    )
    report_summary(summary, spec, output)
