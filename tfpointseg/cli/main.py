"""The `tfpointseg` command. Each subcommand imports its heavy dependencies only when it runs."""

import logging
import sys

import typer

from tfpointseg.cli.build import build
from tfpointseg.cli.evaluate import evaluate
from tfpointseg.cli.export import export
from tfpointseg.cli.predict import predict
from tfpointseg.cli.train import train
from tfpointseg.errors import UserError

app = typer.Typer(
    help="Give every point of a 3D scan its class.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(build)
for command in (train, evaluate, predict, export):
    app.command()(command)


@app.callback()
def _show_log_messages() -> None:
    logger = logging.getLogger("tfpointseg")
    logger.handlers = [logging.StreamHandler()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="tfpointseg")
    except (UserError, OSError) as error:
        sys.exit(f"error: {error}")
