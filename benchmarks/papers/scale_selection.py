"""PointSIFT, "Effectiveness of Scale Selection": `python -m benchmarks.papers.scale_selection`.

A module of three units learns to tell which of four shapes each point lies on. Shapes come in three sizes,
matched to the units' reach. A shape's estimated size is the unit with the highest mean squared activation.
"""

import itertools

import keras
import numpy as np
import tensorflow as tf

import tfpointseg
from benchmarks.papers.runner import argument_parser, mean_and_each
from tfpointseg.cli.tables import print_table
from tfpointseg.layers import Cloud, PointSIFT
from tfpointseg.layers.cloud import Packing

SHAPES = ("disc", "square", "sphere", "cube")
HALF_WIDTHS = (1.5, 3.0, 4.5)  # In point spacings. One octant step covers about 1.5.
TRAINING_SHAPES, TEST_SHAPES = 10_000, 1_000
_ROOM = 6 * int(2 * max(HALF_WIDTHS)) ** 2  # The points of the largest cube.


def surface(shape: str, half_width: float, rng: np.random.Generator) -> np.ndarray:
    """Random points, one a unit of area, on the shape turned at random."""
    area = {"disc": np.pi, "square": 4, "sphere": 4 * np.pi, "cube": 24}[shape] * half_width**2
    points = rng.uniform(-1, 1, (int(area), 3))
    if shape in ("disc", "sphere"):
        points = rng.normal(size=points.shape) * [1, 1, shape == "sphere"]
        points /= np.linalg.norm(points, axis=1, keepdims=True)
    if shape == "disc":
        points *= np.sqrt(rng.random((len(points), 1)))
    elif shape == "square":
        points[:, 2] = 0
    elif shape == "cube":
        points[np.arange(len(points)), rng.integers(0, 3, len(points))] = rng.choice([-1, 1], len(points))
    return half_width * points @ np.linalg.qr(rng.normal(size=(3, 3)))[0]


def generate(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Coordinates padded with NaN, labels padded with -1, and each shape's size."""
    xyz, labels = np.full((count, _ROOM, 3), np.nan, np.float32), np.full((count, _ROOM), -1)
    sizes = rng.integers(0, len(HALF_WIDTHS), count)
    for number, shape in enumerate(rng.integers(0, len(SHAPES), count)):
        points = surface(SHAPES[shape], HALF_WIDTHS[sizes[number]], rng)
        xyz[number, : len(points)], labels[number, : len(points)] = points, shape
    return xyz, labels, sizes


def selection(module: PointSIFT, xyz: np.ndarray, sizes: np.ndarray) -> tuple[float, float]:
    """How often unit i is the most active on size i; and the same for the best pairing of units and sizes."""
    packing = Packing(np.isfinite(xyz[..., 0]))
    cloud = Cloud(packing.flatten(xyz), packing.row_splits)
    outputs = module.scales(tf.ones_like(cloud.xyz[:, :1]), cloud)
    energies = [np.add.reduceat(np.square(output).sum(axis=1), cloud.row_splits[:-1]) for output in outputs]
    chosen = np.argmax(energies, axis=0)
    scores = [
        np.mean(np.take(order, chosen) == sizes) for order in itertools.permutations(range(len(outputs)))
    ]
    return scores[0], max(scores)


def run(seed: int) -> dict[str, float]:
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    module, points = PointSIFT(radius=2.5, units=32, depth=len(HALF_WIDTHS)), keras.Input((None, 3))
    features = module(keras.ops.ones_like(points[..., :1]), points)
    model = keras.Model(points, keras.layers.Dense(len(SHAPES))(features))
    model.compile(keras.optimizers.Adam(3e-3), tfpointseg.losses.PointCrossentropy())
    model.fit(*generate(TRAINING_SHAPES, rng)[:2], batch_size=16, verbose=0)

    xyz, labels, sizes = generate(TEST_SHAPES, rng)
    in_order, best = selection(module, xyz, sizes)
    return {
        "points given the right shape": np.mean((np.argmax(model(xyz), axis=-1) == labels)[labels >= 0]),
        "size right, unit i for size i": in_order,
        "size right, best pairing": best,
    }


if __name__ == "__main__":
    results = [run(seed) for seed in argument_parser(__doc__, records=False).parse_args().seeds]
    print_table(
        ["measure", "share (each seed)"],
        ([name, mean_and_each([result[name] for result in results])] for name in results[0]),
    )
