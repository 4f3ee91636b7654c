"""Labels many files, each with the context that its neighbours lend."""

import logging
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from tfpointseg.datasets.scenes import group_into_scenes, horizontal_box, overlapping_files
from tfpointseg.datasets.schema import SceneMode
from tfpointseg.errors import FileError
from tfpointseg.inference import input_checks
from tfpointseg.inference.scene import Prediction, Scene
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import Chunk, PointFile
from tfpointseg.io.statistics import Statistics
from tfpointseg.io.units import report_assumed_metres
from tfpointseg.progress import progress_bar
from tfpointseg.tiling import Tile, TileGrid

logger = logging.getLogger(__name__)


class Consumer(Protocol):
    def __call__(self, file: PointFile, predictions: Iterator[Prediction]) -> None: ...


@dataclass(frozen=True)
class InputOptions:
    """How files meet the model.

    Attributes:
        scenes: Replaces the dataset's rule on which files lend each other context.
        without: Features to treat as missing.
        any_spacing: Whether to accept a point spacing far from the training data's.
    """

    scenes: SceneMode | None = None
    without: tuple[str, ...] = ()
    any_spacing: bool = False


class Survey:
    """Checks a set of files, and then labels any of them. A faulty file stops only itself.

    Attributes:
        restrict: Withholds the points of a chunk that are not to be used.
        files: The files that passed the checks.
        failures: Why each of the others did not, and any that failed later.
    """

    def __init__(
        self,
        labeller: WindowLabeller,
        files: Sequence[PointFile],
        options: InputOptions,
        restrict: Callable[[Chunk], Chunk] = lambda chunk: chunk,
    ) -> None:
        self.restrict = restrict
        self.labeller = labeller
        self.options = options
        self.failures: list[FileError] = []
        self._without = input_checks.features_left_out(options.without, labeller.spec)
        self._absent: dict[PointFile, list[str]] = {}
        self.files = [file for file in files if self.attempt(file, self._check)]
        report_assumed_metres(self.files)
        input_checks.report_absent(self._absent.values())

        grid = labeller.window.grid(labeller.spec.voxel_size)
        mode = options.scenes or labeller.spec.scenes
        # Strays must not make a file wait for, or read, the whole survey.
        in_doubt = set(overlapping_files(self.files, mode))
        self._groups = [
            _Group(group, np.array([horizontal_box(file, file in in_doubt) for file in group]), grid)
            for group in group_into_scenes(self.files, mode)
        ]
        self._group_of = {file: group for group in self._groups for file in group.files}

    def attempt(self, file: PointFile, action: Callable[[PointFile], object]) -> bool:
        """Runs `action`, and records the file as failed if it is at fault."""
        try:
            action(file)
        except FileError as error:
            logger.error("error: %s", error)
            self.failures.append(error)
            return False
        return True

    def lenders(self, file: PointFile) -> list[PointFile]:
        """The files whose points can change this file's labels, itself included."""
        return self._group_of[file].lenders(file)

    def label(self, wanted: Collection[PointFile], consume: Consumer) -> None:
        """Calls `consume` with each wanted file and a prediction for each of its chunks."""
        wanted = set(wanted)
        with progress_bar("Labelling", total=sum(file.info.points for file in wanted)) as show:
            for group in self._groups:
                if targets := wanted.intersection(group.files):
                    self._label_group(group, targets, consume, lambda points: show(advance=points))

    def _check(self, file: PointFile) -> None:
        self._absent[file] = input_checks.check_file(file, self.labeller.spec, self._without)

    def _label_group(
        self, group: "_Group", wanted: set[PointFile], consume: Consumer, advance: Callable[[int], None]
    ) -> None:
        """Sweeps across the files, so that the spill holds only the front between read and unread ones."""
        needed = {lender for file in wanted for lender in group.lenders(file)}
        order = [number for number, file in enumerate(group.files) if file in needed]
        unfinished: list[int] = []
        with Scene(self.labeller) as scene:
            for step, number in enumerate(order):
                file = group.files[number]
                if not self.attempt(file, partial(self._read, scene, number, file in wanted)):
                    scene.forget(number)
                elif file in wanted:
                    unfinished.append(number)

                unread = group.reaches[order[step + 1 :]]
                scene.label([tile for tile in scene.waiting if not _touches(unread, tile)], advance)
                waiting = set().union(*scene.waiting.values())
                for done in [number for number in unfinished if number not in waiting]:
                    self.attempt(group.files[done], partial(consume, predictions=scene.take(done)))
                    scene.forget(done)
                    unfinished.remove(done)

    def _read(self, scene: Scene, number: int, wanted: bool, file: PointFile) -> None:
        spec, sample = self.labeller.spec, Statistics()
        for chunk in input_checks.model_chunks(file, spec, self._without.union(self._absent[file])):
            scene.add(number, self.restrict(chunk), wanted)
            if wanted:
                sample.add(chunk)
        input_checks.check_class_column(file, sample.code_counts, spec)
        if not self.options.any_spacing:
            input_checks.check_spacing(sample.spacing, spec, file.path)


class _Group:
    """Files that lend each other context, ordered along the survey's longer side."""

    def __init__(self, files: list[PointFile], bounds: np.ndarray, grid: TileGrid) -> None:
        corners = np.nan_to_num(bounds[:, 0])
        across, along = np.argsort(np.ptp(corners, axis=0))
        order = np.lexsort((corners[:, across], corners[:, along]))
        self.files = [files[number] for number in order]
        self.cores = np.array([grid.span(box, margin=False) for box in bounds[order]])
        self.reaches = np.array([grid.span(box, margin=True) for box in bounds[order]])
        self._numbers = {file: number for number, file in enumerate(self.files)}

    def lenders(self, file: PointFile) -> list[PointFile]:
        number = self._numbers[file]
        lends = _overlaps(self.reaches, *self.cores[number])
        lends[number] = True
        return [self.files[lender] for lender in np.flatnonzero(lends)]


def _overlaps(spans: np.ndarray, first: Sequence[float], last: Sequence[float]) -> np.ndarray:
    return np.all((spans[:, 0] <= last) & (spans[:, 1] >= first), axis=1)


def _touches(spans: np.ndarray, tile: Tile) -> bool:
    return bool(_overlaps(spans, tile[:2], tile[:2]).any())
