"""Labels many files with Apache Beam: a task for each file, with the neighbours that lend it a margin."""

import logging
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path

from apache_beam.io.filesystems import FileSystems

from tfpointseg import __version__
from tfpointseg.datasets import DataSpec
from tfpointseg.errors import FileError, UserError
from tfpointseg.inference import input_checks, outputs
from tfpointseg.inference.prediction import OutputOptions, PredictionSummary
from tfpointseg.inference.survey import InputOptions, Survey
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.io import PointFile, ReadOptions, units
from tfpointseg.model_file import MODEL_NAME, load_model
from tfpointseg.pipelines import beam_options, storage
from tfpointseg.pipelines.headers import measure_footprints, read_headers
from tfpointseg.pipelines.job import silenced, start_job
from tfpointseg.pipelines.label_task import Task, Worker, summarise
from tfpointseg.pipelines.mirror import Mirror, mirrored
from tfpointseg.pipelines.tasks import run_tasks
from tfpointseg.receipts import RECEIPTS, Receipt

logger = logging.getLogger(__name__)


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
    output = storage.resolve(os.fspath(output))
    with mirrored() as mirror:
        labeller = LocalLabeller(load_model(_fetch_run(mirror, os.fspath(run))))
        targets = _plan_targets(mirror, [os.fspath(path) for path in paths], output, labeller.spec, reading)
        with start_job(FileSystems.join(output, RECEIPTS, ".jobs"), arguments) as job:
            check = partial(
                _check, labeller.spec, input_checks.features_left_out(inputs.without, labeller.spec)
            )
            absent, failures = read_headers(job, mirror, list(targets), check)
            input_checks.report_absent(absent.values())
            measure_footprints(job, mirror, list(absent), inputs.scenes or labeller.spec.scenes)
            summary = PredictionSummary(failures=failures)
            # Without features to check, a survey opens no file.
            with _surveys_silenced():
                survey = Survey(labeller, list(absent), replace(inputs, without=labeller.spec.features))
            settings = (__version__, labeller.fingerprint, reading, inputs, options)
            tasks: list[Task] = []
            for file in survey.files:
                lenders = survey.lenders(file)
                made_from = outputs.fingerprint(settings, lenders)
                receipt = Receipt(mirror.path(output), targets[file])
                if overwrite or _is_due(mirror, receipt, made_from, summary):
                    neighbours = [mirror.pack(lender) for lender in lenders if lender is not file]
                    target = mirror.restore(targets[file])
                    tasks.append(Task(mirror.pack(file), neighbours, target, made_from))
            _log(summary.failures)
            if tasks:
                _run(Worker(job, output, inputs, options), mirror, labeller, tasks, summary)
    return summary, labeller.spec


def _fetch_run(mirror: Mirror, run: str) -> str | Path:
    if not storage.is_remote(run):
        return run
    return mirror.fetch(run if run.endswith(".keras") else FileSystems.join(storage.resolve(run), MODEL_NAME))


def _plan_targets(
    mirror: Mirror, addresses: list[str], output: str, spec: DataSpec, reading: ReadOptions | None
) -> dict[PointFile, Path]:
    if len({FileSystems.get_scheme(address) for address in addresses}) > 1:
        raise UserError(
            "The inputs lie on different file systems. Label each one's files in a run of its own."
        )
    for address in addresses:
        mirror.add_scans(address)
    folder, paths = mirror.path(output), list(map(mirror.path, addresses))
    for path in mirror.add(output + "/"):
        if path.is_relative_to(folder / RECEIPTS) and ".jobs" not in path.parts:
            mirror.fetch(mirror.restore(path))
    files = outputs.without_earlier_outputs(input_checks.find_inputs(paths, spec, reading), paths, folder)
    return outputs.plan_outputs(files, paths, folder)


def _check(spec: DataSpec, without: frozenset[str], _: int, file: PointFile) -> list[str]:
    return input_checks.check_file(file, spec, without)


@contextmanager
def _surveys_silenced() -> Iterator[None]:
    """A survey checks its files again, and the messages have been given."""
    with silenced(Survey.__module__), silenced(input_checks.__name__), silenced(units.__name__):
        yield


def _is_due(mirror: Mirror, receipt: Receipt, made_from: str, summary: PredictionSummary) -> bool:
    if receipt.is_current(made_from):
        summary.skipped.append(Path(mirror.restore(receipt.target)))
        return False
    try:
        receipt.check_replaceable()
    except FileError as error:
        summary.failures.append(FileError(mirror.restore(error.path), error.problem))
        return False
    return True


def _run(
    worker: Worker, mirror: Mirror, labeller: LocalLabeller, tasks: list[Task], summary: PredictionSummary
) -> None:
    job = worker.job
    # Workers load a copy, so they need not reach the run, and further training cannot change it.
    labeller.model.save(copy := mirror.root / MODEL_NAME)
    storage.upload(copy, job.path(MODEL_NAME))
    with _surveys_silenced():
        results = run_tasks(job, "Labelling", worker.label, tasks)
    for done in map(summarise, tasks, results):
        _log(done.failures)
        summary.add(done)


def _log(failures: list[FileError]) -> None:
    for failure in failures:
        logger.error("error: %s", failure)
