"""Ends a job with a report on all of its copies, whichever run wrote them."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfpointseg.datasets.class_names import water_codes
from tfpointseg.errors import FileError
from tfpointseg.inference.codes import among
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.labelling import Prediction
from tfpointseg.inference.outputs import Plan
from tfpointseg.inference.scan import Hidden, Scan
from tfpointseg.io.point_file import NOISE_CODES, Chunk
from tfpointseg.paths import absolute, listing_once
from tfpointseg.review.confidence import levels_of
from tfpointseg.review.file_review import FileReview, ReviewTask
from tfpointseg.review.grid import review_threads
from tfpointseg.review.patches import Patches
from tfpointseg.review.report import Report, run_tasks
from tfpointseg.review.settings import Settings

if TYPE_CHECKING:
    from tfpointseg.inference.prediction import PredictionSummary


class Watcher:
    """Takes a LAZ copy's points as it is written, so that its review need not decompress it."""

    def __init__(self, patches: Patches, start_review: Callable[[Patches], None]) -> None:
        self._patches, self._start_review = patches, start_review
        # Beside the writer, which is the last to finish.
        self._thread = ThreadPoolExecutor(1)
        self._adding: deque[Future[None]] = deque()

    def add(self, prediction: Prediction, codes: np.ndarray, confidence: np.ndarray) -> None:
        _wait(self._adding, 1)
        self._adding.append(self._thread.submit(self._add, prediction, codes, confidence))

    def finish(self) -> None:
        """The copy is in place. It is reviewed while the job goes on."""
        self._thread.shutdown()
        _wait(self._adding, 0)
        self._start_review(self._patches)

    def _add(self, prediction: Prediction, codes: np.ndarray, confidence: np.ndarray) -> None:
        xyz, withheld = prediction.xyz, prediction.hidden == Hidden.WITHHELD
        assert xyz is not None
        chunk = Chunk(xyz, xyz[:, :0], codes, withheld, noise=among(codes, NOISE_CODES))
        self._patches.add(chunk, levels_of(confidence))


def _wait(started: deque[Future[None]], left: int) -> None:
    while len(started) > left:
        started.popleft().result()


class JobReview:
    """Make one before the labelling, since it checks that the report can be written."""

    def __init__(self, path: Path, plan: Plan, output: Path) -> None:
        if any(receipt.target.suffix == ".label" for receipt in plan.receipts.values()):
            raise FileError(path, "cannot be made of .label files, which hold no points. Leave out --report.")
        self._report, self._plan, self._output = Report(path), plan, absolute(output)
        self._settings = review_settings(plan.coding, plan.scans[0].without)
        self._started: deque[Future[None]] = deque()
        self._pool = ThreadPoolExecutor(review_threads())

    @staticmethod
    def can_watch(scan: Scan) -> bool:
        return scan.path.suffix.lower() == ".laz" and scan.file.writes_classification

    def watch(self, scan: Scan) -> Watcher:
        return Watcher(Patches(self._settings, scan.spacing), partial(self._start, self._task(scan)))

    def _start(self, task: ReviewTask, patches: Patches) -> None:
        def review() -> None:
            with suppress(FileError):  # `write` tries again, and reports it.
                task.run(patches)

        _wait(self._started, review_threads() - 1)
        self._started.append(self._pool.submit(review))

    def _task(self, scan: Scan) -> ReviewTask:
        target = absolute(self._plan.receipts[scan].target)
        return ReviewTask(self._output, target, scan.file.options, self._settings)

    def tasks(self, summary: "PredictionSummary") -> list[ReviewTask]:
        """One for each copy that is written, was finished before, or has been edited."""
        present = {*map(str, [*summary.written, *summary.skipped]), *summary.edited}
        return [self._task(scan) for scan, it in self._plan.receipts.items() if str(it.target) in present]

    def due(self, summary: "PredictionSummary") -> list[ReviewTask]:
        with listing_once():
            return [task for task in self.tasks(summary) if not task.kept()]

    def write(self, summary: "PredictionSummary") -> None:
        """A copy that cannot be read joins the summary's failures."""
        _wait(self._started, 0)
        tasks, edited = self.tasks(summary), set(map(absolute, summary.edited))

        def reviews() -> Iterator[tuple[str, FileReview]]:
            for name, outcome in run_tasks(tasks):
                if isinstance(outcome, FileError):
                    summary.failures.report([outcome])
                else:
                    yield name, outcome

        title, names = f"Review of {self._output.name}", {it.name for it in tasks if it.target in edited}
        self._report.write(reviews(), len(tasks), self._settings, title, summary.failures, names)


def review_settings(coding: Coding, without: frozenset[str] = frozenset()) -> Settings:
    spec, ground, recoded = coding.spec, coding.ground_codes, dict(coding.options.recode)
    classes: dict[str, tuple[int, ...]] = {}
    for code, name in (dict.fromkeys(ground, "ground") | coding.legend).items():
        if not (code in NOISE_CODES and "noise" in name):  # It is never drawn.
            classes[name] = (*classes.get(name, ()), code)
    # Water that shares a code with another class can no longer be told from it.
    dry = {recoded.get(code, code) for code in spec.output_codes.tolist() if code not in water_codes(spec)}
    water = {recoded.get(code, code) for code in water_codes(spec)} - dry
    lacking = tuple(name for name in spec.features if name in without and name not in spec.optional_features)
    return Settings(classes, ground and (*ground, *sorted(water)), spec.voxel_size, spec.spacing, lacking)
