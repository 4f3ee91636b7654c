"""Labels many files with Apache Beam: a task for each file, with the neighbours that lend it a margin."""

import logging
import os
import threading
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, NamedTuple

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems

from tfpointseg import __version__
from tfpointseg.datasets import DataSpec
from tfpointseg.errors import FileError, UserError
from tfpointseg.inference import input_checks, outputs
from tfpointseg.inference.prediction import OutputOptions, PredictionSummary, final_labels
from tfpointseg.inference.scene import Prediction
from tfpointseg.inference.survey import InputOptions, Survey
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.io import PointFile, ReadOptions
from tfpointseg.pipelines import beam_options, storage
from tfpointseg.pipelines.job import Job, silenced, start_job
from tfpointseg.pipelines.mirror import Mirror, Parcel, mirrored
from tfpointseg.pipelines.outlines import outline_files
from tfpointseg.training.runs import MODEL_NAME, load_model

logger = logging.getLogger(__name__)

_loading = threading.Lock()


class _Task(NamedTuple):
    number: int
    file: Parcel
    neighbours: list[Parcel]
    target: str
    made_from: str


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
    # Each task has a survey of its own, whose messages would repeat the launcher's.
    with mirrored() as mirror, silenced(Survey.__module__):
        labeller = LocalLabeller(load_model(_fetch_run(mirror, os.fspath(run))))
        targets = _plan_targets(mirror, [os.fspath(path) for path in paths], output, labeller.spec, reading)
        with start_job(FileSystems.join(output, outputs.RECEIPTS, ".jobs"), arguments) as job:
            check = partial(_check, labeller.spec, inputs)
            sound, failures = outline_files(job, mirror, list(targets), check)
            summary = PredictionSummary(failures=failures)
            # Without features to check, a survey opens no file.
            survey = Survey(labeller, list(sound), replace(inputs, without=labeller.spec.features))
            settings = (__version__, labeller.fingerprint, reading, inputs, options)
            tasks: list[_Task] = []
            for file in survey.files:
                lenders = survey.lenders(file)
                made_from = outputs.fingerprint(settings, lenders)
                receipt = outputs.Receipt(mirror.path(output), targets[file])
                if overwrite or _is_due(mirror, receipt, made_from, summary):
                    neighbours = [mirror.pack(lender) for lender in lenders if lender is not file]
                    target = mirror.restore(targets[file])
                    tasks.append(_Task(len(tasks), mirror.pack(file), neighbours, target, made_from))
            _log(summary.failures)
            if tasks:
                _run(_Worker(job, output, inputs, options), mirror, labeller, tasks, summary)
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
        if path.is_relative_to(folder / outputs.RECEIPTS) and ".jobs" not in path.parts:
            mirror.fetch(mirror.restore(path))
    files = outputs.without_earlier_outputs(input_checks.find_inputs(paths, spec, reading), paths, folder)
    return outputs.plan_outputs(files, paths, folder)


def _check(spec: DataSpec, inputs: InputOptions, _: int, file: PointFile) -> None:
    input_checks.check_units(file, spec)
    input_checks.check_features(file, spec, input_checks.expand_feature_names(inputs.without))


def _is_due(mirror: Mirror, receipt: outputs.Receipt, made_from: str, summary: PredictionSummary) -> bool:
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
    worker: "_Worker", mirror: Mirror, labeller: LocalLabeller, tasks: list[_Task], summary: PredictionSummary
) -> None:
    job = worker.job
    # Workers load a copy, so they need not reach the run, and further training cannot change it.
    labeller.model.save(copy := mirror.root / MODEL_NAME)
    storage.upload(copy, job.path(MODEL_NAME))
    # Tasks check their files again, and the warnings have been given.
    with silenced(input_checks.__name__), job.pipeline("Labelling", len(tasks)) as pipeline:
        _ = pipeline | beam.Create(tasks) | "Label" >> job.step(worker.label)
    for task, result in zip(tasks, job.results("labelled", len(tasks)), strict=True):
        done = _decode(task, result)
        _log(done.failures)
        summary.add(done)


def _log(failures: list[FileError]) -> None:
    for failure in failures:
        logger.error("error: %s", failure)


@dataclass(frozen=True)
class _Worker:
    job: Job
    output: str
    inputs: InputOptions
    options: OutputOptions

    def label(self, task: _Task) -> None:
        counts = PredictionSummary()
        try:
            with mirrored() as mirror:
                self._label(mirror, task, counts)
            result = _encode(counts)
        except FileError as error:
            result = {"failure": [str(error.path), error.problem]}
        self.job.report("labelled", task.number, result)
        self.job.advance(str(task.number), 1)

    def _label(self, mirror: Mirror, task: _Task, counts: PredictionSummary) -> None:
        with _loading:
            labeller = _load_labeller(self.job.path(MODEL_NAME))
        spec, file, target = labeller.spec, mirror.unpack(task.file), mirror.path(task.target)
        file.check_codes([*spec.output_codes.tolist(), spec.unlabelled_code])
        receipt = outputs.Receipt(mirror.path(self.output), target)

        def write(file: PointFile, predictions: Iterator[Prediction]) -> None:
            with receipt.writing(task.made_from):
                mirror.send(receipt.path, self.job.folder)
                labels = final_labels(file, predictions, spec, self.options.keep, counts)
                file.write_labelled(target, labels, confidence=self.options.confidence)
                mirror.send(target, self.job.folder)
            mirror.send(receipt.path, self.job.folder)

        # The launcher has decided that these files belong together.
        files = [file, *map(mirror.unpack, task.neighbours)]
        survey = Survey(labeller, files, replace(self.inputs, scenes="survey"))
        survey.label([file], write)
        # A neighbour's fault is reported by its own task.
        others = {member for other in files[1:] for member in (other.path, *other.members)}
        for failure in survey.failures:
            if failure.path not in others:
                raise failure


@lru_cache(maxsize=1)
def _load_labeller(address: str) -> LocalLabeller:
    with mirrored() as mirror:
        return LocalLabeller(load_model(mirror.fetch(address)))


def _encode(counts: PredictionSummary) -> dict[str, Any]:
    fields = vars(counts).items()
    return {
        name: list(it.items()) if isinstance(it, Counter) else it
        for name, it in fields
        if not isinstance(it, list)
    }


def _decode(task: _Task, result: dict[str, Any]) -> PredictionSummary:
    if "failure" in result:
        return PredictionSummary(failures=[FileError(*result["failure"])])
    fields: dict[str, Any] = {
        name: Counter(dict(it)) if isinstance(it, list) else it for name, it in result.items()
    }
    return PredictionSummary(written=[Path(task.target)], **fields)
