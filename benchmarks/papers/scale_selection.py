"""PointSIFT, "Effectiveness of Scale Selection": `python -m benchmarks.papers.scale_selection`.

A network learns from coordinates which of four shapes each point lies on. Shapes come in three sizes, matched
to the reach of its first module's three units. A shape's estimated size is the unit with the highest mean
squared activation. The same network untrained is the control, since geometry alone may favour a unit.
"""

import itertools
from typing import Any

import keras
import numpy as np
import tensorflow as tf

import tfpointseg
from benchmarks.papers.arguments import argument_parser
from benchmarks.papers.verdicts import mean_and_each
from tfpointseg.cli.tables import print_table
from tfpointseg.datasets import DataSpec
from tfpointseg.layers import Cloud
from tfpointseg.layers.cloud import Packing
from tfpointseg.models import PointSIFTNet

SHAPES = ("disc", "square", "sphere", "cube")
HALF_WIDTHS = (1.5, 3.0, 4.5)  # In point spacings. One octant step covers about 1.5.
TEST_SHAPES, BATCH = 1_000, 16
_SETTLING_BATCHES = 50  # The moving statistics then keep 0.5% of their first values.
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


class ShapeNet(PointSIFTNet):
    """Reads coordinates, as the paper's network does, in place of the encoded heights."""

    def build_network(self, channels: int) -> int:
        return super().build_network(3)

    def point_logits(self, cloud: Cloud, features: tf.Tensor, training: bool = False, *_: Any) -> tf.Tensor:
        return self.classifier(self.network(cloud, cloud.xyz, training))


def as_inputs(xyz: np.ndarray) -> dict[str, np.ndarray]:
    return {"xyz": xyz, "features": xyz[..., :0], "mask": np.isfinite(xyz[..., 0])}


def as_cloud(xyz: np.ndarray) -> Cloud:
    packing = Packing(np.isfinite(xyz[..., 0]))
    return Cloud(packing.flatten(xyz), packing.row_splits)


def scales(model: ShapeNet, cloud: Cloud, training: bool = False) -> list[tf.Tensor]:
    return model.down_modules[0].scales(model.entry(cloud.xyz, training=training), cloud, training)


def selection(outputs: list[tf.Tensor], cloud: Cloud, sizes: np.ndarray) -> dict[str, float]:
    sums = [np.add.reduceat(np.square(output).sum(axis=1), cloud.row_splits[:-1]) for output in outputs]
    energies = np.array(sums) / np.diff(cloud.row_splits)
    chosen = energies.argmax(axis=0)
    # Each unit ends in a batch norm, whose scale the next layer can undo, so its level means nothing.
    relative = (energies / energies.mean(axis=1, keepdims=True)).argmax(axis=0)
    pairings = list(itertools.permutations(range(len(outputs))))
    return {
        "shapes that choose the commonest unit": np.bincount(chosen).max() / len(chosen),
        "size right, unit i for size i": np.mean(chosen == sizes),
        "size right, best pairing": max(np.mean(np.take(it, chosen) == sizes) for it in pairings),
        "size right, each unit against its own mean": np.mean(relative == sizes),
    }


def run(seed: int, shapes: int, epochs: int) -> tuple[dict[str, float], dict[str, float]]:
    """The measures before and after training."""
    keras.utils.set_random_seed(seed)
    rng = np.random.default_rng(seed)
    classes = {name: (code,) for code, name in enumerate(SHAPES)}
    spec = DataSpec(name="shapes", classes=classes, features=(), voxel_size=1)
    options = {"stem": 32, "module_radii": (2.5, 5, 10, 20), "down_depths": (3, 3, 0, 0), "residual": False}
    model = tfpointseg.models.create(ShapeNet, spec, **options)
    xyz, labels, sizes = generate(TEST_SHAPES, rng)
    cloud = as_cloud(xyz)

    def measure() -> dict[str, float]:
        right = (np.argmax(model(as_inputs(xyz)), axis=-1) == labels)[labels >= 0]
        return {"points given the right shape": right.mean(), **selection(scales(model, cloud), cloud, sizes)}

    for _ in range(_SETTLING_BATCHES):
        scales(model, as_cloud(generate(BATCH, rng)[0]), training=True)
    untrained = measure()
    model.compile(keras.optimizers.Adam(3e-3), tfpointseg.losses.PointCrossentropy())
    points, truth, _ = generate(shapes, rng)
    model.fit(as_inputs(points), truth, batch_size=BATCH, epochs=epochs, verbose=0)
    return untrained, measure()


if __name__ == "__main__":
    parser = argument_parser(__doc__, records=False)
    parser.add_argument("--shapes", type=int, default=10_000)
    parser.add_argument("--epochs", type=int, default=5)
    arguments = parser.parse_args()
    stages = list(zip(*(run(it, arguments.shapes, arguments.epochs) for it in arguments.seeds), strict=True))
    print_table(
        ["share (each seed)", "untrained", "trained"],
        ([name, *(mean_and_each([it[name] for it in stage]) for stage in stages)] for name in stages[0][0]),
    )
