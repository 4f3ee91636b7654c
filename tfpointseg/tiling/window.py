from typing import Self

from pydantic import BaseModel, ConfigDict, NonNegativeInt, PositiveInt, model_validator

from tfpointseg.tiling.grid import TileGrid


class Window(BaseModel):
    """How much of a scene a model sees at once. Lengths are in voxels, so they follow the dataset.

    Args:
        extent: Side of the square that one pass of the model labels.
        margin: Context around that square, which the model sees but does not label.
        points: Points in a training crop.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    extent: PositiveInt
    margin: NonNegativeInt
    points: PositiveInt

    @model_validator(mode="after")
    def _check_margin(self) -> Self:
        if 2 * self.margin > self.extent:
            raise ValueError(f"margin must be at most half the extent ({self.extent}), got {self.margin}")
        return self

    def grid(self, voxel_size: float) -> TileGrid:
        return TileGrid(self.extent * voxel_size, self.margin * voxel_size)
