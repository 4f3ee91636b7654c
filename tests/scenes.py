"""Small labelled scenes: sloping ground (2), box buildings (6) and blob trees (5)."""

import laspy
import numpy as np

from tfpointseg.datasets import DataSpec
from tfpointseg.tiling import Window

CLASSES = {"ground": (2,), "vegetation": (5, 3, 4), "building": (6,)}
SPEC = DataSpec(name="town", classes=CLASSES, ignore=(1, 7), features=("intensity",), voxel_size=0.5)
ORIGIN = np.array([651_000.0, 6_860_000.0, 100.0])
TINY_GRIDNET = {
    "window": {"extent": 64, "margin": 12, "points": 1500},
    "widths": [16, 24, 32],
    "depths": [1, 1, 1],
    "neighbors": 12,
}
TINY_WINDOW = Window(**TINY_GRIDNET["window"])


def town(seed, side=48.0):
    """Returns map coordinates, `[n, 1]` intensities and codes, at about six points a square metre."""
    rng = np.random.default_rng(seed)
    xy = rng.uniform(0, side, (int(6 * side**2), 2))
    z = 0.03 * xy[:, 0] + rng.normal(0, 0.02, len(xy))
    codes = np.full(len(xy), 2)
    lots = np.arange(8, side, 16)
    for number, centre in enumerate(rng.permutation([(x, y) for x in lots for y in lots])):
        offset = xy - centre - rng.uniform(-2, 2, 2)
        if number % 2:
            hit = (np.hypot(*offset.T) < 5) & (rng.random(len(xy)) < 0.7)
            z[hit] += rng.uniform(2, 8, hit.sum())
            codes[hit] = 5
        else:
            hit = (np.abs(offset) < rng.uniform(3, 5, 2)).all(axis=1)
            z[hit] += rng.uniform(4, 7)
            codes[hit] = 6
    intensity = (rng.normal(900, 150, len(xy)) - 200 * (codes == 5)).clip(0).round()
    return np.column_stack([xy, z]).round(3) + ORIGIN, intensity[:, None].astype(np.float32), codes


def write_las(path, xyz, features, codes, point_format=6, crs=None, **fields):
    header = laspy.LasHeader(point_format=point_format)
    header.scales, header.offsets = [0.001] * 3, np.floor(np.median(xyz, axis=0)) if len(xyz) else ORIGIN
    if crs:
        header.add_crs(crs)
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    las.intensity, las.classification = features[:, 0].astype(np.uint16), codes
    for name, values in fields.items():
        las[name] = values
    path.parent.mkdir(parents=True, exist_ok=True)
    las.write(path)
    return path


def write_dataset(folder):
    """Two training tiles and one val tile as LAZ. Returns the dataset file."""
    for seed, name in enumerate(["train/a", "train/b", "val/c"]):
        xyz, features, codes = town(seed)
        write_las(folder / f"{name}.laz", xyz + np.array([200.0 * seed, 0, 0]), features, codes)
    path = folder / "dataset.yaml"
    path.write_text(
        "name: town\n"
        "splits: {train: train/*.laz, val: val/*.laz}\n"
        "features: [intensity]\n"
        "classes: {ground: [2], vegetation: [5, 3, 4], building: [6]}\n"
        "ignore: [1, 7]\n"
        "voxel_size: 0.5\n"
    )
    return path


def town_cloud(seed, side=48.0):
    xyz, features, codes = town(seed, side)
    return {"xyz": xyz, "labels": codes, "intensity": features[:, 0]}
