"""The worst places of a file: where doubt gathers, with an outline and the reasons."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage
from scipy.spatial import ConvexHull

from tfpointseg.review.doubt import NOTABLE, REASONS
from tfpointseg.review.grid import Grid

MOST_PLACES = 100
_BLOCK = 8  # Cells.
_REACH = 2  # Blocks on each side of a place's own, which makes about one screen of an editor.
_LEAST_WEIGHT = 4.0  # Of a place, in cells.
_LEAST_SHARE = 0.2  # Of a place's weight, for a reason to be named.
_CORNERS = np.array([[-1, -1], [-1, 2], [2, -1], [2, 2]])  # A cell's, with one more around it.


@dataclass
class Place:
    """Lengths are in cells, and positions from the world's origin.

    Attributes:
        weight: The sum of its cells'.
        reasons: The weightiest first.
        worst: The cell that a section should pass through.
        outline: `[n, 2]`, anticlockwise.
    """

    weight: float
    reasons: list[str]
    worst: np.ndarray
    outline: np.ndarray


def find_places(grid: Grid) -> list[Place]:
    """The worst first. No cell counts for two."""
    blocks: dict[tuple[int, int], float] = {}
    for _, first, cells in grid.parts():
        x, y = np.nonzero(cells["doubt"] >= NOTABLE)
        found, block_of = np.unique(
            (x + first[0]) // _BLOCK + (y + first[1]) // _BLOCK * 1j, return_inverse=True
        )
        keys = [(int(it.real), int(it.imag)) for it in found.tolist()]
        blocks.update(zip(keys, np.bincount(block_of, cells["weight"][x, y]).tolist(), strict=True))
    gathered = []
    for block in sorted(blocks, key=blocks.__getitem__, reverse=True):
        if block in blocks:
            own = _connected(blocks, *block)
            gathered.append((sum(map(blocks.pop, own)), own))
    gathered.sort(key=lambda it: -it[0])
    return [_place(grid, np.array(own)) for weight, own in gathered[:MOST_PLACES] if weight >= _LEAST_WEIGHT]


def _connected(blocks: dict[tuple[int, int], float], x: int, y: int) -> list[tuple[int, int]]:
    """The block and those within reach that doubt joins it to."""
    own = [(x, y)]
    for column, row in own:
        for near in ((column + i, row + j) for i in (-1, 0, 1) for j in (-1, 0, 1)):
            if near in blocks and near not in own and max(abs(near[0] - x), abs(near[1] - y)) <= _REACH:
                own.append(near)
    return own


def _place(grid: Grid, blocks: np.ndarray) -> Place:
    first = blocks.min(axis=0)
    taken = np.zeros(blocks.max(axis=0) + 1 - first, bool)
    taken[*(blocks - first).T] = True
    inside = taken.repeat(_BLOCK, axis=0).repeat(_BLOCK, axis=1)
    cells = grid.window(first * _BLOCK, np.array(inside.shape))
    inside &= cells["doubt"] >= NOTABLE
    weights = cells["weight"] * inside
    shares = np.bincount(cells["reason"][inside], weights[inside]) / weights.sum()
    reasons = [REASONS[it] for it in np.argsort(-shares) if shares[it] >= min(_LEAST_SHARE, shares.max())]
    worst = np.unravel_index((weights * ndimage.uniform_filter(weights, 5)).argmax(), weights.shape)
    corners = (np.argwhere(inside & ~ndimage.binary_erosion(inside))[:, None] + _CORNERS).reshape(-1, 2)
    outline = corners[ConvexHull(corners).vertices]
    return Place(float(weights.sum()), reasons, first * _BLOCK + worst, first * _BLOCK + outline)
