"""Runs a page's Python blocks in order, with the names that its text leaves to the reader."""

import json
import sys

import numpy as np

import tfpointseg

RNG = np.random.default_rng(0)


def formats():
    return {"classify": lambda xyz, features: np.full(len(xyz), 2)}


def models():
    import keras
    import tensorflow as tf

    points, rgb = RNG.random((2, 2, 100, 3), np.float32)
    padded = {"points": points, "rgb": rgb, "labels": RNG.integers(13, size=(2, 100))}
    flat = {
        "xyz": tf.constant(points[0]),
        "features": tf.constant(rgb[0]),
        "row_splits": tf.constant([0, 100]),
    }
    return training() | padded | flat | {"keras": keras, "records": tfpointseg.Records("records/street")}


def ops():
    return dict(zip(("points", "features"), RNG.random((2, 100, 3), np.float32), strict=True))


def pictures():
    tile = next(tfpointseg.io.open_file("tile.laz").chunks())
    records = tfpointseg.Records("records/street")
    return {"xyz": tile.xyz, "labels": tile.codes, "codes": tile.codes, "records": records}


def simulation():
    tile = next(tfpointseg.io.open_file("tile.laz").chunks(["intensity"]))
    return {"xyz": tile.xyz, "codes": tile.codes, "features": {"intensity": tile.features[:, 0]}}


def training():
    import tensorflow as tf

    return {"tf": tf, "tfpointseg": tfpointseg}


GIVENS = {f"{page.__name__}.md": page for page in (formats, models, ops, pictures, simulation, training)}

if __name__ == "__main__":
    names = {"__name__": "__main__"}
    for number, block in enumerate(json.load(sys.stdin), 1):
        names |= GIVENS.get(sys.argv[1], dict)()
        exec(compile(block, f"{sys.argv[1]}, block {number}", "exec"), names)
