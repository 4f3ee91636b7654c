"""Which files are parts of one survey, and so lend each other context."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from tfpointseg.datasets.layouts import is_whole_scene
from tfpointseg.datasets.schema import SceneMode
from tfpointseg.errors import FileError
from tfpointseg.io import PointFile
from tfpointseg.progress import progress_bar

if TYPE_CHECKING:
    import pyproj

# Buffered tiles share a strip; repeat flights and rooms at one origin share most of their area.
_LARGEST_SHARED_FRACTION = 0.25
_SIMILAR_AREA_RATIO = 4


def group_into_scenes(files: Sequence[PointFile], mode: SceneMode = "auto") -> list[list[PointFile]]:
    """Groups files, in the order of their paths. Files in different CRSs are never together.

    `survey` joins all files of a CRS and `separate` none. `auto` joins those whose footprints barely overlap;
    files that do overlap others, as repeat flights do, get a second chance with the rest of their folder.
    An empty or unreadable file stays alone, to fail when it is read. `auto` reads `overlapping_files`.
    """
    files = sorted(files, key=lambda file: file.path)
    surveys = _surveys(files, mode)
    groups = surveys if mode == "survey" else [it for survey in surveys for it in _split_overlapping(survey)]
    placed = {file for survey in surveys for file in survey}
    groups += [[file] for file in files if file not in placed]
    return sorted((group for group in groups if group), key=lambda group: group[0].path)


def overlapping_files(files: Sequence[PointFile], mode: SceneMode = "auto") -> list[PointFile]:
    """The files whose `footprint` decides their scene: their bounds overlap, perhaps only through strays."""
    return [file for survey in _surveys(files, mode) for file in _clashing(survey)] if mode == "auto" else []


def _surveys(files: Sequence[PointFile], mode: SceneMode) -> list[list[PointFile]]:
    if mode == "separate":
        return []
    return group_by_crs(
        [it for it in files if (mode == "survey" or not is_whole_scene(it)) and _has_bounds(it)]
    )


def _has_bounds(file: PointFile) -> bool:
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


def horizontal_box(file: PointFile, in_doubt: bool = False) -> np.ndarray:
    """`[2, 2]`: the file's bounds or, if it is in doubt, its footprint. NaN if it has no position."""
    if in_doubt and file.footprint is not None:
        return file.footprint
    return np.full((2, 2), np.nan) if file.info.bounds is None else file.info.bounds[:, :2]


def _clashing(files: list[PointFile]) -> list[PointFile]:
    clashes = _Boxes([horizontal_box(file) for file in files]).clashes()
    return [file for file, count in zip(files, clashes, strict=True) if count]


def _split_overlapping(files: list[PointFile]) -> list[list[PointFile]]:
    boxes = {file: horizontal_box(file) for file in files}
    if not (in_doubt := _clashing(files)):
        return [files]
    with progress_bar("Placing overlapping files", len(in_doubt)) as update:
        for file in in_doubt:
            boxes[file] = horizontal_box(file, in_doubt=True)
            update(advance=1)

    together, overlapping = _set_overlapping_aside(files, boxes)
    groups = [together]
    folders = defaultdict(list)
    for file in overlapping:
        folders[file.path.parent].append(file)
    for folder in folders.values():
        together, alone = _set_overlapping_aside(folder, boxes)
        groups += [together, *([file] for file in alone)]
    return groups


class _Boxes:
    """Horizontal boxes, each given as its lowest and highest corner."""

    def __init__(self, boxes: Sequence[np.ndarray]) -> None:
        self.low, self.high = np.transpose(boxes, (1, 2, 0)).copy()
        self.areas = (self.high - self.low).prod(axis=0)

    def clashes(self) -> np.ndarray:
        """How many others each box overlaps."""
        return np.array([len(self.overlapping(index)) for index in range(len(self.areas))])

    def overlapping(self, index: int) -> np.ndarray:
        """The other boxes that share more than a strip with this one."""
        low, high = np.maximum(self.low, self.low[:, [index]]), np.minimum(self.high, self.high[:, [index]])
        shared = (high - low).clip(min=0).prod(axis=0)
        shared[index] = 0
        return np.flatnonzero(shared > _LARGEST_SHARED_FRACTION * np.minimum(self.areas, self.areas[index]))


def _set_overlapping_aside(
    files: list[PointFile], boxes: dict[PointFile, np.ndarray]
) -> tuple[list[PointFile], list[PointFile]]:
    """Of two files that overlap, the one that overlaps more others goes.

    So one coarse scan of the whole site does not break up the survey. On a tie both go, unless
    one is a mere fragment of the other.
    """
    footprints = _Boxes([boxes[file] for file in files])
    clashes = footprints.clashes()
    together: list[PointFile] = []
    aside: list[PointFile] = []
    for index, file in enumerate(files):
        others = footprints.overlapping(index) if clashes[index] else np.empty(0, int)
        dwarfs = footprints.areas[index] > _SIMILAR_AREA_RATIO * footprints.areas[others]
        goes = (clashes[index] > clashes[others]) | ((clashes[index] == clashes[others]) & ~dwarfs)
        (aside if goes.any() else together).append(file)
    return together, aside
