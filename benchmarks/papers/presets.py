"""Shows that the `paper` presets learn: `python -m benchmarks.papers.presets DATASET.yaml --work DIR`.

Each is trained by its paper's recipe, but with small batches, and for each number of steps afresh.
"""

import argparse
from pathlib import Path

from benchmarks.papers.runner import Run, finish_all, paper_config, records_of, steps
from tfpointseg.cli.tables import print_table
from tfpointseg.datasets import load_dataset

MODELS = ("pointnet2", "adconvnet_sagc", "pointsift")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", help="a dataset file, or a benchmark's name")
    parser.add_argument("--work", type=Path, required=True, help="for the records and runs")
    parser.add_argument("--steps", type=steps, nargs="+", default=[20, 600])
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    parser.add_argument("--batch-size", type=int, default=4)
    arguments = parser.parse_args()
    records = records_of(load_dataset(arguments.dataset), arguments.work)
    runs = {
        model: [
            Run(arguments.work, records, paper_config(model, arguments.batch_size), 0, budget)
            for budget in arguments.steps
        ]
        for model in arguments.models
    }
    finish_all([run for row in runs.values() for run in row])
    print_table(
        ["mIoU (accuracy)", *(f"{budget:,} steps" for budget in arguments.steps)],
        (
            [model, *(f"{run.scores['miou']:.3f} ({run.scores['overall_accuracy']:.3f})" for run in row)]
            for model, row in runs.items()
        ),
    )


if __name__ == "__main__":
    main()
