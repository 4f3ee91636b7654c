"""What a user can say about files that do not describe themselves."""

from typing import Annotated

from pydantic import AfterValidator, BaseModel, ConfigDict

METRES_PER_UNIT: dict[str, float] = {"m": 1.0, "ft": 0.3048, "us-ft": 1200 / 3937, "cm": 0.01, "mm": 0.001}


def checked_units(units: str) -> str:
    """`ACROSS` or `ACROSS,UP` without spaces. Raises `ValueError` for anything else."""
    names = [name.strip() for name in units.split(",")]
    if len(names) > 2 or not set(names) <= set(METRES_PER_UNIT):
        raise ValueError(
            f"expected one of {', '.join(METRES_PER_UNIT)}, or two as ACROSS,UP such as m,us-ft, "
            f"but got {units!r}"
        )
    return ",".join(names)


Units = Annotated[str, AfterValidator(checked_units)]


class ReadOptions(BaseModel):
    """Reading options.

    Attributes:
        columns: The names of the columns of a text file, or an HDF5 or NumPy array, that has none of its own.
        label: The field that holds the class, where it is not the format's usual one.
        units: The coordinates' unit, or two as `ACROSS,UP`, such as `m,us-ft`. It overrides the file's CRS.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    columns: tuple[str, ...] | None = None
    label: str | None = None
    units: Units | None = None
