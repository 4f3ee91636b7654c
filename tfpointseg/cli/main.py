"""The `tfpointseg` command. Each subcommand imports its heavy dependencies only when it runs."""

import logging
import sys
from typing import Annotated

import typer

from tfpointseg import __version__
from tfpointseg.cli import process
from tfpointseg.cli.build import build
from tfpointseg.cli.combine import combine
from tfpointseg.cli.demo import demo
from tfpointseg.cli.doctor import doctor
from tfpointseg.cli.download import download
from tfpointseg.cli.evaluate import evaluate
from tfpointseg.cli.export import export
from tfpointseg.cli.inspect import inspect
from tfpointseg.cli.options import BEAM_SETTINGS
from tfpointseg.cli.predict import predict
from tfpointseg.cli.predict_beam import predict_beam
from tfpointseg.cli.train import train
from tfpointseg.cli.view import view
from tfpointseg.errors import UserError
from tfpointseg.terminal import PrintableFormatter, printable

app = typer.Typer(
    help="Give every point of a 3D scan its class.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(inspect)
app.command(context_settings=BEAM_SETTINGS)(build)
for command in (train, evaluate, combine, predict, export, view, download, demo, doctor):
    app.command()(command)
app.command(context_settings=BEAM_SETTINGS)(predict_beam)


def _print_version(asked: bool) -> None:
    if asked:
        typer.echo(f"tfpointseg {__version__}")
        raise typer.Exit


@app.callback()
def _show_log_messages(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    logger = logging.getLogger("tfpointseg")
    handler = logging.StreamHandler()
    handler.setFormatter(PrintableFormatter())
    logger.handlers = [handler]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def main(arguments: list[str] | None = None) -> None:
    if arguments is None:  # The process is the command's own.
        process.tune()
        if sys.argv[1:2] in (["predict"], ["evaluate"]):
            process.tune_for_labelling()
        elif sys.argv[1:2] in (["train"], ["demo"]):
            process.tune_for_training()
    try:
        app(arguments, prog_name="tfpointseg")
    except (UserError, OSError) as error:
        sys.exit(printable(f"error: {error}"))
