"""A paper's main table, from the full dataset. Repeat the command to go on after an interruption.

python -m benchmarks.papers.headline pointsift S3DIS_FOLDER --work DIR
python -m benchmarks.papers.headline adconvnet_sagc NPM3D_FOLDER --work DIR
"""

import argparse
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from benchmarks.papers.runner import Run, finish_all, paper_config, records_of, steps
from tfpointseg.cli.tables import print_table
from tfpointseg.datasets import load_dataset
from tfpointseg.scores import combine_folds


class Headline(NamedTuple):
    folds: list[str]
    voxel_size: float
    cited: dict[str, float]  # The paper's mIoU for each of its rows that is a model here.


HEADLINES = {
    # Tables 4 and 5.
    "pointsift": Headline([f"s3dis-area{area}" for area in range(1, 7)], 0.04, {"pointsift": 0.702}),
    # Table 2, on Lille2.
    "adconvnet_sagc": Headline(
        ["npm3d"], 0.2, {"pointnet2": 0.430, "pointsift": 0.634, "adconvnet_sagc": 0.804}
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paper", choices=HEADLINES)
    parser.add_argument("data", type=Path, help="the dataset's folder, as it is released")
    parser.add_argument("--work", type=Path, required=True, help="for the records and runs")
    parser.add_argument("--epochs", type=int, default=50)
    # A pass over thinned points can be so short that a rate which falls each epoch is spent at once.
    parser.add_argument("--steps", type=steps, default=1000, help="of an epoch")
    parser.add_argument("--batch-size", type=int, help="in place of the paper's")
    parser.add_argument("--folds", nargs="+", help="only these, such as s3dis-area5")
    parser.add_argument("--models", nargs="+", help="only these of the table's rows")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    headline, work = HEADLINES[arguments.paper], arguments.work
    names = list(dict.fromkeys(arguments.folds or headline.folds))
    models = arguments.models or list(headline.cited)
    for chosen, known in ((names, headline.folds), (models, headline.cited)):
        if not set(chosen) <= set(known):
            parser.error(f"expected some of {', '.join(known)}, got {', '.join(chosen)}")

    datasets = [load_dataset(name, arguments.data) for name in names]
    folds = [records_of(replace(dataset, voxel_size=headline.voxel_size), work) for dataset in datasets]
    results = []
    for model in models:
        config = paper_config(model, arguments.batch_size)
        runs = [Run(work, fold, config, arguments.seed, arguments.steps, arguments.epochs) for fold in folds]
        finish_all(runs)
        scores = combine_folds([run.scores_path for run in runs])
        results.append({"mIoU": scores["miou"], "accuracy": scores["overall_accuracy"], **scores["iou"]})
    rows = [[name, *(it[name] for it in results)] for name in results[0]]
    rows.insert(1, ["mIoU in the paper", *(headline.cited[model] for model in models)])
    print_table(
        [f"{len(names)} of {len(headline.folds)} folds", *models],
        ([name, *("absent" if it is None else f"{it:.3f}" for it in row)] for name, *row in rows),
    )


if __name__ == "__main__":
    main()
