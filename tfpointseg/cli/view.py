from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tfpointseg.cli import options
from tfpointseg.cli.groups import option_groups
from tfpointseg.errors import UserError
from tfpointseg.paths import as_path
from tfpointseg.terminal import echo

if TYPE_CHECKING:
    from tfpointseg.io import ReadOptions
    from tfpointseg.viz import Section


@option_groups(reading=options.reading)
def view(
    path: Annotated[Path, typer.Argument(help="A file or a folder, usually one that `predict` wrote.")],
    output: Annotated[
        Path,
        typer.Option(help="A .png picture or a self-contained .html page in 3D."),
    ],
    plan: Annotated[bool, typer.Option("--plan", help="Draw it from above.")] = False,
    hillshade: Annotated[
        bool, typer.Option("--hillshade", help="Draw the ground as a shaded relief.")
    ] = False,
    section: Annotated[
        str | None,
        typer.Option(
            metavar="X1,Y1,X2,Y2", help="Draw a section between two points, in the files' coordinates."
        ),
    ] = None,
    width: Annotated[float | None, typer.Option(help="Of the section, in metres. [default: 2]")] = None,
    truth: Annotated[
        Path | None, typer.Option(metavar="PATH", help="The same points with their true classes.")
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
    """Draw point clouds by class, error, confidence or height: in 3D, in plan or in section."""
    from tfpointseg.datasets import load_schema
    from tfpointseg.viz import save_picture

    if plan + hillshade + (section is not None) > 1:
        raise UserError("A picture is one of --plan, --hillshade and --section. Run the command for each.")
    if width is not None and section is None:
        raise UserError("--width needs --section.")
    from_above = "plan" if plan else "hillshade" if hillshade else "oblique"
    save_picture(
        output,
        path,
        draw=from_above if section is None else _section(section, width),
        truth=truth,
        schema=load_schema(dataset) if dataset else None,
        reading=reading,
        colour_by=colour_by,
        hide=hide or None,
        title=title,
    )
    echo(f"Wrote {as_path(output)}")


def _section(line: str, width: float | None) -> "Section":
    from tfpointseg.viz import Section

    try:
        x1, y1, x2, y2 = map(float, line.split(","))
    except ValueError as error:
        raise UserError(f"--section takes four numbers, X1,Y1,X2,Y2, not {line!r}.") from error
    return Section((x1, y1), (x2, y2), Section.width if width is None else width)
