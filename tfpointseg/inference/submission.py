"""Writes predictions in the form that a benchmark's server scores."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from tfpointseg.datasets import check_submission, write_submission
from tfpointseg.inference.outputs import check_targets
from tfpointseg.inference.prediction import PredictionSummary, final_labels
from tfpointseg.inference.scene import Prediction
from tfpointseg.inference.survey import InputOptions, Survey
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import PointFile


def submit_files(
    labeller: WindowLabeller, files: Sequence[PointFile], output: Path, inputs: InputOptions
) -> PredictionSummary:
    spec, summary = labeller.spec, PredictionSummary()
    submission = check_submission(spec)

    def write(file: PointFile, predictions: Iterator[Prediction]) -> None:
        labels = final_labels(file, predictions, spec, (), summary)
        summary.written.append(write_submission(spec, file, labels, output))

    survey = Survey(labeller, files, inputs)
    targets: dict[PointFile, Path] = {}
    for file in survey.files:
        survey.attempt(file, lambda file: targets.setdefault(file, output / submission.name(file)))
    check_targets(files, targets)
    survey.label(targets, write)
    summary.failures = survey.failures
    return summary
