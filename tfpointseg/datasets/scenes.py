"""Which files are parts of one survey, and so lend each other context."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tfpointseg.datasets.layouts import npm3d
from tfpointseg.datasets.layouts.base import SceneFile
from tfpointseg.datasets.schema import SceneMode
from tfpointseg.errors import FileError
from tfpointseg.io import PointFile

if TYPE_CHECKING:
    import pyproj

# Buffered tiles share a strip; repeat flights and rooms at one origin share most of their area.
_LARGEST_SHARED_FRACTION = 0.25
_SIMILAR_AREA_RATIO = 4


def group_into_scenes(files: Sequence[PointFile], mode: SceneMode = "auto") -> list[list[PointFile]]:
    """Groups files, in the order of their paths. Files in different CRSs are never together.

    `survey` joins all files of a CRS and `separate` none. `auto` joins those whose footprints barely overlap;
    files that do overlap others, as repeat flights do, get a second chance with the rest of their folder.
    An empty or unreadable file stays alone, to fail when it is read.
    """
    files = sorted(files, key=lambda file: file.path)
    groups: list[list[PointFile]] = []
    placed = []
    for file in files:
        if mode == "separate" or (mode == "auto" and _is_whole_scene(file)) or not _has_footprint(file):
            groups.append([file])
        else:
            placed.append(file)
    for survey in group_by_crs(placed):
        groups += [survey] if mode == "survey" else _split_overlapping(survey)
    return sorted((group for group in groups if group), key=lambda group: group[0].path)


def _is_whole_scene(file: PointFile) -> bool:
    return isinstance(file, SceneFile) or file.path.name in npm3d.SCAN_NAMES


def _has_footprint(file: PointFile) -> bool:
    try:
        return file.info.bounds is not None
    except FileError:
        return False


def group_by_crs(files: Sequence[PointFile]) -> list[list[PointFile]]:
    """Groups readable files whose horizontal CRSs are equivalent, or all absent."""
    distinct: list[pyproj.CRS] = []
    group_of_text: dict[str | None, int] = {None: -1}
    groups = defaultdict(list)
    for file in files:
        crs = file.info.crs
        text = None if crs is None else crs.srs
        if crs is not None and text not in group_of_text:
            same = (index for index, seen in enumerate(distinct) if crs.equals(seen, ignore_axis_order=True))
            group_of_text[text] = next(same, len(distinct))
            if group_of_text[text] == len(distinct):
                distinct.append(crs)
        groups[group_of_text[text]].append(file)
    return list(groups.values())


def _split_overlapping(files: list[PointFile]) -> list[list[PointFile]]:
    together, overlapping = _set_overlapping_aside(files)
    groups = [together]
    folders = defaultdict(list)
    for file in overlapping:
        folders[file.path.parent].append(file)
    for folder in folders.values():
        together, alone = _set_overlapping_aside(folder)
        groups += [together, *([file] for file in alone)]
    return groups


class Footprints:
    """The horizontal bounding boxes of files that have one."""

    def __init__(self, files: Sequence[PointFile]) -> None:
        boxes = np.array([file.info.bounds for file in files], np.float64)
        self.low, self.high = boxes[:, 0, :2].T.copy(), boxes[:, 1, :2].T.copy()
        self.areas = (self.high - self.low).prod(axis=0)

    def overlapping(self, index: int) -> np.ndarray:
        """The other files that share more than a strip with this one."""
        low, high = np.maximum(self.low, self.low[:, [index]]), np.minimum(self.high, self.high[:, [index]])
        shared = (high - low).clip(min=0).prod(axis=0)
        shared[index] = 0
        return np.flatnonzero(shared > _LARGEST_SHARED_FRACTION * np.minimum(self.areas, self.areas[index]))


def _set_overlapping_aside(files: list[PointFile]) -> tuple[list[PointFile], list[PointFile]]:
    """Of two files that overlap, the one that overlaps more others goes.

    So a tile whose box is blown up by a stray point does not break up the survey. On a tie both go, unless
    one is a mere fragment of the other.
    """
    footprints = Footprints(files)
    clashes = np.array([len(footprints.overlapping(index)) for index in range(len(files))])
    together: list[PointFile] = []
    aside: list[PointFile] = []
    for index, file in enumerate(files):
        others = footprints.overlapping(index) if clashes[index] else np.empty(0, int)
        dwarfs = footprints.areas[index] > _SIMILAR_AREA_RATIO * footprints.areas[others]
        goes = (clashes[index] > clashes[others]) | ((clashes[index] == clashes[others]) & ~dwarfs)
        (aside if goes.any() else together).append(file)
    return together, aside
