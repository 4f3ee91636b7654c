"""Times `build` and `predict` on single large LAZ files, start-up included, and measures their peak memory.

    python benchmarks/scale.py TILE.laz RUN [--points 50000 5000000 10000000] [--dense-spot 0]

Each file is copies of TILE.laz laid side by side. RUN is a model that suits the tile. If `pdal` is on the
PATH, its ground filter is timed too.
"""

import argparse
import math
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import laspy
import numpy as np


def write_scan(path: Path, tile: laspy.LasData, points: int, dense_spot: int) -> None:
    copies = math.ceil(points / len(tile))
    columns = math.ceil(math.sqrt(copies))
    width, depth = int(np.ptp(tile.X)) + 1, int(np.ptp(tile.Y)) + 1
    rng = np.random.default_rng(0)
    with laspy.open(path, "w", header=tile.header) as writer:
        for number in range(copies):
            copy = tile.points[: points - number * len(tile)].copy()
            copy.X = copy.X + number % columns * width
            copy.Y = copy.Y + number // columns * depth
            writer.write_points(copy)
        # As under a tripod: all within a few metres of one point.
        for start in range(0, dense_spot, len(tile)):
            copy = tile.points[: dense_spot - start].copy()
            for axis, scale, spread in zip("XYZ", tile.header.scales, (2, 2, 0.5), strict=True):
                copy[axis] = tile[axis][0] + rng.normal(0, spread / scale, len(copy)).astype(np.int32)
            writer.write_points(copy)


def measure(*arguments: object, program: str = sys.executable) -> tuple[float, float]:
    """Seconds and peak gigabytes of a command. The commands timed here start no other process."""
    start = time.perf_counter()
    process = subprocess.Popen([program, *map(str, arguments)], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"Failed: {arguments}")
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def measure_build(scan: Path, codes: list[int]) -> tuple[float, float]:
    dataset = scan.with_suffix(".yaml")
    dataset.write_text(
        f"splits: {{train: {scan.name}}}\n"
        "features: [intensity, return_number, number_of_returns]\n"
        f"classes: {{{', '.join(f'class {code}: [{code}]' for code in codes)}}}\n"
    )
    return measure("-m", "tfpointseg", "build", "--dataset", dataset, "--output", scan.with_suffix(""))


def time_laspy(scan: Path) -> float:
    start = time.perf_counter()
    with laspy.open(scan) as reader:
        for _ in reader.chunk_iterator(1_000_000):
            pass
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tile", type=Path, help="a labelled airborne LAS or LAZ file")
    parser.add_argument("run")
    parser.add_argument("--points", type=int, nargs="+", default=[50_000, 5_000_000, 10_000_000])
    parser.add_argument("--dense-spot", type=int, default=0, help="further points, all in one spot")
    arguments = parser.parse_args()

    print(f"tfpointseg --help: {measure('-m', 'tfpointseg', '--help')[0]:.2f} s")
    print(f"import tensorflow: {measure('-c', 'import tensorflow')[0]:.1f} s")
    tile = laspy.read(arguments.tile)
    codes = np.unique(tile.classification).tolist()
    for points in arguments.points:
        with tempfile.TemporaryDirectory() as folder:
            scan, output = Path(folder, "scan.laz"), Path(folder, "labelled")
            write_scan(scan, tile, points, arguments.dense_spot)
            print(f"{points + arguments.dense_spot:,} points: laspy reads them in {time_laspy(scan):.2f} s")
            print("  build: {:.1f} s, {:.2f} GB".format(*measure_build(scan, codes)))
            os.environ["TFPOINTSEG_CACHE"] = str(Path(folder, "cache"))
            review = ["--height", "--report", Path(folder, "review.html")]
            for name, options in {
                "a model's first": [],
                "later": [],
                "with heights and a report": review,
            }.items():
                usage = measure(
                    "-m", "tfpointseg", "predict", arguments.run, scan, "--output", output, *options
                )
                print("  predict, {}: {:.1f} s, {:.2f} GB".format(name, *usage), flush=True)
                shutil.rmtree(output)
            if pdal := shutil.which("pdal"):
                usage = measure("translate", scan, Path(folder, "ground.laz"), "smrf", program=pdal)
                print("  pdal translate smrf: {:.1f} s, {:.2f} GB".format(*usage), flush=True)


if __name__ == "__main__":
    main()
