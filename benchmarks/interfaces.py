"""Times each way to train and to label, on a small and a large input.

    python benchmarks/interfaces.py TILE.laz RUN RECORDS [--points 50000 4000000]

Inputs are copies of the labelled tile side by side. Commands are timed with their start-up.
"""

import argparse
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from formats import FILES, fastest, make_file
from scale import measure

import tfpointseg
from tfpointseg.cli.tables import print_table
from tfpointseg.training.config import Recipe
from tfpointseg.training.optimizers import create_optimizer

STEPS = 200


def time_training(folder: str) -> None:
    records = tfpointseg.Records(folder)
    model = tfpointseg.models.create("sitenet", records.spec)
    model.compile(create_optimizer(Recipe(), model), tfpointseg.losses.PointCrossentropy())
    batches = records.dataset("train", model, endless=True)
    model.fit(batches, steps_per_epoch=2, shuffle=False, verbose=0)
    points = sum(np.count_nonzero(inputs["mask"]) for inputs, _ in batches.take(STEPS))
    works = {
        "the input pipeline alone": lambda: sum(1 for _ in batches.take(STEPS)),
        "model.fit": lambda: model.fit(batches, steps_per_epoch=STEPS, shuffle=False, verbose=0),
    }
    for name, work in works.items():
        print(f"{name}: {points / fastest(work, 1):,.0f} points/s, {points / STEPS:,.0f} a step")


def time_labelling(tile: Path, run: str, points: int, folder: Path) -> Iterator[tuple[str, float]]:
    for name in FILES:
        make_file(tile, scan := folder / name, points)
        # The PLY and text files hold no returns.
        options = [] if scan.suffix in (".las", ".laz") else ["--without", "returns"]
        output = folder / f"labelled-{name}"
        yield (
            f"predict {name}",
            measure("-m", "tfpointseg", "predict", run, scan, "--output", output, *options)[0],
        )
    scan = folder / FILES[0]
    yield f"evaluate {scan.name}", measure("-m", "tfpointseg", "evaluate", run, scan)[0]

    segmenter, file = tfpointseg.Segmenter(run), tfpointseg.io.open_file(scan)
    cloud = next(file.chunks(segmenter.model.spec.features, file.info.points))
    segmenter.predict(cloud.xyz[:50_000], cloud.features[:50_000])
    yield "Segmenter.predict, warm", fastest(lambda: segmenter.predict(cloud.xyz, cloud.features), 1)
    print(f"{len(cloud):,} points")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tile", type=Path)
    parser.add_argument("run")
    parser.add_argument("records")
    parser.add_argument("--points", type=int, nargs="+", default=[50_000, 4_000_000], help="at least")
    arguments = parser.parse_args()

    time_training(arguments.records)
    for points in arguments.points:
        with tempfile.TemporaryDirectory() as folder:
            times = list(time_labelling(arguments.tile, arguments.run, points, Path(folder)))
        print_table(["work", "seconds"], ([name, f"{seconds:.2f}"] for name, seconds in times))


if __name__ == "__main__":
    main()
