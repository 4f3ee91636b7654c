"""What a user can say about files that do not describe themselves."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Units = Literal["m", "ft", "us-ft", "cm", "mm"]
METRES_PER_UNIT: dict[str, float] = {"m": 1.0, "ft": 0.3048, "us-ft": 1200 / 3937, "cm": 0.01, "mm": 0.001}


class ReadOptions(BaseModel):
    """Reading options.

    Attributes:
        columns: The names of the columns of a text file or HDF5 array that has none of its own.
        label: The field that holds the class, where it is not the format's usual one.
        units: The unit of all three coordinates. It overrides the file's CRS.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    columns: tuple[str, ...] | None = None
    label: str | None = None
    units: Units | None = None

    @property
    def metres_per_unit(self) -> float:
        return METRES_PER_UNIT[self.units or "m"]
