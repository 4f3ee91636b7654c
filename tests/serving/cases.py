"""Models and scenes for the serving tests."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from tests.ops.cases import scan
from tfpointseg import models
from tfpointseg.datasets import DataSpec
from tfpointseg.layers.cloud import Cloud
from tfpointseg.tiling import Window

# Neither names nor codes are in order, one code needs all 32 bits, and 0 is a class's.
SPEC = DataSpec(
    name="yard",
    classes={"wall": (40, 41), "ground": (0,), 'b"ush\N{EM DASH}<é>': (4_000_000_000,)},
    unlabelled_code=99,
    features=("intensity", "red"),
    voxel_size=0.15,
)
CODES = np.array([40, 0, 4_000_000_000])


def scene(count, seed=0):
    """Map coordinates, which float32 would round to half a metre, and raw features."""
    xyz = scan(count, seed) + np.array([612_345.678, 5_412_345.678, 321.0])
    features = np.random.default_rng(seed).random((count, 2)) * [3000, 1]
    return xyz, features.astype(np.float32)


def small_model(spec=SPEC, seed=0):
    """A gridnet that exports in a moment, with tiles of 4.8 m."""
    window = Window(extent=32, margin=8, points=500)
    return varied_model("gridnet", spec, seed, widths=(8,), depths=(1,), window=window)


def varied_model(name, spec=SPEC, seed=0, **options):
    """An untrained model that gives each class to many points, so that agreeing with it means something."""
    keras.utils.set_random_seed(seed)
    model = models.create(name, spec, **options)
    xyz, features = scene(3000)
    points = Cloud(tf.constant((xyz - xyz[0]) / spec.voxel_size, tf.float32), tf.constant([0, 3000]))
    cloud, sample = points.thinned(1.0)
    features = tf.gather(features[:, : len(spec.features)], sample.indices)
    logits = model.point_logits(cloud, features).numpy()
    spread = logits.std(axis=0)
    model.classifier.kernel.assign(model.classifier.kernel / spread)
    model.classifier.bias.assign((model.classifier.bias - logits.mean(axis=0)) / spread)
    return model


def assert_same_labels(actual, expected):
    assert np.unique(expected, return_counts=True)[1].max() < 0.9 * len(expected)
    assert actual.shape == expected.shape
    assert np.mean(actual == expected) >= 0.999


@contextmanager
def server_process(base_path, *options):
    """Yields the address of a server in a process that cannot import tfpointseg."""
    command = [sys.executable, Path(__file__).with_name("server.py"), base_path, *options]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        address = process.stdout.readline().strip()
        assert address, "the server did not start"
        yield address
