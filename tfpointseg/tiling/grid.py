import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tfpointseg.tiling.columns import column_centres, lowest_in_columns


class Tile(NamedTuple):
    x: int
    y: int
    scene: int = 0  # Tells apart the scenes of a file that holds many.


@dataclass(frozen=True)
class TileGrid:
    """Square tiles anchored to the world's origin, so that no file boundary moves them.

    Args:
        extent: Side of a tile's core, in metres.
        margin: Width of the border that a tile borrows from its neighbours; at most half the extent.
        reach: Width of the border from which a tile gets context: the lowest point of each column.
        column: Side of those columns.
    """

    extent: float
    margin: float
    reach: float = 0.0
    column: float = 0.0

    def route(self, xyz: np.ndarray) -> Iterator[tuple[Tile, np.ndarray]]:
        """Yields each tile with the rows of the finite points in its core or margin."""
        if not len(xyz):
            return
        if not self.margin:
            yield from _by_tile(self._index(xyz[:, 0]), self._index(xyz[:, 1]), np.arange(len(xyz)))
            return
        (west, east), (south, north) = (self._first_and_last(xyz[:, axis]) for axis in (0, 1))
        # A point near an edge lies in two tiles, and near a corner in four.
        in_two_columns, in_two_rows = west != east, south != north
        across, up = np.flatnonzero(in_two_columns), np.flatnonzero(in_two_rows)
        diagonal = across[in_two_rows[across]]
        yield from _by_tile(
            np.concatenate([west, east[across], west[up], east[diagonal]]),
            np.concatenate([south, south[across], north[up], north[diagonal]]),
            np.concatenate([np.arange(len(xyz)), across, up, diagonal]),
        )

    def route_context(self, xyz: np.ndarray) -> Iterator[tuple[Tile, np.ndarray]]:
        """Yields each tile with the row of the lowest point in each column beyond its margin and in reach."""
        if not len(xyz) or self.reach <= self.margin:
            return
        rows = lowest_in_columns(xyz, self.column)
        # A column is in reach as a whole or not at all, whichever chunk its lowest point comes in.
        centres = column_centres(xyz[rows], self.column)
        steps = np.arange(math.ceil(2 * self.reach / self.extent) + 1)
        tiles, reached, held = [], [], []
        for axis, shape in enumerate([(len(rows), -1, 1), (len(rows), 1, -1)]):
            indices = self._index(centres[:, axis] - self.reach)[:, None] + steps
            first, last = self._first_and_last(xyz[rows, axis])
            tiles.append(indices.reshape(shape))
            reached.append((indices <= self._index(centres[:, axis] + self.reach)[:, None]).reshape(shape))
            held.append(((indices >= first[:, None]) & (indices <= last[:, None])).reshape(shape))
        wanted = reached[0] & reached[1] & ~(held[0] & held[1])
        yield from _by_tile(
            *(np.broadcast_to(it, wanted.shape)[wanted] for it in (*tiles, rows[:, None, None]))
        )

    def in_core(self, tile: Tile, xyz: np.ndarray) -> np.ndarray:
        """Which points belong to `tile` itself. Every finite point is in exactly one core."""
        return (self._index(xyz[:, 0]) == tile.x) & (self._index(xyz[:, 1]) == tile.y)

    def corner(self, tile: Tile) -> tuple[float, float]:
        return tile.x * self.extent, tile.y * self.extent

    def span(self, bounds: np.ndarray, *, margin: bool) -> np.ndarray:
        """The first and last tile, as `[[x, y], [x, y]]`, that a `[2, 3]` box touches, or gives points to."""
        reach = max(self.margin, self.reach + self.column) if margin else 0.0
        return np.floor((bounds[:, :2] + [[-reach], [reach]]) / self.extent)

    def _first_and_last(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = self._index(coordinates)
        first = self._index(coordinates - self.margin)
        # With a margin of half the extent, rounding could reach three tiles and skip the point's own.
        last = np.where(first == own, self._index(coordinates + self.margin), own)
        return first, last

    def _index(self, coordinates: np.ndarray) -> np.ndarray:
        return np.floor(coordinates / self.extent).astype(np.int64)


def _by_tile(x: np.ndarray, y: np.ndarray, rows: np.ndarray) -> Iterator[tuple[Tile, np.ndarray]]:
    if not len(rows):
        return
    first_x, first_y = int(x.min()), int(y.min())
    height = int(y.max()) - first_y + 1
    keys = (x - first_x) * height + (y - first_y)
    keys = keys.astype(np.min_scalar_type(keys.max()))  # NumPy sorts narrow integers by radix.
    order = np.argsort(keys, kind="stable")
    keys = keys[order]
    starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
    for key, members in zip(keys[np.r_[0, starts]].tolist(), np.split(rows[order], starts), strict=True):
        yield Tile(first_x + key // height, first_y + key % height), members
