"""What the page shows of a file and of its places. Images have north up."""

import base64
import io
from typing import Any

import numpy as np
from PIL import Image, WebPImagePlugin  # noqa: F401  # Saving would otherwise import every plugin.
from pydantic import BaseModel

from tfpointseg.review.grid import Grid
from tfpointseg.review.patches import POINT, SIDE, STEPS, keys_over
from tfpointseg.review.places import Place
from tfpointseg.viz.colouring import group_legend

PICTURE_CELLS = 64
NOTHING = 255  # In the layer of classes, where there is no point.
_PLAN_PIXELS = 400
_SECTION_POINTS = 1000
_GROUND = 128
_MOST_STRAYS = 0.002  # Of the points, which a plan may leave out.


class Pictures(BaseModel):
    """A square around a place, and a section across it.

    Attributes:
        corner: Its south-west one, in metres.
        classes, hillshade: Image files in base64.
        axis: 0 for a section from west to east, and 1 from south to north, through the square's middle.
        width: Of the section, in metres.
        heights: What 0 and 255 stand for in `points`, in metres.
        points: In base64, a byte each for the way along, the height and the class's place in the legend,
            to which ground adds 128.
        terrain: Its height at each cell along the section.
    """

    corner: tuple[float, float]
    classes: str
    hillshade: str
    axis: int
    width: float
    heights: tuple[float, float]
    points: str
    terrain: list[float | None]


def encode(image: Image.Image, kind: str = "png", **options: Any) -> str:
    with io.BytesIO() as file:
        image.save(file, kind, **options)
        return base64.b64encode(file.getvalue()).decode()


def decode(text: str) -> Image.Image:
    return Image.open(io.BytesIO(base64.b64decode(text)))


def class_image(groups: np.ndarray, colours: list[str]) -> str:
    image = Image.fromarray(np.minimum(groups, len(colours)))
    image.putpalette(bytes.fromhex("".join(colour[1:] for colour in [*colours, "#ffffff"])))
    return encode(image, transparency=len(colours))


def shade_image(shade: np.ndarray, groups: np.ndarray) -> str:
    image = Image.fromarray(np.dstack([shade, np.where(groups == NOTHING, 0, 255).astype(np.uint8)]))
    return encode(image, "webp", quality=70, method=1)


def plan_of(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """The file's `[2, 2]` box in metres, and uint8 `[rows, columns, 3]`: class, hillshade and doubt."""
    counts = grid.patches.counts
    keys = sorted(counts, key=counts.__getitem__)
    sums = np.cumsum([counts[key] for key in keys])
    # A thin strip beyond a patch's edge is no stray.
    main = np.array(keys)[sums > _MOST_STRAYS * sums[-1]]
    low, high = main.min(axis=0) - 1, main.max(axis=0) + 1
    shown = {key for key in keys if ((low <= key) & (key <= high)).all()}
    corners = np.concatenate([grid.patches.boxes[key] for key in shown])
    origin, extent = corners.min(axis=0), np.ptp(corners, axis=0) + 1
    shape = -(-extent // -(-extent.max() // _PLAN_PIXELS))
    groups, sums = np.full(shape.prod(), NOTHING, np.uint8), np.zeros((3, shape.prod()))
    for key, first, cells in grid.parts():
        if key in shown:
            covered = np.nonzero(cells["covered"])
            x, y = ((covered[it] + first[it] - origin[it]) * shape[it] // extent[it] for it in (0, 1))
            groups[pixels := x * shape[1] + y] = cells["group"][covered]
            for total, values in zip(
                sums, (1.0, cells["shade"][covered], cells["doubt"][covered]), strict=True
            ):
                np.add.at(total, pixels, np.asarray(values, np.float64))
    shade, doubt = sums[1:] / np.maximum(sums[0], 1)
    layers = np.stack([groups, shade, 255 * doubt], axis=1).astype(np.uint8)
    return np.array([origin, origin + extent]) * grid.cell, np.rot90(layers.reshape(*shape, 3))


def pictures_of(grid: Grid, places: list[Place]) -> list[Pictures]:
    half = max(1, round((grid.patches.spacing or 0) / grid.cell * 1.5))
    firsts = [place.worst - PICTURE_CELLS // 2 for place in places]
    windows = [grid.window(first, PICTURE_CELLS) for first in firsts]
    axes = list(map(_telling_axis, windows))
    strips = []
    for place, axis in zip(places, axes, strict=True):
        reach = np.roll([PICTURE_CELLS // 2, half], axis)
        strips.append(np.array([place.worst - reach, place.worst + reach - np.roll([1, 0], axis)]))
    pictures, colours = [], group_legend(list(grid.patches.settings.classes))[1]
    for first, cells, axis, points in zip(firsts, windows, axes, _points_in(grid, strips), strict=True):
        groups = np.rot90(np.where(cells["covered"], cells["group"], NOTHING))
        middle = cells.take(PICTURE_CELLS // 2, axis=1 - axis)
        terrain = np.where(middle["covered"], middle["terrain"], np.nan).astype(float).round(2)
        heights, packed = _section(points, axis, first[axis], terrain)
        pictures.append(
            Pictures(
                corner=(first * grid.cell).tolist(),
                classes=class_image(groups, colours),
                hillshade=shade_image(np.rot90(cells["shade"]), groups),
                axis=axis,
                width=(2 * half + 1) * grid.cell,
                heights=heights,
                points=base64.b64encode(packed.tobytes()).decode(),
                terrain=[None if np.isnan(it) else it for it in terrain.tolist()],
            )
        )
    return pictures


def _telling_axis(cells: np.ndarray) -> int:
    """The one along which the terrain changes most near the middle, so that a step is crossed."""
    middle, near = PICTURE_CELLS // 2, slice(PICTURE_CELLS // 2 - 10, PICTURE_CELLS // 2 + 11)
    terrain = np.where(cells["covered"], cells["terrain"], np.nan)
    return int(
        np.argmax([np.nansum(np.diff(it) ** 2) for it in (terrain[near, middle], terrain[middle, near])])
    )


def _points_in(grid: Grid, boxes: list[np.ndarray]) -> list[np.ndarray]:
    """The points of each box of cells. Each patch is read once."""
    found = [[np.empty(0, POINT)] for _ in boxes]
    touching: dict[tuple[int, int], list[int]] = {}
    for number, box in enumerate(boxes):
        for key in keys_over(*box):
            touching.setdefault(key, []).append(number)
    for key, numbers in touching.items():
        masks = np.zeros((len(numbers), SIDE, SIDE), bool)
        for mask, number in zip(masks, numbers, strict=True):
            first, last = boxes[number] - np.array(key) * SIDE
            mask[*map(slice, first.clip(0), last + 1)] = True
        wanted = masks.any(axis=0)
        for points in grid.patches.points(key):
            cells = (points["x"] // STEPS).astype(np.int32) * SIDE + points["y"] // STEPS
            rows = np.flatnonzero(wanted.take(cells))
            for mask, number in zip(masks, numbers, strict=True):
                found[number].append(points.take(rows.compress(mask.take(cells[rows]))))
    return list(map(np.concatenate, found))


def _section(
    points: np.ndarray, axis: int, first: int, terrain: np.ndarray
) -> tuple[tuple[float, float], np.ndarray]:
    along = (
        (points["xy"[axis]].astype(np.int64) - first * STEPS)
        % (SIDE * STEPS)
        // (PICTURE_CELLS * STEPS // 256)
    )
    # A bird must not flatten the section, and nothing that is called ground may be cut off.
    known = np.concatenate([points["z"][points["ground"]], terrain[~np.isnan(terrain)]])
    if len(points):
        known = np.append(known, np.quantile(points["z"], (0.002, 0.99)))
    low, high = (float(known.min()) - 0.3, float(known.max()) + 0.3) if len(known) else (0.0, 1.0)
    up = np.rint((points["z"] - low) / (high - low) * 255).astype(np.int64)
    dots = np.unique(
        (along << 16 | up << 8 | points["group"] | points["ground"] * _GROUND)[(up >= 0) & (up < 256)]
    )
    if len(dots) > _SECTION_POINTS:
        # The ground and the lowest dots come first, since they decide the terrain.
        columns = dots >> 16
        ranks = np.arange(len(dots)) - np.searchsorted(columns, columns)
        later = (ranks > 0) & (dots & _GROUND == 0)
        # Yet they must leave room for what stands on it.
        later |= np.cumsum(~later) % (1 + 2 * np.count_nonzero(~later) // _SECTION_POINTS) > 0
        order = np.argsort(np.random.default_rng(0).random(len(dots)) + later)
        dots = dots[order[:_SECTION_POINTS]]
    return (round(low, 3), round(high, 3)), (dots[:, None] >> np.array([16, 8, 0])).astype(np.uint8)
