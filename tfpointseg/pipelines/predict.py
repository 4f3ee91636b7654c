"""Labels many files with Apache Beam. The steps are those of plain `predict`, but only workers open files."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from tfpointseg.atomic import write_whole
from tfpointseg.datasets import DataSpec
from tfpointseg.errors import FileError, blaming
from tfpointseg.inference import input_checks
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.failures import Failures
from tfpointseg.inference.options import InputOptions, OutputOptions
from tfpointseg.inference.outputs import Plan
from tfpointseg.inference.prediction import PredictionSummary, check_copy, start_review
from tfpointseg.inference.scan import Scan
from tfpointseg.inference.scene import group_scans
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.io import PointFile, ReadOptions
from tfpointseg.model_file import MODEL_NAME
from tfpointseg.paths import absolute, remove_folder
from tfpointseg.pipelines import beam_options
from tfpointseg.pipelines.blocks import scans_read, split_into_blocks
from tfpointseg.pipelines.headers import measure_footprints, read_headers
from tfpointseg.pipelines.job import Job, start_job
from tfpointseg.pipelines.label_task import Block, add_result, label_block
from tfpointseg.receipts import RECEIPTS

if TYPE_CHECKING:
    from tfpointseg.review.file_review import ReviewTask


def predict_with_beam(
    run: str | os.PathLike[str],
    paths: Sequence[str | os.PathLike[str]],
    output: str | os.PathLike[str],
    beam_arguments: Sequence[str] = (),
    *,
    reading: ReadOptions | None = None,
    inputs: InputOptions = InputOptions(),
    options: OutputOptions = OutputOptions(),
    overwrite: bool = False,
    files_per_task: int | None = None,
    report: str | os.PathLike[str] | None = None,
) -> tuple[PredictionSummary, DataSpec]:
    """`inference.prediction.predict_files` on any runner."""
    # One task already uses every core of its machine.
    arguments = beam_options.prepare(beam_arguments, local_workers=1)
    labeller, sources, folder = LocalLabeller(run), list(map(absolute, paths)), absolute(output)
    plan, summary = Plan(labeller, sources, folder, reading, inputs, options, overwrite), PredictionSummary()
    review = start_review(None if report is None else absolute(report), plan, folder)
    # A rerun clears what a killed run left, and a run on other inputs leaves this one alone.
    work = (
        folder / RECEIPTS / f".job-{hashlib.sha256(repr(list(map(str, sources))).encode()).hexdigest()[:16]}"
    )
    if plan.is_finished():
        remove_folder(work)
    else:
        with start_job(work, arguments) as job:
            scans = _sound_scans(job, plan.scans, plan.coding, inputs, summary.failures)
            scenes = group_scans(scans, labeller, inputs.scenes, options.ground_reach)
            copies = plan.due_copies(scenes)
            summary.failures.report(plan.refused)
            blocks = [
                Block(scene.part(scans_read(block)), block)
                for scene in scenes
                for block in split_into_blocks(scene, copies, files_per_task)
            ]
            if blocks:
                _label(job, labeller, partial(label_block, job, options, overwrite), blocks, summary)
    summary.skipped += plan.skipped
    summary.edited += map(str, plan.edited)
    if review:
        if due := review.due(summary):
            with start_job(work, arguments) as job:
                job.map("Reviewing", _review, due)  # Any that fails is tried again below, and named then.
        review.write(summary)
    return summary, labeller.spec


def _review(_: str, task: "ReviewTask") -> None:
    task.run()


def _sound_scans(
    job: Job, scans: list[Scan], coding: Coding, inputs: InputOptions, failures: Failures
) -> list[Scan]:
    """Those that pass the checks, with all that grouping them needs."""
    absent, errors = read_headers(job, [scan.file for scan in scans], partial(_check, coding, inputs))
    failures.report(errors)
    input_checks.report_absent(absent.values())
    measure_footprints(job, list(absent), inputs.scenes or coding.spec.scenes)
    sound = [scan for scan in scans if scan.file in absent]
    for scan in sound:
        scan.without = scan.without.union(absent[scan.file])
    return sound


def _check(coding: Coding, inputs: InputOptions, _: str, __: int, file: PointFile) -> list[str]:
    (scan,) = input_checks.as_scans([file], coding, inputs)
    with blaming(scan.path):
        input_checks.check_header(scan)
        check_copy(scan, coding)
        return input_checks.check_features(scan)


def _label(
    job: Job,
    labeller: LocalLabeller,
    work: Callable[..., Any],
    blocks: list[Block],
    summary: PredictionSummary,
) -> None:
    # Workers load a copy, so they need not reach the run, and further training cannot change it.
    assert labeller.file
    write_whole(job.folder / MODEL_NAME, labeller.file.content)
    for result in job.map("Labelling", work, blocks):
        if isinstance(result, FileError):
            summary.failures.report([result])
        else:
            add_result(summary, result)
