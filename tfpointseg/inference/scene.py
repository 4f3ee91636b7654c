"""Which scans are tiled together, and in what order they are read."""

import math
from collections.abc import Collection, Sequence
from typing import Self

import numpy as np

from tfpointseg.datasets.scenes import group_into_scenes, horizontal_box, overlapping_files
from tfpointseg.datasets.schema import SceneMode
from tfpointseg.inference.scan import Scan
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.tiling import Tile, TileGrid


class Scene:
    """Scans that give each other context, in the order of a sweep along the scene's longer side.

    Args:
        scans: One or more.
        grid: The model's.
        boxes: Where each scan lies, as `[2, 2]`; by default, where its header says.
        ground_reach: How far around a scan the ground must be labelled too, for its heights.

    Attributes:
        patch_tiles: The tiles along the side of a patch, a square that is at least `ground_reach` wide.
    """

    def __init__(
        self,
        scans: Sequence[Scan],
        grid: TileGrid,
        boxes: np.ndarray | None = None,
        ground_reach: float = 0.0,
    ) -> None:
        if boxes is None:
            boxes = np.array([horizontal_box(scan.file) for scan in scans])
        corners = np.nan_to_num(boxes[:, 0])
        across, along = np.argsort(np.ptp(corners, axis=0))
        order = np.lexsort((corners[:, across], corners[:, along]))
        self.scans = [scans[number] for number in order]
        self.grid = grid
        self.ground_reach = ground_reach
        self.patch_tiles = math.ceil(ground_reach / grid.extent)
        self._boxes = boxes[order]
        self._needs = np.array([self.tiles_to_label(box) for box in self._boxes])
        self._reaches = np.array([grid.span(box, margin=True) for box in self._boxes])
        self._numbers = {scan: number for number, scan in enumerate(self.scans)}

    def neighbours(self, scan: Scan) -> list[Scan]:
        """The other scans whose points can change this one's labels or heights."""
        own = self._numbers[scan]
        reaching = _meeting(self._reaches, *self._needs[own])
        return [self.scans[number] for number in reaching if number != own]

    def tiles_to_label(self, box: np.ndarray) -> np.ndarray:
        """The first and last tile that a box needs. Heights need the patches around its own too."""
        span, side = self.grid.span(box, margin=False), self.patch_tiles
        return (np.floor(span / side) + np.array([[-1], [2]])) * side - np.array([[0], [1]]) if side else span

    def needing(self, tile: Tile) -> list[Scan]:
        """The scans among whose `tiles_to_label` a tile is."""
        return [self.scans[number] for number in _meeting(self._needs, tile[:2], tile[:2])]

    def box(self, scan: Scan) -> np.ndarray:
        return self._boxes[self._numbers[scan]]

    def covered_part(self, box: np.ndarray) -> np.ndarray:
        """The least box around all of a `[2, 2]` box that the scans' own meet; all of it if they miss it."""
        parts = self._boxes[_meeting(self._boxes, *box)].clip(*box)
        return np.array([parts[:, 0].min(axis=0), parts[:, 1].max(axis=0)]) if len(parts) else box

    def last_to_reach(self, tile: Tile) -> int:
        """The place in the sweep of the last scan that can add points to a tile."""
        return int(_meeting(self._reaches, tile[:2], tile[:2]).max(initial=0))

    def last_neighbour(self, scan: Scan) -> int:
        """The place in the sweep of the last scan that can add points to a tile that `scan` needs."""
        return int(_meeting(self._reaches, *self._needs[self._numbers[scan]]).max(initial=0))

    def part(self, scans: Collection[Scan]) -> Self:
        """The scene of just some of its scans."""
        numbers = sorted(self._numbers[scan] for scan in scans)
        members = [self.scans[number] for number in numbers]
        return type(self)(members, self.grid, self._boxes[numbers], self.ground_reach)


def _meeting(spans: np.ndarray, first: Sequence[float], last: Sequence[float]) -> np.ndarray:
    return np.flatnonzero(np.all((spans[:, 0] <= last) & (spans[:, 1] >= first), axis=1))


def group_scans(
    scans: Sequence[Scan], labeller: WindowLabeller, mode: SceneMode | None, ground_reach: float = 0.0
) -> list[Scene]:
    """Groups scans whose headers are sound, by `mode` or else by the rule of the model's dataset."""
    grid, mode = labeller.window.grid(labeller.spec.voxel_size), mode or labeller.spec.scenes
    scan_of = {scan.file: scan for scan in scans}
    # Strays must not make a file wait for, or read, the whole scene.
    measured = set(overlapping_files(list(scan_of), mode))
    return [
        Scene(
            [scan_of[it] for it in files],
            grid,
            np.array([horizontal_box(it, it in measured) for it in files]),
            ground_reach,
        )
        for files in group_into_scenes(list(scan_of), mode)
    ]
