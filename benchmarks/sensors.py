"""Scores a model on labelled LAZ tiles as other scanners would give them: sparser, or with fewer features.

python benchmarks/sensors.py RUN TILE.laz... [--shares 1 0.3 0.075]
"""

import argparse
import tempfile
from pathlib import Path

import laspy
import numpy as np

import tfpointseg
from tfpointseg.cli.tables import print_table


def write_thinned(tile: Path, share: float, folder: Path) -> None:
    """Keeps whole pulses, which a sparser scanner would still record with all their returns."""
    las = laspy.read(tile)
    pulses, pulse_of_point = np.unique(las.gps_time, return_inverse=True)
    kept = np.random.default_rng(0).random(len(pulses)) < share
    las[kept[pulse_of_point]].write(folder / tile.name)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("tiles", type=Path, nargs="+")
    parser.add_argument("--shares", type=float, nargs="+", default=[1, 0.3, 0.075], help="of the pulses")
    arguments = parser.parse_args()

    segmenter = tfpointseg.Segmenter(arguments.run)
    rows = []
    for share in arguments.shares:
        with tempfile.TemporaryDirectory() as folder:
            for tile in arguments.tiles:
                write_thinned(tile, share, Path(folder))
            for without in ((), ("intensity", "returns")):
                scores = segmenter.evaluate(folder, without=without)
                figures = [scores["overall_accuracy"], scores["miou"], *scores["iou"].values()]
                cells = ["" if figure is None else f"{figure:.3f}" for figure in figures]
                rows.append([f"{scores['points']:,}", "none" if without else "all", *cells])
    print_table(["points", "features", "accuracy", "mIoU", *segmenter.model.spec.class_names], rows)


if __name__ == "__main__":
    main()
