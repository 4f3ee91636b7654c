"""Which scans are tiled together, and in what order they are read."""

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
    """

    def __init__(self, scans: Sequence[Scan], grid: TileGrid, boxes: np.ndarray | None = None) -> None:
        if boxes is None:
            boxes = np.array([horizontal_box(scan.file) for scan in scans])
        corners = np.nan_to_num(boxes[:, 0])
        across, along = np.argsort(np.ptp(corners, axis=0))
        order = np.lexsort((corners[:, across], corners[:, along]))
        self.scans = [scans[number] for number in order]
        self.grid = grid
        self._boxes = boxes[order]
        self._reaches = np.array([grid.span(box, margin=True) for box in self._boxes])
        self._numbers = {scan: number for number, scan in enumerate(self.scans)}

    def neighbours(self, scan: Scan) -> list[Scan]:
        """The other scans whose points can change this one's labels."""
        own = self._numbers[scan]
        reaching = self._reaching(*self.grid.span(self._boxes[own], margin=False))
        return [self.scans[number] for number in reaching if number != own]

    def box(self, scan: Scan) -> np.ndarray:
        return self._boxes[self._numbers[scan]]

    def last_to_reach(self, tile: Tile) -> int:
        """The place in the sweep of the last scan that can add points to a tile."""
        return int(self._reaching(tile[:2], tile[:2]).max(initial=0))

    def part(self, scans: Collection[Scan]) -> Self:
        """The scene of just some of its scans."""
        numbers = sorted(self._numbers[scan] for scan in scans)
        return type(self)([self.scans[number] for number in numbers], self.grid, self._boxes[numbers])

    def _reaching(self, first: Sequence[float], last: Sequence[float]) -> np.ndarray:
        return np.flatnonzero(np.all((self._reaches[:, 0] <= last) & (self._reaches[:, 1] >= first), axis=1))


def group_scans(scans: Sequence[Scan], labeller: WindowLabeller, mode: SceneMode | None) -> list[Scene]:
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
        )
        for files in group_into_scenes(list(scan_of), mode)
    ]
