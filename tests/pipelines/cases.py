"""Small datasets, and readers of what a build wrote that use only TensorFlow's own parser."""

import json
from pathlib import Path

import numpy as np
import yaml

from tests import scenes

INDEX_OF_CODE = {2: 0, 5: 1, 6: 2, 1: -1}


def write_yaml(folder, **changes):
    fields = {
        "name": "town",
        "splits": {"train": "train", **({"val": "val"} if (folder / "val").exists() else {})},
        "features": ["intensity"],
        "classes": {name: list(codes) for name, codes in scenes.CLASSES.items()},
        "ignore": [1, 7],
        "voxel_size": 0.5,
    }
    path = folder / "dataset.yaml"
    fields = {key: value for key, value in (fields | changes).items() if value is not None}
    path.write_text(yaml.safe_dump(fields, sort_keys=False))
    return path


def numbered_town(seed, side=48.0, first=1, shift=(0, 0, 0)):
    """A town whose intensities number its points, so that each can be traced into the records."""
    xyz, _, codes = scenes.town(seed, side)
    assert first + len(xyz) < 2**16
    return xyz + shift, np.arange(first, first + len(xyz), dtype=np.float32)[:, None], codes


def write_part(path, town, rows=slice(None), **options):
    return scenes.write_las(path, *(column[rows] for column in town), **options)


def read_tiles(folder, split):
    import tensorflow as tf

    manifest = json.loads(Path(folder, "manifest.json").read_text())
    tiles = []
    for name in manifest["splits"][split]["shards"]:
        for serialized in tf.data.TFRecordDataset(str(Path(folder, name))).as_numpy_iterator():
            fields = tf.train.Example.FromString(serialized).features.feature
            labels = np.frombuffer(fields["labels"].bytes_list.value[0], "<i2")
            xyz, features = (
                np.frombuffer(fields[it].bytes_list.value[0], "<f4") for it in ("xyz", "features")
            )
            core = fields["core_points"].int64_list.value[0]
            features = features.reshape(len(labels), len(manifest["spec"]["features"]))
            tile = {"xyz": xyz.reshape(-1, 3), "features": features, "labels": labels, "core": core}
            context = np.frombuffer(fields["context"].bytes_list.value[0], "<f4").reshape(-1, 3)
            tiles.append(tile | {"context": context})
    return tiles


def numbers_in(tiles, margins=True):
    parts = [tile["features"][: None if margins else tile["core"], 0] for tile in tiles]
    return np.concatenate(parts).astype(int)


def contents(folder):
    return {str(it.relative_to(folder)): it.read_bytes() for it in Path(folder).rglob("*") if it.is_file()}


def shards(files):
    found = {name: content for name, content in files.items() if name.endswith(".tfrecord")}
    assert found
    return found


def labelled(files):
    return {name: content for name, content in files.items() if not name.startswith(".tfpointseg")}


def write_quarters(folder):
    """One town as four adjoining files."""
    town = scenes.town(9, side=64.0)
    east, north = (town[0][:, axis] - scenes.ORIGIN[axis] > 31 for axis in (0, 1))
    for quarter in range(4):
        write_part(folder / f"row{quarter // 2}/{quarter}.laz", town, east + 2 * north == quarter)
    return folder
