"""A worker's part of bulk prediction: one file, with the neighbours that lend it a margin."""

import threading
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from tfpointseg.errors import FileError
from tfpointseg.inference.prediction import OutputOptions, PredictionSummary, final_labels
from tfpointseg.inference.scene import Prediction
from tfpointseg.inference.survey import InputOptions, Survey
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.io import PointFile
from tfpointseg.model_file import MODEL_NAME, load_model
from tfpointseg.pipelines.job import Job
from tfpointseg.pipelines.mirror import Mirror, PackedFile, mirrored
from tfpointseg.receipts import Receipt

_loading = threading.Lock()


class Task(NamedTuple):
    file: PackedFile
    neighbours: list[PackedFile]
    target: str
    made_from: str


@dataclass(frozen=True)
class Worker:
    job: Job
    output: str
    inputs: InputOptions
    options: OutputOptions

    def label(self, mirror: Mirror, _: int, task: Task) -> dict[str, Any]:
        """Writes the task's target, and returns counts for `summarise`."""
        with _loading:
            labeller = _load_labeller(self.job.path(MODEL_NAME))
        spec, file, target = labeller.spec, mirror.unpack(task.file), mirror.path(task.target)
        file.check_codes([*spec.output_codes.tolist(), spec.unlabelled_code])
        receipt, counts = Receipt(mirror.path(self.output), target), PredictionSummary()

        def write(file: PointFile, predictions: Iterator[Prediction]) -> None:
            with receipt.writing(task.made_from, file.unnamed_columns(self.options.confidence)):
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
        return _encode(counts)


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


def summarise(task: Task, result: dict[str, Any] | FileError) -> PredictionSummary:
    if isinstance(result, FileError):
        return PredictionSummary(failures=[result])
    fields: dict[str, Any] = {
        name: Counter(dict(it)) if isinstance(it, list) else it for name, it in result.items()
    }
    return PredictionSummary(written=[Path(task.target)], **fields)
