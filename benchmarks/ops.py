"""Times the CPU ops beside the peers that are installed, and prints Markdown tables.

    pip install pgeof pykdtree fpsample open3d-cpu
    python benchmarks/ops.py SCAN...

The scans are joined into one cloud. Every search includes building its tree, every peer may use all cores,
and each time is the fastest of a few runs.
"""

import argparse
import importlib
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.io import ReadOptions, open_file

Work = Callable[[], object]
# A peer gets its own module, named by the key.
Peers = dict[str, Callable[[Any], object]]
Row = tuple[str, Work, Peers]


def milliseconds(work: Work) -> float:
    """At least two runs, and more while they are quick."""
    seconds: list[float] = []
    while len(seconds) < 2 or (sum(seconds) < 0.3 and len(seconds) < 20):
        start = time.perf_counter()
        work()
        seconds.append(time.perf_counter() - start)
    return min(seconds) * 1e3


def whole(points: np.ndarray) -> tuple[tf.Tensor, tf.Tensor]:
    return tf.constant(points), tf.constant([0, len(points)])


def thin(points: np.ndarray, cell_size: float) -> np.ndarray:
    return points[ops.grid_sample(*whole(points), cell_size).indices.numpy()]


def open3d_search(open3d: Any, points: np.ndarray, queries: np.ndarray, k: int, radius: float) -> object:
    search = open3d.core.nns.NearestNeighborSearch(open3d.core.Tensor.from_numpy(points))
    if radius == np.inf:
        search.knn_index()
        return search.knn_search(open3d.core.Tensor.from_numpy(queries), k)
    search.hybrid_index(radius)
    return search.hybrid_search(open3d.core.Tensor.from_numpy(queries), radius, k)


def search_row(name: str, points: np.ndarray, queries: np.ndarray, k: int, radius: float = np.inf) -> Row:
    bounded = radius < np.inf
    clouds = whole(points)
    return (
        name,
        partial(
            ops.nearest_neighbors, *clouds, *(clouds if queries is points else whole(queries)), k, radius
        ),
        {
            "pgeof": lambda pgeof: (
                pgeof.radius_search(points, queries, radius, k)
                if bounded
                else pgeof.knn_search(points, queries, k)
            ),
            "pykdtree.kdtree": lambda module: module.KDTree(points).query(
                queries, k, distance_upper_bound=radius if bounded else None, sqr_dists=True
            ),
            "scipy.spatial": lambda module: module.KDTree(points, balanced_tree=False).query(
                queries, k, distance_upper_bound=radius, workers=-1
            ),
            "open3d": lambda open3d: open3d_search(open3d, points, queries, k, radius),
        },
    )


def uneven(points: np.ndarray) -> np.ndarray:
    """A part of the scan, a copy of it shrunk a thousandfold, 5,000 duplicates and 20 far strays."""
    rng = np.random.default_rng(0)
    part = points[:50_000]
    pieces = [
        part,
        part[0] + (part - part[0]) / 1000,
        np.tile(part[-1], (5000, 1)),
        rng.normal(size=(20, 3)) * 1e7,
    ]
    return rng.permutation(np.concatenate(pieces)).astype(np.float32)


def point_rows(raw: np.ndarray, cell: float) -> Iterator[Row]:
    thinned, hard, reach = thin(raw, cell), uneven(raw), 3 * cell
    crop = thinned[:5000]
    yield search_row(f"16 nearest, {len(raw):,} raw", raw, raw, 16)
    yield search_row(f"32 nearest within {reach:g} m, raw", raw, raw, 32, reach)
    yield search_row(f"16 nearest, {len(thinned):,} thinned", thinned, thinned, 16)
    yield search_row(f"16 nearest within {reach:g} m, thinned", thinned, thinned, 16, reach)
    yield search_row(f"16 nearest within {reach:g} m, {len(crop):,} thinned", crop, crop, 16, reach)
    yield search_row("nearest thinned point to each raw one", thinned, raw, 1)
    yield search_row("3 nearest thinned points to each raw one", thinned, raw, 3)
    yield search_row(f"16 nearest, {len(hard):,} with a clump, duplicates and strays", hard, hard, 16)
    doubles = raw.astype(np.float64)
    yield (
        f"grid sampling at {cell:g} m, raw",
        partial(ops.grid_sample, *whole(raw), cell),
        {
            "open3d": lambda o3d: o3d.geometry.PointCloud(
                o3d.utility.Vector3dVector(doubles)
            ).voxel_down_sample(cell)
        },
    )
    batch, steps = np.resize(thinned, (16, 8192, 3)), np.arange(17)
    pool = ThreadPoolExecutor()
    yield (
        "farthest points, 16 x 8,192 to 1,024",
        partial(ops.farthest_point_sample, tf.constant(batch.reshape(-1, 3)), steps * 8192, steps * 1024),
        {
            "fpsample": lambda fpsample: list(
                pool.map(lambda cloud: fpsample.bucket_fps_kdline_sampling(cloud, 1024, h=5), batch)
            )
        },
    )
    clouds = whole(thinned)
    yield (
        f"ball query, k = 32, {reach:g} m, thinned",
        partial(ops.ball_query, *clouds, *clouds, 32, reach),
        {},
    )
    yield f"octant search, {reach:g} m, thinned", partial(ops.octant_search, *clouds, reach), {}


def peer_times(peers: Peers) -> dict[str, float]:
    times = {}
    for name, work in peers.items():
        try:
            module = importlib.import_module(name)
        except ImportError:
            continue
        times[name.partition(".")[0]] = milliseconds(partial(work, module))
    return times


def print_point_table(raw: np.ndarray, cell: float) -> None:
    print("| work | ms | peers, ms | against the fastest |\n|---|--:|---|--:|")
    for name, ours, peers in point_rows(raw, cell):
        own, others = milliseconds(ours), peer_times(peers)
        listing = ", ".join(f"{peer} {others[peer]:.1f}" for peer in sorted(others, key=others.__getitem__))
        print(
            f"| {name} | {own:.1f} | {listing} | {f'{min(others.values()) / own:.1f}x' if others else ''} |"
        )


def forward_and_backward(forward: Callable[[tf.Tensor], tf.Tensor], values: tf.Tensor) -> Work:
    @tf.function
    def step(values: tf.Tensor) -> tf.Tensor:
        with tf.GradientTape() as tape:
            tape.watch(values)
            output = forward(values)
        return tf.convert_to_tensor(tape.gradient(output, values, output))

    return partial(step, values)


def batch_norm(values: tf.Tensor) -> tf.Tensor:
    mean, variance = ops.channel_moments(values)
    scale = tf.math.rsqrt(variance + 1e-5)
    return ops.scale_shift(values, scale, -mean * scale, relu=True)


def print_feature_table(points: np.ndarray) -> None:
    clouds = whole(points)
    table = ops.nearest_neighbors(*clouds, *clouds, 16).indices
    layers: dict[str, Callable[[tf.Tensor], tf.Tensor]] = {
        "neighbour max": lambda values: ops.neighbor_max(values, table),
        "neighbour attention": lambda values: ops.neighbor_attention(values, values, table),
        "batch norm and ReLU": batch_norm,
    }
    print(f"\n| forward and backward, {len(points):,} points, k = 16 | ms | stock ops, ms | speed-up |")
    print("|---|--:|--:|--:|")
    for name, layer in layers.items():
        for channels in (32, 128):
            values = tf.random.normal([len(points), channels], seed=0)
            own = milliseconds(forward_and_backward(layer, values))
            with ops.stock_ops():
                stock = milliseconds(forward_and_backward(layer, values))
            print(f"| {name}, {channels} channels | {own:.2f} | {stock:.1f} | {stock / own:.1f}x |")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("scans", type=Path, nargs="+")
    parser.add_argument("--cell", type=float, default=0.35, help="the voxel size in metres")
    options = parser.parse_args()
    if not ops.native_available():
        parser.error("the op library is not built")
    xyz = np.concatenate(
        [chunk.xyz for path in options.scans for chunk in open_file(path, ReadOptions()).chunks()]
    )
    raw = (xyz - np.median(xyz, axis=0)).astype(np.float32)
    print_point_table(raw, options.cell)
    print_feature_table(thin(raw, options.cell)[:25_000])


if __name__ == "__main__":
    main()
