"""Arguments that several commands share. The functions with options as parameters go to `option_groups`."""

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

Run = Annotated[
    str,
    typer.Argument(metavar="RUN", help="A run folder, a .keras file, or `airborne` for the bundled model."),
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
) -> "OutputOptions":
    from tfpointseg.inference.options import OutputOptions

    return OutputOptions(confidence, tuple(sorted(keep or ())))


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
