"""Leaves one site out: trains on the other sites' training files, and scores every file of that site.

python benchmarks/sites.py DATASET.yaml --work DIR --sites 'town_*' 'forest_*' [--minutes 5] [--config FILE]
"""

import argparse
import dataclasses
from pathlib import Path
from statistics import mean

import tfpointseg


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--work", type=Path, required=True, help="for the records and runs")
    parser.add_argument("--sites", nargs="+", required=True, help="a pattern for each site's file names")
    parser.add_argument("--minutes", type=float, default=5)
    parser.add_argument("--config")
    arguments = parser.parse_args()

    dataset = tfpointseg.datasets.load_dataset(arguments.dataset)
    config = tfpointseg.TrainingConfig.load(arguments.config) if arguments.config else None
    means = []
    for number, site in enumerate(arguments.sites):
        work = arguments.work / f"site-{number}"
        seen = [path for path in dataset.splits["train"] if not path.match(site)]
        unseen = [path for split in dataset.splits.values() for path in split if path.match(site)]
        tfpointseg.build_records(dataclasses.replace(dataset, splits={"train": seen}), str(work / "records"))
        records = tfpointseg.Records(work / "records")
        model = tfpointseg.train(records, work / "run", config, minutes=arguments.minutes)
        scores = tfpointseg.Segmenter(model, any_spacing=True).evaluate(unseen)
        classes = ", ".join(f"{name} {iou:.3f}" for name, iou in scores["iou"].items() if iou is not None)
        print(f"{site}: mIoU {scores['miou']:.3f} ({classes})", flush=True)
        means.append(scores["miou"])
    print(f"mean of the sites: {mean(means):.3f}")


if __name__ == "__main__":
    main()
