"""Parts of the land: those that are held out for `val`, and those that are labelled."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, Self

import numpy as np
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    FiniteFloat,
    ValidationError,
    WrapValidator,
    model_validator,
)

from tfpointseg.errors import UserError
from tfpointseg.io import PointFile

Rectangle = tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat]
Polygon = Annotated[tuple[tuple[FiniteFloat, FiniteFloat], ...], Field(min_length=3)]


def _one_message(value: object, validate: Callable[[object], object]) -> object:
    try:
        return validate(value)
    except ValidationError:
        raise ValueError(
            "`labelled_areas` is a list of rectangles, each [x min, y min, x max, y max], "
            "or of polygons, each three or more corners as [[x, y], [x, y], [x, y]]"
        ) from None


Shape = Annotated[Rectangle | Polygon, WrapValidator(_one_message)]


class AreaSplit(BaseModel):
    """Points inside the rectangles are `val`; all others are `train`.

    Attributes:
        val: Rectangles as (x min, y min, x max, y max) in metres, each without its upper edges.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    val: tuple[Rectangle, ...]

    @model_validator(mode="after")
    def _check_corners(self) -> Self:
        _check_rectangles(self.val)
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
        inside = _in_rectangles(self.val, xyz)
        return inside if split == "val" else ~inside


class LabelledAreas(BaseModel):
    """Where the files' codes are true. Other points are seen, but neither learned nor scored.

    Attributes:
        shapes: Rectangles as in `AreaSplit`, and polygons as their (x, y) corners in metres.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    shapes: tuple[Shape, ...]

    @model_validator(mode="after")
    def _check_corners(self) -> Self:
        _check_rectangles(self._rectangles)
        return self

    @property
    def _rectangles(self) -> list[Any]:
        return [shape for shape in self.shapes if not isinstance(shape[0], tuple)]

    def holds(self, xyz: np.ndarray) -> np.ndarray:
        """bool `[n]`, from `[n, 2]` or `[n, 3]` points."""
        inside = _in_rectangles(self._rectangles, xyz)
        for corners in (np.array(shape) for shape in self.shapes if isinstance(shape[0], tuple)):
            from matplotlib.path import Path

            near = np.flatnonzero(_in_rectangles([(*corners.min(axis=0), *corners.max(axis=0))], xyz))
            inside[near] |= Path(corners).contains_points(xyz[near, :2])
        return inside


def _check_rectangles(rectangles: Iterable[Rectangle]) -> None:
    for rectangle in rectangles:
        if rectangle[0] >= rectangle[2] or rectangle[1] >= rectangle[3]:
            raise ValueError(f"area {list(rectangle)} is empty; write it as [x min, y min, x max, y max]")


def _in_rectangles(rectangles: Iterable[Rectangle], xyz: np.ndarray) -> np.ndarray:
    x, y = xyz[:, 0].copy(), xyz[:, 1].copy()
    west, south = (np.fmin.reduce(it, initial=np.inf) for it in (x, y))
    east, north = (np.fmax.reduce(it, initial=-np.inf) for it in (x, y))
    inside = np.zeros(len(xyz), bool)
    for left, bottom, right, top in rectangles:
        if left <= east and right > west and bottom <= north and top > south:
            inside |= (x >= left) & (x < right) & (y >= bottom) & (y < top)
    return inside
