from typing import TYPE_CHECKING, Annotated

import typer

from tfpointseg.cli import options
from tfpointseg.cli.groups import option_groups
from tfpointseg.errors import UserError

if TYPE_CHECKING:
    from tfpointseg.inference.options import InputOptions, OutputOptions
    from tfpointseg.io import ReadOptions


@option_groups(copies=options.copies, reading=options.reading, inputs=options.inputs)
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
    *,
    copies: "OutputOptions",
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    files_per_task: Annotated[
        int | None, typer.Option(min=1, help="At most. Fewer keep more workers busy, but repeat more work.")
    ] = None,
    reading: "ReadOptions",
    inputs: "InputOptions",
) -> None:
    """Like predict, on a cluster, through Apache Beam.

    RUN, PATH and --output may be addresses such as gs://bucket/tiles.
    """
    first_option = next((at for at, word in enumerate(arguments) if word.startswith("-")), len(arguments))
    if run.startswith("-") or not first_option:
        raise UserError("Give RUN and the files to label before any Beam option.")
    for_beam = options.for_beam(context, arguments[first_option:])

    from tfpointseg.cli.reports import report_summary
    from tfpointseg.pipelines.predict import predict_with_beam

    summary, spec = predict_with_beam(
        run,
        arguments[:first_option],
        output,
        for_beam,
        reading=reading,
        inputs=inputs,
        options=copies,
        overwrite=overwrite,
        report=report,
        files_per_task=files_per_task,
    )
    report_summary(summary, spec, output, copies, report)
