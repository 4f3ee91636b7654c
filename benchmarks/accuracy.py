"""Runs build, train, evaluate and predict as a user would, and recomputes the score from the written files.

python benchmarks/accuracy.py DATASET.yaml --work DIR [--models sitenet] [--minutes 5] [--seeds 0]
"""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np

from tfpointseg.datasets import Dataset, find_files, load_dataset
from tfpointseg.io import PointFile


def tfpointseg(*arguments: object) -> None:
    command = [sys.executable, "-m", "tfpointseg", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=sys.stderr)


def class_indices(files: list[PointFile], dataset: Dataset) -> np.ndarray:
    codes = np.concatenate([chunk.codes for file in files for chunk in file.chunks()])
    return dataset.schema.class_indices(codes, "the files")


def miou(truth: np.ndarray, predicted: np.ndarray) -> float:
    """Written apart from the package's own scoring, so that it can check it."""
    truth, predicted = truth[truth >= 0], predicted[truth >= 0]
    pairs = [(truth == index, predicted == index) for index in np.unique(truth)]
    return float(np.mean([(actual & found).sum() / (actual | found).sum() for actual, found in pairs]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--work", type=Path, required=True, help="for the records, runs and labelled files")
    parser.add_argument("--models", nargs="+", default=["sitenet"])
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments = parser.parse_args()

    dataset = load_dataset(arguments.dataset)
    truth = class_indices(dataset.files("val"), dataset)
    work = arguments.work / dataset.schema.name
    tfpointseg("build", "--dataset", arguments.dataset, "--output", work / "records")
    for model in arguments.models:
        for seed in arguments.seeds:
            run = work / f"{model}-{seed}"
            budget = ["--minutes", arguments.minutes, "--seed", seed]
            tfpointseg("train", "--records", work / "records", "--output", run, "--model", model, *budget)
            tfpointseg("evaluate", run, "--json", run / "scores.json")
            tfpointseg("predict", run, *dataset.splits["val"], "--output", run / "labelled")

            scores = json.loads((run / "scores.json").read_bytes())
            written = class_indices(find_files([run / "labelled"], dataset.schema), dataset)
            steps = json.loads((run / "run.json").read_bytes())["steps"]
            print(
                f"{dataset.schema.name} {model} seed {seed}: {steps} steps, mIoU {scores['miou']:.4f}, "
                f"from the written files {miou(truth, written):.4f}, "
                f"accuracy {scores['overall_accuracy']:.4f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
