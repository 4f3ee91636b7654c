"""What a review needs to know of the model, and of the codes that were written."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Settings:
    """All that a file's review depends on, besides the file.

    Attributes:
        classes: Each class's codes in the copies.
        ground: The codes that the terrain runs through, water's included. Empty without a ground class.
        voxel_size: The model's, in metres.
        spacing: The finest and coarsest point spacing of its training data.
        lacking: Features that it needs, and had to do without.
    """

    classes: dict[str, tuple[int, ...]]
    ground: tuple[int, ...]
    voxel_size: float
    spacing: tuple[float, float] | None = None
    lacking: tuple[str, ...] = ()

    @property
    def cell(self) -> float:
        """In metres. The doubt in a terrain is made for 1 m, which is too coarse for a room."""
        return 1.0 if self.ground else min(1.0, 3 * self.voxel_size)
