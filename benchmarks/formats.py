"""Reading and labelling speed for each file format: `python benchmarks/formats.py TILE.laz [--points N]`.

The tile is repeated side by side. "read" is `info` and every chunk, with intensity; "write" is the labelled
copy, from the file on disk. laspy's rows read the same file, and read it and write it again. Each figure is
the best of its runs, in a fresh process whose peak memory is shown.
"""

import argparse
import multiprocessing
import re
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import laspy
import numpy as np
import pyarrow as pa
from pyarrow import csv

from tfpointseg.cli.tables import print_table
from tfpointseg.io import CHUNK_SIZE, Labels, open_file

FILES = ("format-6.laz", "format-1.laz", "format-6.las", "binary.ply", "text.csv")
VERTEX = np.dtype([("x", "<f8"), ("y", "<f8"), ("z", "<f8"), ("intensity", "<u2"), ("class", "u1")])
PLY_HEADER = (
    "ply\nformat binary_little_endian 1.0\nelement vertex {}\nproperty double x\nproperty double y\n"
    "property double z\nproperty ushort intensity\nproperty uchar class\nend_header\n"
)


def make_file(tile: Path, path: Path, points: int) -> None:
    las = laspy.read(tile)
    copies, width = -(-points // len(las)), int(np.ptp(las.X)) + 1
    if path.suffix in (".las", ".laz"):
        las.classification = np.minimum(las.classification, 31)
        las.return_number = np.minimum(las.return_number, 7)
        las.number_of_returns = np.minimum(las.number_of_returns, 7)
        las = laspy.convert(las, point_format_id=int(path.stem[-1]))
        with laspy.open(path, "w", header=las.header) as writer:
            for _ in range(copies):
                writer.write_points(las.points)
                las.X = las.X + width
        return
    with path.open("wb") as stream:
        is_ply = path.suffix == ".ply"
        stream.write((PLY_HEADER.format(copies * len(las)) if is_ply else "x,y,z,intensity,class\n").encode())
        for _ in range(copies):
            columns = [*las.xyz.round(3).T, np.asarray(las.intensity), np.asarray(las.classification)]
            if is_ply:
                stream.write(np.rec.fromarrays(columns, VERTEX).tobytes())
            else:
                csv.write_csv(
                    pa.table(columns, names=VERTEX.names), stream, csv.WriteOptions(include_header=False)
                )
            las.X = las.X + width


def fastest(work: Callable[[], object], repeats: int) -> float:
    seconds = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds)


def measure(path: Path, library: str, repeats: int) -> list[str]:
    output = path.with_stem("copy")
    points = open_file(path).info.points
    codes = next(open_file(path).chunks()).codes

    def read() -> None:
        file = open_file(path)
        assert file.info.points == sum(len(chunk) for chunk in file.chunks(["intensity"]))

    def write() -> None:
        labels = (Labels(codes[: points - first]) for first in range(0, points, CHUNK_SIZE))
        open_file(path).write_labelled(output, labels)

    def laspy_read() -> None:
        with laspy.open(path) as reader:
            for _ in reader.chunk_iterator(CHUNK_SIZE):
                pass

    def laspy_write() -> None:
        with laspy.open(path) as reader, laspy.open(output, "w", header=reader.header) as writer:
            for chunk in reader.chunk_iterator(CHUNK_SIZE):
                writer.write_points(chunk)

    works = (laspy_read, laspy_write) if library == "laspy" else (read, write)
    rates = [f"{points / fastest(work, repeats) / 1e6:.1f}" for work in works]
    output.unlink()
    # Unlike getrusage's, this peak is not inherited from the parent.
    peak = int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])
    return [path.name, library, f"{points:,}", *rates, str(peak // 1024)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tile", type=Path)
    parser.add_argument("--points", type=int, default=4_000_000)
    parser.add_argument("--repeats", type=int, default=2)
    parser.add_argument("--files", nargs="+", choices=FILES, default=FILES)
    arguments = parser.parse_args()
    rows = []
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for name in arguments.files:
            with tempfile.TemporaryDirectory() as folder:
                make_file(arguments.tile, path := Path(folder, name), arguments.points)
                for library in ("tfpointseg", "laspy") if path.suffix == ".laz" else ("tfpointseg",):
                    rows.append(pool.submit(measure, path, library, arguments.repeats).result())
    print_table(["file", "library", "points", "read, M/s", "write, M/s", "peak MiB"], rows)


if __name__ == "__main__":
    main()
