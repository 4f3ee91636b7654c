from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tfpointseg.cli import options
from tfpointseg.cli.groups import option_groups
from tfpointseg.paths import as_path
from tfpointseg.terminal import echo

if TYPE_CHECKING:
    from tfpointseg.io import ReadOptions


@option_groups(reading=options.reading)
def view(
    file: Annotated[Path, typer.Argument(help="A point cloud, usually one that `predict` wrote.")],
    output: Annotated[
        Path,
        typer.Option(help="A .png picture or a self-contained .html page in 3D."),
    ],
    truth: Annotated[
        Path | None, typer.Option(metavar="FILE", help="The same points with their true classes.")
    ] = None,
    dataset: Annotated[
        str | None, typer.Option(metavar="NAME|FILE.yaml", help="Names and merges the classes.")
    ] = None,
    colour_by: Annotated[
        Literal["prediction", "truth", "error", "confidence", "height"] | None,
        typer.Option("--colour-by", "--color-by", help="[default: the file's classes, or else height]"),
    ] = None,
    hide: Annotated[
        list[str] | None,
        typer.Option(metavar="CLASS", help="Leave a class out. Repeatable. [default: ceiling]"),
    ] = None,
    title: Annotated[str | None, typer.Option(help="[default: the file's name]")] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Draw a point cloud by class, error, confidence or height."""
    from tfpointseg.datasets import load_schema
    from tfpointseg.viz import save_picture

    save_picture(
        output,
        file,
        truth=truth,
        schema=load_schema(dataset) if dataset else None,
        reading=reading,
        colour_by=colour_by,
        hide=hide or None,
        title=title,
    )
    echo(f"Wrote {as_path(output)}")
