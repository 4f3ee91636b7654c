from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tfpointseg.cli import options
from tfpointseg.errors import UserError

if TYPE_CHECKING:
    from tfpointseg.datasets import DataSpec
    from tfpointseg.inference.prediction import PredictionSummary
    from tfpointseg.inference.window_labeller import WindowLabeller


def predict(
    run: options.Run,
    paths: Annotated[list[Path], typer.Argument(help="Files or folders to label.")],
    output: Annotated[Path, typer.Option(help="The folder for the labelled copies.")],
    confidence: Annotated[bool, typer.Option("--confidence", help="Add a confidence field.")] = False,
    keep: Annotated[
        list[int] | None, typer.Option(metavar="CODE", help="Points with this code keep it. Repeatable.")
    ] = None,
    overwrite: Annotated[
        bool, typer.Option("--overwrite", help="Replace what the output folder holds, finished or not.")
    ] = False,
    submission: Annotated[
        bool, typer.Option("--submission", help="Write the benchmark's submission files instead.")
    ] = False,
    units: options.Units = None,
    columns: options.Columns = None,
    label: options.Label = None,
    scenes: options.Scenes = None,
    without: options.Without = None,
    any_spacing: options.AnySpacing = False,
    server: Annotated[
        str | None,
        typer.Option(metavar="HOST:PORT", help="Use TF Serving; RUN is then the model's name there."),
    ] = None,
    model_version: Annotated[int | None, typer.Option(help="Its version. [default: the latest]")] = None,
    tls: Annotated[bool, typer.Option("--tls", help="Encrypt the connection to the server.")] = False,
    ca_file: Annotated[Path | None, typer.Option(help="Use TLS and trust these PEM certificates.")] = None,
    timeout: Annotated[float | None, typer.Option(help="Seconds for each request. [default: 120]")] = None,
    retries: Annotated[int | None, typer.Option(help="While the server is down. [default: 4]")] = None,
) -> None:
    """Write a copy of each file in which every point has its class."""
    from tfpointseg.inference.input_checks import find_inputs
    from tfpointseg.inference.prediction import OutputOptions, predict_files
    from tfpointseg.inference.submission import submit_files
    from tfpointseg.inference.survey import InputOptions

    connection = {
        "version": model_version,
        "tls": tls or None,
        "ca_file": ca_file,
        "timeout": timeout,
        "retries": retries,
    }
    given = {name: value for name, value in connection.items() if value is not None}
    with _open_labeller(run, server, given) as labeller:
        reading = options.read_options(units, columns, label)
        inputs = InputOptions(scenes, tuple(without or ()), any_spacing)
        if submission:
            summary = submit_files(labeller, find_inputs(paths, labeller.spec, reading), output, inputs)
        else:
            summary = predict_files(
                labeller,
                paths,
                output,
                reading=reading,
                inputs=inputs,
                options=OutputOptions(confidence, tuple(sorted(keep or ()))),
                overwrite=overwrite,
            )
    report_summary(summary, labeller.spec, output)


def _open_labeller(
    run: str, server: str | None, connection: dict[str, Any]
) -> AbstractContextManager["WindowLabeller"]:
    if server:
        from tfpointseg.serving import RemoteLabeller

        return RemoteLabeller(server, run, **connection)
    if connection:
        raise UserError("--model-version, --tls, --ca-file, --timeout and --retries need --server.")
    from tfpointseg.inference.window_labeller import LocalLabeller
    from tfpointseg.training.runs import load_model

    return nullcontext(LocalLabeller(load_model(run)))


def report_summary(summary: "PredictionSummary", spec: "DataSpec", output: object) -> None:
    """Prints what was done, and raises if any file failed."""
    from tfpointseg.cli.tables import print_table

    names = {code: name for name, codes in spec.classes.items() for code in codes}
    if summary.codes:
        rows = (
            [names.get(code, "-"), str(code), f"{count:,}"] for code, count in sorted(summary.codes.items())
        )
        print_table(["class", "code", "points"], rows)
    if summary.kept:
        typer.echo(f"Kept the class of {summary.kept:,} points (withheld, noise or --keep)")
    if summary.changed:
        typer.echo(f"Changed the code of {summary.changed:,} points that had one of the model's")
    for code, count in sorted(summary.replaced.items()):
        typer.echo(
            f"Replaced code {code}, which the model lacks, on {count:,} points (--keep {code} keeps it)"
        )
    if summary.unlabelled:
        typer.echo(f"{summary.unlabelled:,} points could not be labelled and got code {spec.unlabelled_code}")
    skipped = f"; skipped {len(summary.skipped)} already finished" if summary.skipped else ""
    typer.echo(f"Wrote {len(summary.written)} file{'s' * (len(summary.written) != 1)} to {output}{skipped}")
    if summary.failures:
        failed = "".join(f"\n  {failure.path}" for failure in summary.failures)
        raise UserError(f"These files failed, for the reasons given above:{failed}")
