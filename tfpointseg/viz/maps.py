"""Pictures with axes: a plan, a hillshade of the ground, and a section along a line."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

import numpy as np
from scipy import ndimage

from tfpointseg.errors import UserError
from tfpointseg.terrain import Ground, Terrain
from tfpointseg.viz.shading import hillshade

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_PIXELS = 1600
_GAP_PIXELS = 1.5  # Between points, which a plan closes.
_MOST_STRETCH = 5


@dataclass(frozen=True)
class Section:
    """A strip along a line. Its ends are in a file's own coordinates, and its width is in metres."""

    start: tuple[float, float]
    end: tuple[float, float]
    width: float = 2.0

    def __post_init__(self) -> None:
        if not np.isfinite([*self.start, *self.end]).all() or self.start == self.end:
            raise UserError(f"A section needs two different points, not {self.start} and {self.end}.")
        if not 0 < self.width < np.inf:
            raise UserError(f"A section's width should be above 0 m, not {self.width}.")

    def way_along(self, xy: np.ndarray, unit: float) -> np.ndarray:
        """Metres from the start, for `[n, 2]` coordinates of `unit` metres; NaN outside the strip."""
        line = np.subtract(self.end, self.start)
        length = np.hypot(*line)
        along, across = ((xy - self.start) @ np.array([line, [-line[1], line[0]]]).T).T / length
        inside = (along >= 0) & (along <= length) & (np.abs(across) * unit <= self.width / 2)
        return np.where(inside, along * unit, np.nan)

    def length(self, unit: float) -> float:
        return float(np.hypot(*np.subtract(self.end, self.start))) * unit


Drawing = Literal["oblique", "plan", "hillshade"] | Section


def draw_plan(axes: "Axes", xyz: np.ndarray, colours: np.ndarray, unit: float) -> None:
    """Each pixel takes its highest point's colour. `xyz` is in metres, and the axes in units of `unit`."""
    cell = _pixel_size(xyz)
    first, pixels, shape = _pixels(xyz, cell)
    by_height, ranks = xyz[:, 2].argsort(), np.full(shape, -1)
    np.maximum.at(ranks, tuple(pixels[by_height].T), np.arange(len(xyz)))
    gaps, nearest = ndimage.distance_transform_edt(ranks < 0, return_indices=True)
    rows = by_height[ranks[*nearest]]
    light = 0.72 + 0.36 * hillshade(ndimage.gaussian_filter(xyz[rows, 2], 0.7), cell)
    image = np.where((gaps <= _GAP_PIXELS)[..., None], (colours[rows] * light[..., None]).clip(0, 1), 1)
    _show(axes, image, first, cell / unit)


def draw_hillshade(axes: "Axes", ground: np.ndarray, unit: float) -> None:
    """Like `draw_plan`, for the terrain through `[n, 3]` points."""
    cell = _pixel_size(ground)
    first, _, shape = _pixels(ground, cell)
    shade = hillshade(Terrain(Ground.of(ground, cell), 128 * cell).raster(first.tolist(), shape), cell)
    _show(axes, np.nan_to_num(shade, nan=1)[..., None].repeat(3, axis=2), first, cell / unit)


def draw_section(axes: "Axes", xyz: np.ndarray, colours: np.ndarray, section: Section, unit: float) -> None:
    """`xyz` holds the strip's points, in metres."""
    along = section.way_along(xyz[:, :2] / unit, unit)
    size = np.clip(60_000 / len(xyz), 0.5, 9)
    axes.scatter(along, xyz[:, 2], size, 0.85 * colours, linewidths=0)
    length, (low, high) = section.length(unit), axes.get_ylim()
    room = length * axes.bbox.height / axes.bbox.width
    stretch = min(_MOST_STRETCH, room / (high - low))
    stretch = np.floor(stretch) if stretch >= 1 else stretch
    axes.set(xlim=(0, length), ylim=(low + high) / 2 + np.array([-0.5, 0.5]) * room / stretch)
    start, end = (", ".join(f"{value:.12g}" for value in it) for it in (section.start, section.end))
    axes.set_xlabel(f"m from {start} towards {end}; {section.width:g} m wide")
    axes.set_ylabel(f"height in m, stretched {stretch:.2g} times" if stretch != 1 else "height in m")
    axes.grid(color="#e3e6ea")
    axes.set_axisbelow(True)


def _pixel_size(xyz: np.ndarray) -> float:
    """About the spacing of the points where there are any, and no finer than a picture shows."""
    finest = max(np.ptp(xyz[:, :2], axis=0).max(), 0.01) / _MOST_PIXELS
    coarse = max(16 * finest, np.sqrt(16 * np.ptp(xyz[:, :2], axis=0).prod() / len(xyz)))
    _, pixels, shape = _pixels(xyz, coarse)
    occupied = np.count_nonzero(np.bincount(pixels[:, 0] * shape[1] + pixels[:, 1]))
    return float(max(finest, coarse * np.sqrt(occupied / len(xyz))))


def _pixels(xyz: np.ndarray, cell: float) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """The first cell, each point's from there, and the shape that holds them."""
    pixels = np.floor(xyz[:, :2] / cell).astype(np.int64)
    first = pixels.min(axis=0)
    return first, pixels - first, np.maximum(pixels.max(axis=0) + 1 - first, 2).tolist()


def _show(axes: "Axes", image: np.ndarray, first: np.ndarray, cell: float) -> None:
    (west, south), (east, north) = first * cell, (first + image.shape[:2]) * cell
    pixels = (255 * image.transpose(1, 0, 2)).astype(np.uint8)
    axes.imshow(pixels, origin="lower", extent=(west, east, south, north))
    axes.ticklabel_format(useOffset=False, style="plain")
    axes.locator_params(nbins=5)
