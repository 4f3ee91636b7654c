import shlex
from pathlib import Path
from typing import Annotated, Literal

import typer

from tfpointseg.cli import options
from tfpointseg.terminal import echo


def download(
    name: Annotated[Literal["ign-sample"], typer.Argument(help="Six labelled airborne tiles, 1.6 MB.")],
    output: Annotated[
        Path | None, typer.Option(callback=options.local, help="The folder to fill. [default: data/NAME]")
    ] = None,
    mirror: Annotated[
        str | None, typer.Option(metavar="URL", help="Another address that serves the same files.")
    ] = None,
) -> None:
    """Fetch open, labelled scans and write their dataset file."""
    from tfpointseg.datasets import ign_sample

    dataset_file = shlex.quote(str(ign_sample.download(output or Path("data") / name, mirror)))
    echo(f"{ign_sample.CREDIT}\nNext: tfpointseg build --dataset {dataset_file}")
