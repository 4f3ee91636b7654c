"""Writes labelled copies of files."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from tfpointseg.datasets.schema import UNLABELLED
from tfpointseg.inference.codes import count_codes
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.failures import Failures
from tfpointseg.inference.input_checks import scenes_to_read, sound_scans
from tfpointseg.inference.labelling import Prediction, label_scenes
from tfpointseg.inference.options import InputOptions, OutputOptions
from tfpointseg.inference.outputs import Copy, Plan
from tfpointseg.inference.scan import Scan
from tfpointseg.inference.scene import Scene, group_scans
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import Labels, PointFile, ReadOptions
from tfpointseg.receipts import EditedError
from tfpointseg.review.confidence import Recorder
from tfpointseg.tiling.tiler import CHUNK_POINTS

if TYPE_CHECKING:
    from tfpointseg.inference.reviewing import JobReview, Watcher

EDITED = "has changed since it was labelled, and is kept. --overwrite replaces it."


@dataclass
class PredictionSummary:
    """Point counts are over the files written in this run.

    Attributes:
        skipped: Outputs that an earlier run finished.
        edited: Outputs that were kept because someone has changed them.
        codes: Points by the code written.
        kept: Points that kept their code, being withheld, noise or overlap, or by the options.
        replaced: By their old code, points that had a code outside the model's classes and lost it.
        changed: Points that moved from one of the model's classes to another.
        unlabelled: Points without a usable position, which got the unlabelled code.
        without_height: Points whose height was needed, but which have no ground in reach or no position.
    """

    written: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    edited: list[str] = field(default_factory=list)
    failures: Failures = field(default_factory=Failures)
    codes: Counter[int] = field(default_factory=Counter)
    replaced: Counter[int] = field(default_factory=Counter)
    kept: int = 0
    changed: int = 0
    unlabelled: int = 0
    without_height: int = 0

    def add(self, other: "PredictionSummary") -> None:
        for name, value in vars(other).items():
            vars(self)[name] += value


def predict_files(
    labeller: WindowLabeller,
    paths: Sequence[Path],
    output: Path,
    *,
    reading: ReadOptions | None = None,
    inputs: InputOptions = InputOptions(),
    options: OutputOptions = OutputOptions(),
    overwrite: bool = False,
    report: Path | None = None,
) -> PredictionSummary:
    """Labels files and folders into `output`, skipping what an earlier run has finished.

    A faulty file is listed in the summary's `failures` and stops no other.
    """
    plan, failures = Plan(labeller, paths, output, reading, inputs, options, overwrite), Failures()
    review = start_review(report, plan, output)
    scans = [] if plan.is_finished() else sound_scans(plan.scans, failures)
    scenes = group_scans(scans, labeller, inputs.scenes, options.ground_reach)
    copies = {}
    for scan, copy in plan.due_copies(scenes).items():
        with failures.of(scan.path):
            check_copy(scan, plan.coding)
            copies[scan] = copy
    failures.report(plan.refused)
    summary = PredictionSummary(skipped=plan.skipped, edited=list(map(str, plan.edited)), failures=failures)
    scenes = scenes_to_read(scenes, copies, failures)
    write_copies(labeller, scenes, copies, options, overwrite, summary, review=review)
    if review:
        review.write(summary)
    return summary


def start_review(report: Path | None, plan: Plan, output: Path) -> "JobReview | None":
    if report is None:
        return None
    from tfpointseg.inference.reviewing import JobReview  # It is slow to import.

    return JobReview(report, plan, output)


def write_copies(
    labeller: WindowLabeller,
    scenes: Sequence[Scene],
    copies: Mapping[Scan, Copy],
    options: OutputOptions,
    overwrite: bool,
    summary: PredictionSummary,
    show_progress: bool = True,
    review: "JobReview | None" = None,
) -> None:
    coding = Coding(labeller.spec, options)
    watched = {scan for scan in copies if review and review.can_watch(scan)}

    def keep(scan: Scan) -> tuple[str, ...]:
        return ("records", "xyz") if scan in watched else ("records",)

    with label_scenes(labeller, scenes, copies, show_progress, coding, keep) as labelled:
        for scan, predictions in labelled:
            with summary.failures.of(scan.path):
                watcher = review.watch(scan) if review and scan in watched else None
                summary.add(write_copy(copies[scan], predictions, coding, overwrite, watcher))


def check_copy(scan: Scan, coding: Coding) -> None:
    """Refuses a scan whose copy cannot hold what is to be written."""
    scan.file.check_codes([*coding.names, scan.spec.unlabelled_code])
    if coding.options.height:
        scan.file.check_height()


def write_copy(
    copy: Copy, predictions: Iterator[Prediction], coding: Coding, overwrite: bool, watcher: "Watcher | None"
) -> PredictionSummary:
    """Writes one output with its receipt, unless what it is made from has changed meanwhile."""
    scan, summary = copy.scan, PredictionSummary(written=[copy.receipt.target])
    labels, options = final_labels(predictions, scan.file, coding, summary, watcher), coding.options
    labels = (recorder := Recorder()).passing_on(labels)
    columns = scan.file.unnamed_columns(options.confidence, options.height)
    try:
        with (
            copy.receipt.writing(copy.fingerprints, columns, overwrite) as draft,
            scan.unchanged(copy.neighbours),
        ):
            scan.file.write_labelled(draft, labels, CHUNK_POINTS, options.confidence, options.height)
            recorder.save(copy.receipt, copy.fingerprints[0])
    except EditedError:
        return PredictionSummary(edited=[str(copy.receipt.target)])
    if watcher:
        watcher.finish()
    return summary


def final_labels(
    predictions: Iterator[Prediction],
    file: PointFile,
    coding: Coding,
    summary: PredictionSummary,
    watcher: "Watcher | None" = None,
) -> Iterator[Labels]:
    """Turns predictions into codes, leaves kept points as they were, and counts what happened."""
    known = {*coding.spec.class_codes, *coding.names}
    for prediction in predictions:
        classes, heights = prediction.classes, prediction.heights
        old, hidden = coding.old_codes(prediction.old_codes, len(classes)), prediction.hidden.astype(bool)
        codes, barred = coding.new_codes(classes, heights)
        kept = hidden | barred | coding.locked(old, file)
        codes, confidence = np.where(kept, old, codes), np.where(kept, np.float32(0), prediction.confidence)
        if heights is not None:
            ground = coding.ends_as_ground(classes, kept, coding.was_ground(old)) & ~hidden
            heights = np.where(ground & np.isfinite(heights), np.float32(0), heights)
            summary.without_height += int(np.count_nonzero(np.isnan(heights)))
        summary.kept += int(np.count_nonzero(kept))
        summary.unlabelled += int(np.count_nonzero((classes == UNLABELLED) & ~kept))
        for code, count in count_codes(old.compress(old != codes)).items():
            if code in known:
                summary.changed += count
            elif code != coding.spec.unlabelled_code:
                summary.replaced[code] += count
        summary.codes += count_codes(codes)
        if watcher:
            watcher.add(prediction, codes, confidence)
        records = prediction.records
        yield Labels(codes.astype(np.int64), confidence, heights, records.read() if records else None)
