"""Time and memory of an exported model's requests: `python benchmarks/serving.py [--model NAME]`.

A fresh process loads the export into a session, as TensorFlow Serving does. The scene is rolling ground with
bushes, with so few points a voxel that thinning removes almost none: the slowest case for its point count.
"""

import argparse
import multiprocessing
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from tfpointseg.cli.tables import print_table

REPEATS = 3


def scene(count: int) -> np.ndarray:
    """Points in voxels, one above each ground cell."""
    generator = np.random.default_rng(0)
    cells = np.stack(np.divmod(generator.permutation(count), round(count**0.5)), axis=1)
    x, y = (cells + generator.random((count, 2))).T
    bushes = np.maximum(np.sin(x / 5) * np.sin(y / 7), 0) * 12 * generator.random(count)
    return np.stack([x, y, 4 * np.sin(x / 40) + bushes], axis=1) + np.array([6e5, 5e6, 300])


def measure(folder: Path, counts: list[int], native_ops: bool) -> list[list[str]]:
    import tensorflow as tf

    if native_ops:
        from tfpointseg import ops

        ops.native_available()
    tf.get_logger().setLevel("ERROR")
    session = tf.compat.v1.Session(graph=tf.Graph())
    with session.graph.as_default():
        signature = tf.compat.v1.saved_model.load(session, ["serve"], str(folder)).signature_def[
            "serving_default"
        ]

    def seconds(count: int) -> float:
        xyz = scene(count)
        feeds = {signature.inputs["xyz"].name: xyz, signature.inputs["features"].name: xyz[:, 2:]}
        start = time.perf_counter()
        session.run([output.name for output in signature.outputs.values()], feeds)
        return time.perf_counter() - start

    def row(request: str, duration: float) -> list[str]:
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9
        return ["native" if native_ops else "stock", request, f"{duration:.2f}", f"{peak:.2f}"]

    rows = [row("warm-up", seconds(1000))]
    for count in counts:
        rows.append(row(f"{count:,} points", statistics.median(seconds(count) for _ in range(REPEATS))))
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="sitenet")
    parser.add_argument("--points", type=int, nargs="+", default=[50_000, 200_000])
    options = parser.parse_args()

    # A forked child would count this process's memory as its own, so the server starts before TensorFlow.
    context = multiprocessing.get_context("forkserver")
    with (
        ProcessPoolExecutor(1, context, max_tasks_per_child=1) as pool,
        tempfile.TemporaryDirectory() as base,
    ):
        pool.submit(int).result()
        from tfpointseg import models, serving
        from tfpointseg.datasets import DataSpec

        classes = {str(code): (code,) for code in range(1, 10)}
        spec = DataSpec(name="benchmark", classes=classes, features=("intensity",), voxel_size=1.0)
        model = models.create(options.model, spec)
        rows = []
        for native_ops in (False, True):
            folder = serving.export(model, base, native_ops)
            rows += pool.submit(measure, folder, sorted(options.points), native_ops).result()
    print_table(["ops", "request", "seconds", "peak GB"], rows)


if __name__ == "__main__":
    main()
