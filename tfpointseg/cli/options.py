"""Arguments that several commands share. The functions with options as parameters go to `option_groups`."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from tfpointseg.errors import FileError
from tfpointseg.paths import as_path, in_bucket

if TYPE_CHECKING:
    from tfpointseg.inference.options import InputOptions, OutputOptions
    from tfpointseg.io import ReadOptions

# Lets a command hand the options that it does not know to Beam.
BEAM_SETTINGS = {"allow_extra_args": True, "ignore_unknown_options": True}
_LONGEST_RANGE = 2**16

Run = Annotated[
    str,
    typer.Argument(
        metavar="RUN", help="A run folder, a .keras file, or a bundled model: `airborne`, `street`."
    ),
]
Report = Annotated[
    Path | None,
    typer.Option(metavar="FILE.html", help="Write a page on where to edit, and FILE.gpkg with those places."),
]
Overwrite = Annotated[
    bool, typer.Option("--overwrite", help="Replace what the output folder holds, finished or not.")
]


def reading(
    units: Annotated[
        str | None,
        typer.Option(
            metavar="UNIT[,UP]",
            help="The coordinates' unit, in place of the CRS's: m, ft, us-ft, cm or mm. "
            "A second names the vertical unit, as in m,us-ft.",
        ),
    ] = None,
    columns: Annotated[
        str | None, typer.Option(metavar="x,y,z,...", help="The columns of text or arrays without a header.")
    ] = None,
    label: Annotated[
        str | None, typer.Option(metavar="FIELD", help="The field that holds the class.")
    ] = None,
) -> "ReadOptions":
    from tfpointseg.io.options import ReadOptions, checked_units

    try:
        units = None if units is None else checked_units(units)
    except ValueError as error:
        raise typer.BadParameter(str(error), param_hint="--units") from error
    names = tuple(name.strip() for name in columns.split(",")) if columns else None
    return ReadOptions(units=units, columns=names, label=label)


def inputs(
    scenes: Annotated[
        Literal["auto", "survey", "separate"] | None,
        typer.Option(help="Whether neighbouring files give each other context."),
    ] = None,
    without: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FEATURE", help="Treat a feature, `colour` or `returns` as missing. Repeatable."
        ),
    ] = None,
    any_spacing: Annotated[
        bool, typer.Option("--any-spacing", help="Accept a point spacing far from the training data's.")
    ] = False,
) -> "InputOptions":
    from tfpointseg.inference.options import InputOptions

    return InputOptions(scenes, tuple(without or ()), any_spacing)


def copies(
    confidence: Annotated[bool, typer.Option("--confidence", help="Add a confidence field.")] = False,
    keep: Annotated[
        list[int] | None, typer.Option(metavar="CODE", help="Points with this code keep it. Repeatable.")
    ] = None,
    only_from: Annotated[
        list[str] | None,
        typer.Option(metavar="CODES", help="Change only points that have one of these codes, such as 0,1."),
    ] = None,
    only_to: Annotated[
        list[str] | None,
        typer.Option(metavar="CODES", help="Change points only into these codes, such as 3-6,9."),
    ] = None,
    recode: Annotated[
        list[str] | None,
        typer.Option(metavar="CODES:CODE", help="Write another code for these, as in 3,4:5. Repeatable."),
    ] = None,
    height: Annotated[
        bool, typer.Option("--height", help="Add HeightAboveGround, in the file's vertical unit.")
    ] = False,
    vegetation_heights: Annotated[
        str | None,
        typer.Option(metavar="LOW,HIGH", help="The metres above the ground at which codes 4 and 5 begin."),
    ] = None,
) -> "OutputOptions":
    from tfpointseg.inference.options import OutputOptions

    try:
        limits = [] if vegetation_heights is None else list(map(float, vegetation_heights.split(",")))
    except ValueError as error:
        raise _unreadable(vegetation_heights, "0.5,2", "--vegetation-heights") from error
    return OutputOptions.of(
        confidence,
        keep or (),
        _codes(",".join(only_from), "--only-from") if only_from else None,
        _codes(",".join(only_to), "--only-to") if only_to else None,
        map(_recoding, recode or ()),
        height,
        limits,
    )


def _codes(text: str, option: str) -> list[int]:
    codes: list[int] = []
    for word in text.split(","):
        ends = re.fullmatch(r"\s*(-?\d{1,10})(?:-(\d{1,10}))?\s*", word)
        run = range(int(ends[1]), int(ends[2] or ends[1]) + 1) if ends else ()
        if not 0 < len(run) <= _LONGEST_RANGE:
            raise _unreadable(text, "0,1 or 3-6", option)
        codes += run
    return codes


def _recoding(text: str) -> tuple[list[int], int]:
    codes, _, target = text.partition(":")
    if not re.fullmatch(r"\s*-?\d{1,10}\s*", target):
        raise _unreadable(text, "3,4:5", "--recode")
    return _codes(codes, "--recode"), int(target)


def _unreadable(text: str | None, example: str, option: str) -> typer.BadParameter:
    return typer.BadParameter(f"expected something like {example}, got {text!r}", param_hint=option)


def local(path: Path | None) -> Path | None:
    """The callback of a path to write to, which must not be an address."""
    if path and in_bucket(address := as_path(path)):
        raise FileError(address, "is an address, but a folder on this machine is needed here.")
    return path


def for_beam(context: typer.Context, arguments: list[str]) -> list[str]:
    """Checks the options left for Beam, among which may be a misspelling of the command's own."""
    from tfpointseg.pipelines import beam_options

    beam_options.check(arguments, [name for parameter in context.command.params for name in parameter.opts])
    return arguments
