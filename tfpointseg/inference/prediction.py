"""Writes labelled copies of files."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tfpointseg import __version__
from tfpointseg.datasets import DataSpec
from tfpointseg.datasets.schema import UNLABELLED
from tfpointseg.errors import FileError
from tfpointseg.inference import outputs
from tfpointseg.inference.input_checks import find_inputs
from tfpointseg.inference.scene import Prediction
from tfpointseg.inference.survey import InputOptions, Survey
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import Labels, PointFile, ReadOptions
from tfpointseg.receipts import Receipt


@dataclass(frozen=True)
class OutputOptions:
    """What labelled copies hold.

    Attributes:
        confidence: Whether to add a field with the model's confidence.
        keep: Codes that points keep if they already have them.
    """

    confidence: bool = False
    keep: tuple[int, ...] = ()


@dataclass
class PredictionSummary:
    """Point counts are over the files written in this run.

    Attributes:
        codes: Points by the code written.
        kept: Points that kept their code, being withheld, noise or in `OutputOptions.keep`.
        replaced: By their old code, points that had a code outside the model's classes and lost it.
        changed: Points that moved from one of the model's classes to another.
        unlabelled: Points without a usable position, which got the unlabelled code.
    """

    written: list[Path] = field(default_factory=list)
    skipped: list[Path] = field(default_factory=list)
    failures: list[FileError] = field(default_factory=list)
    codes: Counter[int] = field(default_factory=Counter)
    replaced: Counter[int] = field(default_factory=Counter)
    kept: int = 0
    changed: int = 0
    unlabelled: int = 0

    def add(self, other: "PredictionSummary") -> None:
        for name, value in vars(other).items():
            setattr(self, name, getattr(self, name) + value)


def predict_files(
    labeller: WindowLabeller,
    paths: Sequence[Path],
    output: Path,
    *,
    reading: ReadOptions | None = None,
    inputs: InputOptions = InputOptions(),
    options: OutputOptions = OutputOptions(),
    overwrite: bool = False,
) -> PredictionSummary:
    """Labels files and folders into `output`, skipping what an earlier run has finished.

    A faulty file is listed in the summary's `failures` and stops no other.
    """
    spec = labeller.spec
    files = outputs.without_earlier_outputs(find_inputs(paths, spec, reading), paths, output)
    targets = outputs.plan_outputs(files, paths, output)
    survey = Survey(labeller, files, inputs)
    summary = PredictionSummary()
    settings = (__version__, labeller.fingerprint, reading, inputs, options)
    pending: dict[PointFile, str] = {}

    def plan(file: PointFile) -> None:
        made_from = outputs.fingerprint(settings, survey.lenders(file))
        receipt = Receipt(output, targets[file])
        if not overwrite:
            if receipt.is_current(made_from):
                summary.skipped.append(targets[file])
                return
            receipt.check_replaceable()
        file.check_codes([*spec.output_codes.tolist(), spec.unlabelled_code])
        pending[file] = made_from

    def write(file: PointFile, predictions: Iterator[Prediction]) -> None:
        counts = PredictionSummary(written=[targets[file]])
        with Receipt(output, targets[file]).writing(pending[file], file.unnamed_columns(options.confidence)):
            labels = final_labels(file, predictions, spec, options.keep, counts)
            file.write_labelled(targets[file], labels, confidence=options.confidence)
        summary.add(counts)

    for file in survey.files:
        survey.attempt(file, plan)
    survey.label(pending, write)
    summary.failures = survey.failures
    return summary


def written_codes(classes: np.ndarray, spec: DataSpec) -> np.ndarray:
    """The user's codes for class indices. `UNLABELLED` indexes the last entry."""
    return np.append(spec.output_codes, spec.unlabelled_code)[classes]


def final_labels(
    file: PointFile,
    predictions: Iterator[Prediction],
    spec: DataSpec,
    keep: Sequence[int],
    summary: PredictionSummary,
) -> Iterator[Labels]:
    """Turns predictions into codes, leaves kept points as they were, and counts what happened."""
    known = spec.class_codes
    kept_codes = sorted({*keep, *(file.always_kept_codes - known)})
    for prediction in predictions:
        codes, confidence = written_codes(prediction.classes, spec), prediction.confidence
        unlabelled = prediction.classes == UNLABELLED
        if (old := prediction.old_codes) is not None:
            kept = np.isin(old, kept_codes) | prediction.withheld
            codes, confidence = np.where(kept, old, codes), np.where(kept, np.float32(0), confidence)
            unlabelled &= ~kept
            summary.kept += int(np.count_nonzero(kept))
            for code, count in _count(old[old != codes]).items():
                if code in known:
                    summary.changed += count
                elif code != spec.unlabelled_code:
                    summary.replaced[code] += count
        summary.unlabelled += int(np.count_nonzero(unlabelled))
        summary.codes += _count(codes)
        yield Labels(codes, confidence)


def _count(codes: np.ndarray) -> Counter[int]:
    values, counts = np.unique(codes, return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
