"""A train/val split by area, for datasets of one file or a few."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from pydantic import BaseModel, ConfigDict, FiniteFloat, model_validator

from tfpointseg.errors import UserError
from tfpointseg.io import PointFile

Rectangle = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]


class AreaSplit(BaseModel):
    """Points inside the rectangles are `val`; all others are `train`.

    Attributes:
        val: Rectangles as (x min, y min, x max, y max) in metres, each without its upper edges.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    val: tuple[Rectangle, ...]

    @model_validator(mode="after")
    def _check_corners(self) -> Self:
        for rectangle in self.val:
            if rectangle[0] >= rectangle[2] or rectangle[1] >= rectangle[3]:
                raise ValueError(f"area {list(rectangle)} is empty; write it as [x min, y min, x max, y max]")
        return self

    def val_files(self, files: Iterable[PointFile]) -> list[PointFile]:
        """Those of `files` that may hold `val` points, which must be some."""
        if reaching := [file for file in files if self.reaches(file.info.bounds)]:
            return reaching
        raise UserError("No file reaches into `val_areas`. Give them in the files' coordinates, in metres.")

    def reaches(self, bounds: np.ndarray | None) -> bool:
        """Whether a file with these `[2, 3]` bounds may hold `val` points."""
        corners = np.reshape(self.val, (-1, 2, 2))
        return bounds is not None and bool(
            ((corners[:, 0] <= bounds[1, :2]) & (corners[:, 1] > bounds[0, :2])).all(axis=1).any()
        )

    def selects(self, split: str, xyz: np.ndarray) -> np.ndarray:
        """bool `[n]`: which of a file's points belong to `split`. Other splits take whole files."""
        if split not in ("train", "val"):
            return np.ones(len(xyz), bool)
        x, y = xyz[:, 0].copy(), xyz[:, 1].copy()
        inside = np.zeros(len(xyz), bool)
        for left, bottom, right, top in self.val:
            inside |= (x >= left) & (x < right) & (y >= bottom) & (y < top)
        return inside if split == "val" else ~inside
