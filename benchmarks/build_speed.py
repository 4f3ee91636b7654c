"""Times `tfpointseg build` on one large LAZ file against laspy reading it, and measures its peak memory.

    python benchmarks/build_speed.py TILE.laz [--points 10000000] [--dense-spot 0]

The file is made of copies of TILE.laz laid side by side. Start-up is the time to build a tiny file.
"""

import argparse
import math
import os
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


def time_build(scan: Path, codes: list[int]) -> tuple[float, float, float]:
    """Seconds on the clock, seconds of CPU and peak gigabytes."""
    dataset = scan.with_suffix(".yaml")
    dataset.write_text(
        f"splits: {{train: {scan.name}}}\n"
        "features: [intensity, return_number, number_of_returns]\n"
        f"classes: {{{', '.join(f'class {code}: [{code}]' for code in codes)}}}\n"
    )
    command = ["-m", "tfpointseg", "build", "--dataset", dataset, "--output", scan.with_suffix("")]
    start = time.perf_counter()
    process = subprocess.Popen([sys.executable, *command], stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit("The build failed.")
    return time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9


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
    parser.add_argument("--points", type=int, default=10_000_000)
    parser.add_argument("--dense-spot", type=int, default=0, help="further points, all in one spot")
    arguments = parser.parse_args()

    tile = laspy.read(arguments.tile)
    codes = np.unique(tile.classification).tolist()
    with tempfile.TemporaryDirectory() as folder:
        tiny, large = Path(folder, "tiny.laz"), Path(folder, "large.laz")
        write_scan(tiny, tile, 20_000, 0)
        write_scan(large, tile, arguments.points, arguments.dense_spot)
        start_up = time_build(tiny, codes)[0]
        seconds, cpu, memory = time_build(large, codes)
        reading = time_laspy(large)
    print(f"{arguments.points + arguments.dense_spot:,} points")
    print(f"laspy reads them in {reading:.1f} s")
    print(f"build: {seconds:.1f} s ({cpu:.1f} s of CPU), of which start-up {start_up:.1f} s; {memory:.2f} GB")
    print(f"build less start-up: {(seconds - start_up) / reading:.1f} times laspy")


if __name__ == "__main__":
    main()
