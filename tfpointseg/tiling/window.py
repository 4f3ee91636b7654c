from typing import Self

from pydantic import BaseModel, ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator

from tfpointseg.tiling.grid import TileGrid

# Voxels. The side of the columns whose lowest points are a window's context.
COLUMN = 16


class Window(BaseModel):
    """How much of a scene a model sees at once. Lengths are in voxels, so they follow the dataset.

    Args:
        extent: Side of the square that one pass of the model labels.
        margin: The border around that square, which the model sees but does not label.
        points: Points in a training crop.
        reach: How far around the square the model sees the lowest point of each column, if at all.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    extent: PositiveInt
    margin: NonNegativeInt
    points: PositiveInt
    reach: NonNegativeInt = Field(default=0, exclude_if=lambda reach: not reach)

    @model_validator(mode="after")
    def _check_margin(self) -> Self:
        if 2 * self.margin > self.extent:
            raise ValueError(f"margin must be at most half the extent ({self.extent}), got {self.margin}")
        if self.reach and (self.extent % COLUMN or self.margin % COLUMN):
            raise ValueError(f"with a reach, the extent and the margin must be multiples of {COLUMN}")
        return self

    def grid(self, voxel_size: float) -> TileGrid:
        return TileGrid(*(length * voxel_size for length in (self.extent, self.margin, self.reach, COLUMN)))
