"""Writes predictions in the form that a benchmark's server scores."""

from collections.abc import Sequence
from pathlib import Path

from tfpointseg.datasets import check_submission, write_submission
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.input_checks import as_scans, scenes_to_read, sound_scans
from tfpointseg.inference.labelling import label_scenes
from tfpointseg.inference.options import InputOptions
from tfpointseg.inference.outputs import check_targets
from tfpointseg.inference.prediction import PredictionSummary, final_labels
from tfpointseg.inference.scene import group_scans
from tfpointseg.inference.window_labeller import WindowLabeller
from tfpointseg.io import PointFile
from tfpointseg.paths import as_path


def submit_files(
    labeller: WindowLabeller, files: Sequence[PointFile], output: Path, inputs: InputOptions
) -> PredictionSummary:
    spec, summary, output = labeller.spec, PredictionSummary(), as_path(output)
    submission, failures, coding = check_submission(spec), summary.failures, Coding(spec)
    scans, targets = sound_scans(as_scans(files, coding, inputs), failures), {}
    for scan in scans:
        with failures.of(scan.path):
            targets[scan] = output / submission.name(scan.file)
    check_targets(files, {scan.file: target for scan, target in targets.items()})
    scenes = scenes_to_read(group_scans(scans, labeller, inputs.scenes), targets, failures)
    with label_scenes(labeller, scenes, targets) as labelled:
        for scan, predictions in labelled:
            with failures.of(scan.path):
                counts = PredictionSummary(written=[targets[scan]])
                with scan.unchanged():
                    labels = final_labels(predictions, scan.file, coding, counts)
                    write_submission(spec, scan.file, labels, output)
                summary.add(counts)
    return summary
