from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np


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
    """

    extent: float
    margin: float

    def route(self, xyz: np.ndarray) -> Iterator[tuple[Tile, np.ndarray]]:
        """Yields each tile with the rows of the finite points in its core or margin."""
        if not len(xyz):
            return
        (west, east), (south, north) = (self._reach(xyz[:, axis]) for axis in (0, 1))
        first_x, first_y = int(west.min()), int(south.min())
        height = int(north.max()) - first_y + 1
        keys = (west - first_x) * height + (south - first_y)

        # A point near an edge lies in two tiles, and near a corner in four.
        in_two_columns, in_two_rows = west != east, south != north
        across, up = np.flatnonzero(in_two_columns), np.flatnonzero(in_two_rows)
        diagonal = across[in_two_rows[across]]
        rows = np.concatenate([np.arange(len(xyz)), across, up, diagonal])
        keys = np.concatenate([keys, keys[across] + height, keys[up] + 1, keys[diagonal] + height + 1])

        keys = keys.astype(np.min_scalar_type(keys.max()))  # NumPy sorts narrow integers by radix.
        order = np.argsort(keys, kind="stable")
        keys = keys[order]
        starts = np.flatnonzero(keys[1:] != keys[:-1]) + 1
        for key, members in zip(keys[np.r_[0, starts]].tolist(), np.split(rows[order], starts), strict=True):
            yield Tile(first_x + key // height, first_y + key % height), members

    def in_core(self, tile: Tile, xyz: np.ndarray) -> np.ndarray:
        """Which points belong to `tile` itself. Every finite point is in exactly one core."""
        return (self._index(xyz[:, 0]) == tile.x) & (self._index(xyz[:, 1]) == tile.y)

    def corner(self, tile: Tile) -> tuple[float, float]:
        return tile.x * self.extent, tile.y * self.extent

    def span(self, bounds: np.ndarray, *, margin: bool) -> np.ndarray:
        """The first and last tile, as `[[x, y], [x, y]]`, that a `[2, 3]` box touches."""
        reach = self.margin if margin else 0.0
        return np.floor((bounds[:, :2] + [[-reach], [reach]]) / self.extent)

    def _reach(self, coordinates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        own = self._index(coordinates)
        first = self._index(coordinates - self.margin)
        # With a margin of half the extent, rounding could reach three tiles and skip the point's own.
        last = np.where(first == own, self._index(coordinates + self.margin), own)
        return first, last

    def _index(self, coordinates: np.ndarray) -> np.ndarray:
        return np.floor(coordinates / self.extent).astype(np.int64)
