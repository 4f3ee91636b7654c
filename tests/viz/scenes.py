"""A scene and a report whose names would break a careless page."""

import numpy as np
from matplotlib.colors import rgb_to_hsv, to_rgb

from tests.datasets.scans import ground
from tfpointseg.datasets import Schema

MARKUP = '</script><b>$x^$</b><img src=x onerror="document.title=1">'
SCHEMA = Schema(name="town", classes={"water": (9,), "building": (6,), "tree": (5, 4), MARKUP: (64,)})
BLUE, ORANGE, GREEN, RED = "#59b7e8", "#eaa15f", "#4ca456", "#e5261f"


def town():
    """A lake at survey coordinates with a roof and a tree above it; the tree is mistaken for a building."""
    parts = [
        ground(20_000, 40),
        ground(2_000, 12, (4, 4, 5)),
        ground(1_000, 8, (26, 26, 6)),
        ground(20, 1, (0, 39, 1)),
    ]
    counts = [len(part) for part in parts]
    xyz = np.concatenate(parts) + np.array([651_000, 6_860_000, 30])
    return xyz, np.repeat([9, 6, 6, 64], counts), np.repeat([9, 6, 4, 64], counts)


def share_of(image, colour):
    """The share of an image that has this colour's hue, in any shade."""
    hsv, hue = rgb_to_hsv(image[::3, ::3, :3]), rgb_to_hsv(to_rgb(colour))[0]
    return ((np.abs(hsv[..., 0] - hue) < 0.02) & (hsv[..., 1] > 0.4)).mean()


REPORT = {
    "miou": 0.625,
    "overall_accuracy": 0.8,
    "points": 10_000,
    "classes": ["ground", MARKUP, "sofa"],
    "iou": {"ground": 0.75, MARKUP: 0.5, "sofa": None},
    "support": {"ground": 8_000, MARKUP: 2_000, "sofa": 0},
    "confusion": [[6_000, 2_000, 0], [0, 2_000, 0], [0, 0, 0]],
    "scenes": [
        {"path": "good.laz", "points": 6_000, "miou": 0.9, "overall_accuracy": 0.95},
        {"path": f"{MARKUP}.laz", "points": 4_000, "miou": 0.3, "overall_accuracy": 0.575},
        {"path": "empty.laz", "points": 0, "miou": None, "overall_accuracy": None},
    ],
}
