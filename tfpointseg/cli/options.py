"""Arguments that several commands share."""

from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from tfpointseg.io import ReadOptions

Run = Annotated[
    str,
    typer.Argument(metavar="RUN", help="A run folder, a .keras file, or `airborne` for the bundled model."),
]
Units = Annotated[
    Literal["m", "ft", "us-ft", "cm", "mm"] | None,
    typer.Option(help="The coordinates' unit, in place of the CRS's."),
]
Columns = Annotated[
    str | None, typer.Option(metavar="x,y,z,...", help="The columns of text files without a header.")
]
Label = Annotated[str | None, typer.Option(metavar="FIELD", help="The field that holds the class.")]
Scenes = Annotated[
    Literal["auto", "survey", "separate"] | None,
    typer.Option(help="Whether neighbouring files lend each other context."),
]
Without = Annotated[
    list[str] | None,
    typer.Option(metavar="FEATURE", help="Treat a feature, `colour` or `returns` as missing. Repeatable."),
]
AnySpacing = Annotated[
    bool, typer.Option("--any-spacing", help="Accept a point spacing far from the training data's.")
]


def read_options(units: str | None, columns: str | None, label: str | None) -> "ReadOptions":
    from tfpointseg.io import ReadOptions

    names = tuple(name.strip() for name in columns.split(",")) if columns else None
    return ReadOptions.model_validate({"units": units, "columns": names, "label": label})
