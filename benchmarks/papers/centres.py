"""What ADConv's random centres miss: `python -m benchmarks.papers.centres RECORDS`.

The share of each level's points that lie in no centre's ball, and so reach no coarser level, in training
crops and in the windows that label the val split. It depends only on the draw, so nothing is trained.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import tensorflow as tf

import tfpointseg
from benchmarks.papers.arguments import argument_parser
from tfpointseg.cli.tables import print_table
from tfpointseg.datasets import Dataset
from tfpointseg.layers import Cloud, farthest_rows, random_rows, subset
from tfpointseg.layers.cloud import Packing
from tfpointseg.models import SegmentationModel

CROPS = 32
DRAWS = {
    "random, seed 0": partial(random_rows, seed=0),
    "random, seed 1": partial(random_rows, seed=1),
    "farthest points": farthest_rows,
}


def crops(records: tfpointseg.Records, model: SegmentationModel, seed: int = 0) -> Cloud:
    inputs, _ = next(iter(records.dataset("train", model, CROPS, seed=seed)))
    packing = Packing(inputs["mask"])
    return Cloud(packing.flatten(inputs["xyz"]) / records.spec.voxel_size, packing.row_splits)


def windows(records: tfpointseg.Records, model: SegmentationModel) -> Cloud:
    """Those of each val file, thinned as prediction thins them."""
    voxel, parts = records.spec.voxel_size, []
    grid = model.window.grid(voxel)
    for file in Dataset.from_dict(records.manifest.dataset).files("val"):
        xyz = np.concatenate([chunk.xyz for chunk in file.chunks()])
        for tile, rows in grid.route(xyz):
            if grid.in_core(tile, xyz[rows]).any():
                parts.append(xyz[rows] / voxel - np.floor(xyz[rows[0]] / voxel))
    splits = tf.constant(np.cumsum([0, *map(len, parts)]), tf.int32)
    return Cloud(tf.constant(np.concatenate(parts), tf.float32), splits).thinned(1.0)[0]


def missed(model: SegmentationModel, cloud: Cloud, draw: Callable[..., tf.Tensor]) -> Iterator[float]:
    for ratio, radius in zip(model.ratios, model.radii, strict=True):
        coarse = subset(cloud, draw(cloud, ratio))
        yield float(np.mean(coarse.nearest(cloud, 1, radius).indices < 0))
        cloud = coarse


def main() -> None:
    records = tfpointseg.Records(argument_parser(__doc__, seeds=False).parse_args().records)
    model = tfpointseg.models.create("adconvnet_sagc", records.spec)
    clouds = {"crops": crops(records, model), "windows": windows(records, model)}
    print_table(
        ["draw", "in", *(f"level {level}" for level in range(len(model.radii)))],
        (
            [name, place, *(f"{share:.3f}" for share in missed(model, cloud, draw))]
            for name, draw in DRAWS.items()
            for place, cloud in clouds.items()
        ),
    )
    for place, cloud in clouds.items():
        sizes = np.diff(cloud.row_splits)
        # Weighted by points, as a score is.
        seen = np.repeat(np.ceil(sizes * np.prod(model.ratios)), sizes)
        low, middle, high = np.quantile(seen, (0.05, 0.5, 0.95))
        print(f"In {place}, SAGC attends over {middle:.0f} points (5% to 95%: {low:.0f} to {high:.0f}).")


if __name__ == "__main__":
    main()
