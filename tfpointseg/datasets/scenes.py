"""Which files form a scene, and so give each other context."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from tfpointseg.datasets.layouts import is_whole_scene
from tfpointseg.datasets.schema import SceneMode
from tfpointseg.errors import FileError
from tfpointseg.io import PointFile
from tfpointseg.progress import progress_bar

if TYPE_CHECKING:
    import pyproj

# Of the smaller box. Repeat flights and rooms at one origin share more, and so may tiles with a buffer.
_LARGEST_SHARED_FRACTION = 0.25
# Of the larger box. A file that repeats more of another is a version of it, and no neighbour.
_LARGEST_BUFFER_FRACTION = 0.9
_SIMILAR_AREA_RATIO = 4
# No tile overlaps more others. It spares comparing every pair of rooms at one origin.
_MOST_NEIGHBOURS = 24

# For each file, those with which it shares a buffer.
_Buffers = dict[PointFile, set[PointFile]]


def group_into_scenes(files: Sequence[PointFile], mode: SceneMode = "auto") -> list[list[PointFile]]:
    """Groups files, in the order of their paths. Files in different CRSs are never together.

    `survey` joins all files of a CRS and `separate` none. `auto` joins those that overlap barely, or only by
    a buffer; the others, such as repeat flights, get a second chance with the rest of their folder.
    An empty or unreadable file stays alone, to fail when it is read. `auto` reads some of `clashing_files`.
    """
    joinable = _joinable(files, mode)
    scenes = joinable if mode == "survey" else [scene for it in joinable for scene in _split_overlapping(it)]
    placed = {file for scene in scenes for file in scene}
    scenes += [[file] for file in files if file not in placed]
    return sorted(filter(None, scenes), key=lambda scene: scene[0].path)


def clashing_files(files: Sequence[PointFile], mode: SceneMode = "auto") -> list[PointFile]:
    """The files whose `footprint` may be needed, judged by their headers alone."""
    return [file for it in _joinable(files, mode) for file in _Boxes(it).clashing()] if mode == "auto" else []


def overlapping_files(files: Sequence[PointFile], mode: SceneMode = "auto") -> list[PointFile]:
    """The files whose `footprint` decides their scene: their bounds overlap, perhaps only through strays."""
    joinable = _joinable(files, mode) if mode == "auto" else []
    return [file for it in joinable for file in _with_regular_buffers(it).clashing()]


def _joinable(files: Sequence[PointFile], mode: SceneMode) -> list[list[PointFile]]:
    if mode == "separate":
        return []
    placeable = [it for it in files if (mode == "survey" or not is_whole_scene(it)) and _has_bounds(it)]
    return group_by_crs(sorted(placeable, key=lambda file: file.path))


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


def horizontal_box(file: PointFile, overlapping: bool = False) -> np.ndarray:
    """`[2, 2]`: the file's bounds, without strays if it is among `overlapping_files`. NaN if it has none."""
    if overlapping and file.footprint is not None:
        return file.footprint.box
    return np.full((2, 2), np.nan) if file.info.bounds is None else file.info.bounds[:, :2]


class _Boxes:
    """The horizontal boxes of files. Two clash if they share more than a strip, and it is no buffer."""

    def __init__(
        self,
        files: list[PointFile],
        overlapping: frozenset[PointFile] = frozenset(),
        buffers: _Buffers | None = None,
    ) -> None:
        self.files = files
        self.buffers: _Buffers = buffers or defaultdict(set)
        self._numbers = {file: number for number, file in enumerate(files)}
        boxes = [horizontal_box(file, file in overlapping) for file in files]
        self._low, self._high = np.transpose(boxes, (1, 2, 0)).copy()
        self.areas = (self._high - self._low).prod(axis=0)
        self.counts = np.array([len(self.clashes(number)) for number in range(len(files))])

    def clashing(self) -> list[PointFile]:
        return [file for file, count in zip(self.files, self.counts, strict=True) if count]

    def clashes(self, number: int) -> np.ndarray:
        """The numbers of the other files that clash with this one."""
        shared = self._shared_sides(number).prod(axis=0)
        neighbours = self.buffers.get(self.files[number], ())
        shared[[number, *(self._numbers[it] for it in neighbours if it in self._numbers)]] = 0
        return np.flatnonzero(shared > _LARGEST_SHARED_FRACTION * np.minimum(self.areas, self.areas[number]))

    def strips(self, largest_fraction: float) -> Iterator[tuple[PointFile, PointFile, float]]:
        """The clashes that could be buffers: two files, and the width of what they share."""
        for number in np.flatnonzero((self.counts > 0) & (self.counts <= _MOST_NEIGHBOURS)).tolist():
            others = self.clashes(number)
            others = others[(others > number) | (self.counts[others] > _MOST_NEIGHBOURS)]
            sides = self._shared_sides(number)[:, others]
            partial = sides.prod(axis=0) <= largest_fraction * self.areas[others].clip(min=self.areas[number])
            for other, width in zip(others[partial], sides.min(axis=0)[partial].tolist(), strict=True):
                yield self.files[number], self.files[other], width

    def _shared_sides(self, number: int) -> np.ndarray:
        low, high = self._low[:, [number]], self._high[:, [number]]
        return (np.minimum(self._high, high) - np.maximum(self._low, low)).clip(min=0)


def _share_buffer(one: PointFile, other: PointFile) -> bool:
    return bool(one.footprint and other.footprint and one.footprint.repeats(other.footprint))


def _with_regular_buffers(files: list[PointFile]) -> _Boxes:
    """The tiles of a delivery overlap by one width, so its first and last pair answer for all the others."""
    boxes, alike = _Boxes(files), defaultdict(list)
    for one, other, width in boxes.strips(largest_fraction=0.5):
        alike[one.path.parent, other.path.parent, np.rint(width)].append((one, other))
    buffers = defaultdict(set)
    for pairs in alike.values():
        if len(pairs) > 2 and _share_buffer(*pairs[0]) and _share_buffer(*pairs[-1]):
            for one, other in pairs:
                buffers[one].add(other)
                buffers[other].add(one)
    return _Boxes(files, buffers=buffers) if buffers else boxes


def _split_overlapping(files: list[PointFile]) -> list[list[PointFile]]:
    by_header = _with_regular_buffers(files)
    buffers = by_header.buffers
    if not (overlapping := frozenset(by_header.clashing())):
        return [files]
    with progress_bar("Placing overlapping files", len(overlapping)) as update:
        for file in overlapping:
            horizontal_box(file, overlapping=True)
            update(advance=1)
    for one, other, _ in list(_Boxes(files, overlapping, buffers).strips(_LARGEST_BUFFER_FRACTION)):
        if {one, other} <= overlapping and _share_buffer(one, other):
            buffers[one].add(other)
            buffers[other].add(one)

    together, aside = _set_clashing_aside(_Boxes(files, overlapping, buffers))
    scenes = [together]
    folders = defaultdict(list)
    for file in aside:
        folders[file.path.parent].append(file)
    for folder in folders.values():
        together, alone = _set_clashing_aside(_Boxes(folder, overlapping, buffers))
        scenes += [together, *([file] for file in alone)]
    return scenes


def _set_clashing_aside(boxes: _Boxes) -> tuple[list[PointFile], list[PointFile]]:
    """Of two files that clash, the one that clashes with more others goes.

    So one coarse scan of the whole area does not break up the scene. On a tie both go, unless
    one is a mere fragment of the other.
    """
    counts = boxes.counts
    together: list[PointFile] = []
    aside: list[PointFile] = []
    for number, file in enumerate(boxes.files):
        others = boxes.clashes(number) if counts[number] else np.empty(0, int)
        dwarfs = boxes.areas[number] > _SIMILAR_AREA_RATIO * boxes.areas[others]
        goes = (counts[number] > counts[others]) | ((counts[number] == counts[others]) & ~dwarfs)
        (aside if goes.any() else together).append(file)
    return together, aside
