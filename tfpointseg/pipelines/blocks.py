"""Divides a scene's files among tasks.

A task also decodes the files around its own, and labels the whole of each window that straddles its edge.
So its files form a compact block, as small as that extra work allows.
"""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from tfpointseg.inference.outputs import Copy
from tfpointseg.inference.scan import Scan
from tfpointseg.inference.scene import Scene

# The most that a block may cost for each point that it labels, against the whole scene as one task.
_MOST_WORK = 1.35
# The share of decoding and tiling in the work on a point. The rest is the network's.
_READING = 0.2


def split_into_blocks(scene: Scene, copies: Mapping[Scan, Copy], most_files: int | None) -> list[list[Copy]]:
    """The scene's due copies, each in one block."""
    due = [copies[scan] for scan in scene.scans if scan in copies]
    return list(_split(scene, due, _MOST_WORK * _work_per_point(scene, due), most_files)) if due else []


def scans_read(block: Sequence[Copy]) -> set[Scan]:
    return {scan for copy in block for scan in (copy.scan, *copy.neighbours)}


def _split(scene: Scene, block: list[Copy], limit: float, most_files: int | None) -> Iterator[list[Copy]]:
    halves = _halves(scene, block) if len(block) > 1 else []
    too_many = len(block) > (most_files or len(block))
    if halves and (too_many or all(_work_per_point(scene, half) <= limit for half in halves)):
        for half in halves:
            yield from _split(scene, half, limit, most_files)
    else:
        yield block


def _halves(scene: Scene, block: list[Copy]) -> list[list[Copy]]:
    """Cuts across the longer side, at the widest gap near the middle, so between two rows of a grid."""
    centres = np.nan_to_num([scene.box(copy.scan).mean(axis=0) for copy in block])
    places = centres[:, np.ptp(centres, axis=0).argmax()]
    order = np.argsort(places, kind="stable")
    before = np.arange(1, len(block))
    cut = 1 + int((np.diff(places[order]) * np.minimum(before, before[::-1])).argmax())
    cut = cut if np.ptp(places) else len(block) // 2
    return [[block[number] for number in part] for part in np.split(order, [cut])]


def _work_per_point(scene: Scene, block: Sequence[Copy]) -> float:
    """An estimate, which is 1 for a block without neighbours."""
    own = {copy.scan for copy in block}
    points = max(sum(scan.file.info.points for scan in own), 1)
    if not (others := list(scans_read(block) - own)):
        return 1
    corners = np.concatenate([scene.box(scan) for scan in own])
    first, last = scene.tiles_to_label(np.array([corners.min(axis=0), corners.max(axis=0)]))
    low, high = np.transpose([scene.box(scan) for scan in others], (1, 0, 2))
    inside = np.minimum(high, (last + 1) * scene.grid.extent) - np.maximum(low, first * scene.grid.extent)
    labelled = (inside / np.maximum(high - low, 1e-3)).clip(0, 1).prod(axis=1)
    shares = _READING + (1 - _READING) * labelled
    return 1 + float(shares @ [scan.file.info.points for scan in others]) / points
