"""Surveys with faults in known places, and a labeller that makes just those faults."""

import json
import re
import struct

import numpy as np
import pyogrio

from tests import scenes
from tfpointseg.inference.prediction import predict_files

SIDE = 120
# Across a patch's edge, in metres from a tile's corner.
CORNER = np.array([500_200.0, 5_400_000.0, 100.0])
FAULTS = {
    "spike in the ground": (24, 20),
    "step in the ground": (90, 25),
    "hole in the ground": (25, 90),
    "low confidence": (95, 95),
}
_UNSURE = 100


class ByIntensity:
    """Takes each point's class index from its intensity, to which 100 is added for a low confidence."""

    window = scenes.TINY_WINDOW.model_copy(update={"extent": 256})
    fingerprint = "first"

    def __init__(self, **spec):
        self.spec, self.calls = scenes.SPEC.model_copy(update=spec), 0

    def start(self):
        pass

    def __call__(self, xyz, features, context):
        self.calls += 1
        unsure, classes = np.divmod(features[:, 0].astype(int), _UNSURE)
        return classes, np.where(unsure, 0.5, 0.99).astype(np.float32)

    def probabilities(self, xyz, features, context):
        classes, confidence = self(xyz, features, context)
        own = np.eye(len(self.spec.classes))[classes]
        return own * confidence[:, None] + (1 - own) * (1 - confidence[:, None]) / (own.shape[1] - 1)


def tile(faults=FAULTS, seed=0):
    """A gentle slope with a rightly labelled house. Returns points from `CORNER`, and their intensities."""
    rng = np.random.default_rng(seed)
    xy = rng.uniform(0, SIDE, (2 * SIDE**2, 2))
    z, says = 0.05 * xy[:, 0] + rng.normal(0, 0.02, len(xy)), np.zeros(len(xy))

    def near(place, reach):
        return np.abs(xy - place).max(axis=1) < reach

    house = near((60, 60), 5)
    z[house], says[house] = 9, 2
    for fault in faults:
        place = FAULTS[fault]
        if fault.startswith("spike"):
            z[near(place, 1.5)] += 8
        elif fault.startswith("step"):  # A roof that is called ground.
            z[near(place, 8)] += 4
        elif fault.startswith("hole"):  # A knoll that is called vegetation.
            z += 2.4 * np.exp(-((np.hypot(*(xy - place).T) / 12) ** 2))
            says[near(place, 10)] = 1
        else:
            crown = near(place, 7) & (rng.random(len(xy)) < 0.7)
            z[crown] += rng.uniform(5, 8, crown.sum())
            says[crown] = 2 + _UNSURE
    return np.column_stack([xy, z]), says[:, None]


def write_tile(path, faults=FAULTS, shift=(0, 0, 0), crs=None):
    xyz, says = tile(faults)
    return scenes.write_las(path, xyz + CORNER + shift, says, np.zeros(len(xyz), np.uint8), crs=crs)


def run(folder, labeller=None, report="review.html", **options):
    """Labels `tiles` into `out`."""
    labeller, report = labeller or ByIntensity(), report and folder / report
    return predict_files(labeller, [folder / "tiles"], folder / "out", report=report, **options)


def features(path, layer="places"):
    """A layer's CRS and rows as GDAL reads them, each with its `ring` of corners."""
    about, _, shapes, columns = pyogrio.raw.read(path, layer=layer)
    rows = [dict(zip(about["fields"], values, strict=True)) for values in zip(*columns, strict=True)]
    for row, shape in zip(rows, shapes, strict=True):
        assert struct.unpack_from("<BII", shape) == (1, 3, 1)
        row["ring"] = np.frombuffer(shape, "<f8", offset=13).reshape(-1, 2)
    return about["crs"], rows


def reasons_at(path, x, y, layer="places"):
    """Of the polygons that GDAL finds at a point."""
    about, *_, columns = pyogrio.raw.read(path, layer=layer, bbox=(x, y, x + 0.01, y + 0.01))
    return list(columns[list(about["fields"]).index("reason")])


def page_data(path):
    return json.loads(re.search('<script id="data".*?>(.*?)</script>', path.read_text())[1])
