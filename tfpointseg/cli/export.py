from pathlib import Path
from typing import Annotated

import typer

from tfpointseg.cli import options
from tfpointseg.terminal import echo


def export(
    run: options.Run,
    output: Annotated[
        Path,
        typer.Option(help="The model's base path. Each export adds a version to it."),
    ],
    native_ops: Annotated[
        bool,
        typer.Option(
            "--native-ops", help="Keep the faster compiled ops, for a server that is built with them."
        ),
    ] = False,
) -> None:
    """Write a SavedModel that stock TensorFlow Serving can run."""
    from tfpointseg import serving
    from tfpointseg.model_file import load_model

    echo(f"Exported to {serving.export(load_model(run), output, native_ops)}")
