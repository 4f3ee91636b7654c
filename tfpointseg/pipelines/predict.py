"""Labels many files with Apache Beam. The steps are those of plain `predict`, but only workers open files."""

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from apache_beam.io.filesystems import FileSystems

from tfpointseg.datasets import DataSpec
from tfpointseg.errors import FileError, UserError, blaming
from tfpointseg.inference import input_checks
from tfpointseg.inference.failures import Failures
from tfpointseg.inference.options import InputOptions, OutputOptions
from tfpointseg.inference.outputs import Plan
from tfpointseg.inference.prediction import PredictionSummary, check_codes
from tfpointseg.inference.scan import Scan
from tfpointseg.inference.scene import group_scans
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.io import PointFile, ReadOptions
from tfpointseg.model_file import MODEL_NAME
from tfpointseg.pipelines import beam_options, storage
from tfpointseg.pipelines.headers import measure_footprints, read_headers
from tfpointseg.pipelines.job import Job, start_job
from tfpointseg.pipelines.label_task import Task, Worker
from tfpointseg.pipelines.mirror import Mirror, mirrored
from tfpointseg.pipelines.tasks import run_tasks
from tfpointseg.receipts import RECEIPTS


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
) -> tuple[PredictionSummary, DataSpec]:
    """`inference.prediction.predict_files` on any runner, for any address that `FileSystems` reaches."""
    # One task already uses every core of its machine.
    arguments = beam_options.prepare(beam_arguments, local_workers=1)
    output, summary = storage.resolve(os.fspath(output)), PredictionSummary()
    with mirrored() as mirror:
        labeller = LocalLabeller(_fetch_run(mirror, os.fspath(run)))
        sources = _list_files(mirror, [os.fspath(path) for path in paths], output)
        plan = Plan(labeller, sources, mirror.path(output), reading, inputs, options, overwrite)
        for receipt in plan.receipts.values():
            if not overwrite and receipt.needs_content:
                mirror.fetch(mirror.restore(receipt.target))
        if not plan.is_finished():
            with start_job(FileSystems.join(output, RECEIPTS, ".jobs"), arguments) as job:
                scans = _sound_scans(job, mirror, plan.scans, labeller.spec, inputs, summary.failures)
                copies = plan.due_copies(group_scans(scans, labeller, inputs.scenes))
                summary.failures.report(FileError(mirror.restore(it.path), it.problem) for it in plan.refused)
                if tasks := [Task.of(copy, mirror) for copy in copies.values()]:
                    _label(Worker(job, output, inputs, options, overwrite), labeller, tasks, summary)
        summary.skipped += [Path(mirror.restore(path)) for path in plan.skipped]
        summary.edited += map(mirror.restore, plan.edited)
    return summary, labeller.spec


def _fetch_run(mirror: Mirror, run: str) -> str | Path:
    if not storage.is_remote(run):
        return run
    return mirror.fetch(run if run.endswith(".keras") else FileSystems.join(storage.resolve(run), MODEL_NAME))


def _list_files(mirror: Mirror, addresses: list[str], output: str) -> list[Path]:
    """Puts the inputs, the outputs and their receipts in the mirror, and returns the inputs' paths there."""
    if len({FileSystems.get_scheme(address) for address in addresses}) > 1:
        raise UserError(
            "The inputs lie on different file systems. Label each one's files in a run of its own."
        )
    for address in addresses:
        mirror.add_scans(address)
    for path in mirror.add(output + "/"):
        if path.is_relative_to(mirror.path(output) / RECEIPTS) and ".jobs" not in path.parts:
            mirror.fetch(mirror.restore(path))
    return list(map(mirror.path, addresses))


def _sound_scans(
    job: Job, mirror: Mirror, scans: list[Scan], spec: DataSpec, inputs: InputOptions, failures: Failures
) -> list[Scan]:
    """Those that pass the checks, with all that grouping them needs."""
    absent, errors = read_headers(job, mirror, [scan.file for scan in scans], partial(_check, spec, inputs))
    failures.report(errors)
    input_checks.report_absent(absent.values())
    measure_footprints(job, mirror, list(absent), inputs.scenes or spec.scenes)
    sound = [scan for scan in scans if scan.file in absent]
    for scan in sound:
        scan.without = scan.without.union(absent[scan.file])
    return sound


def _check(spec: DataSpec, inputs: InputOptions, _: int, file: PointFile) -> list[str]:
    (scan,) = input_checks.as_scans([file], spec, inputs)
    with blaming(scan.path):
        input_checks.check_header(scan)
        check_codes(scan)
        return input_checks.check_features(scan)


def _label(worker: Worker, labeller: LocalLabeller, tasks: list[Task], summary: PredictionSummary) -> None:
    # Workers load a copy, so they need not reach the run, and further training cannot change it.
    assert labeller.file
    storage.write(worker.job.path(MODEL_NAME), labeller.file.content)
    for task, result in zip(tasks, run_tasks(worker.job, "Labelling", worker.label, tasks), strict=True):
        if isinstance(result, FileError):
            summary.failures.report([result])
        else:
            summary.add(task.summary(result))
