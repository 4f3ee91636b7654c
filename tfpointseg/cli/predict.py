from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tfpointseg.cli import options
from tfpointseg.cli.groups import option_groups
from tfpointseg.errors import UserError
from tfpointseg.paths import as_path

if TYPE_CHECKING:
    from tfpointseg.inference.options import InputOptions, OutputOptions
    from tfpointseg.inference.window_labeller import WindowLabeller
    from tfpointseg.io import ReadOptions


def _connection(
    model_version: Annotated[int | None, typer.Option(help="Its version. [default: the latest]")] = None,
    tls: Annotated[bool, typer.Option("--tls", help="Encrypt the connection to the server.")] = False,
    ca_file: Annotated[Path | None, typer.Option(help="Use TLS and trust these PEM certificates.")] = None,
    timeout: Annotated[float | None, typer.Option(help="Seconds for each request. [default: 120]")] = None,
    retries: Annotated[int | None, typer.Option(help="While the server is down. [default: 4]")] = None,
) -> dict[str, Any]:
    settings = {
        "version": model_version,
        "tls": tls or None,
        "ca_file": ca_file,
        "timeout": timeout,
        "retries": retries,
    }
    return {name: value for name, value in settings.items() if value is not None}


@option_groups(copies=options.copies, reading=options.reading, inputs=options.inputs, connection=_connection)
def predict(
    run: options.Run,
    paths: Annotated[list[Path], typer.Argument(help="Files or folders to label.")],
    output: Annotated[Path, typer.Option(help="The folder for the labelled copies.")],
    *,
    copies: "OutputOptions",
    report: options.Report = None,
    overwrite: options.Overwrite = False,
    submission: Annotated[
        bool, typer.Option("--submission", help="Write the benchmark's submission files instead.")
    ] = False,
    reading: "ReadOptions",
    inputs: "InputOptions",
    server: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Use TF Serving; RUN is then the model's name there."),
    ] = None,
    connection: dict[str, Any],
) -> None:
    """Write a copy of each file in which every point has its class."""
    from tfpointseg.cli.reports import report_summary
    from tfpointseg.inference.input_checks import find_inputs
    from tfpointseg.inference.prediction import predict_files
    from tfpointseg.inference.submission import submit_files

    if submission and copies != type(copies)():
        raise UserError(
            "A submission holds the model's classes alone. Leave out --confidence, --keep, --only-from, "
            "--only-to, --recode, --height and --vegetation-heights."
        )
    if submission and report:
        raise UserError("--report needs labelled copies. Leave out --submission.")
    with _open_labeller(run, server, connection) as labeller:
        if submission:
            summary = submit_files(labeller, find_inputs(paths, labeller.spec, reading), output, inputs)
        else:
            summary = predict_files(
                labeller,
                paths,
                output,
                reading=reading,
                inputs=inputs,
                options=copies,
                overwrite=overwrite,
                report=report,
            )
    report_summary(summary, labeller.spec, as_path(output), copies, report)


def _open_labeller(
    run: str, server: str | None, connection: dict[str, Any]
) -> AbstractContextManager["WindowLabeller"]:
    if server:
        from tfpointseg.serving import RemoteLabeller

        return RemoteLabeller(server, run, **connection)
    if connection:
        raise UserError("--model-version, --tls, --ca-file, --timeout and --retries need --server.")
    from tfpointseg.inference.window_labeller import LocalLabeller

    return nullcontext(LocalLabeller(run))
