"""The ways to colour a cloud, shared by the picture and the page."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle

import numpy as np

from tfpointseg.datasets.schema import IGNORED, Schema
from tfpointseg.viz.cloud import Cloud

CEILING = "ceiling"
_NO_CLASS = "no class"
_PALE = "#dcdfe3"
_HEIGHT_BANDS = 24
_MOST_CLASSES = 60
# Each goes to the first free class with a word that starts so, and scenes look as people expect.
_COLOUR_OF_WORD = {
    "low.veg": "#c3dd7a",
    "medium.veg": "#8cc663",
    "veg|natural|tree": "#4ca456",
    "ground|floor|road": "#b9b2a6",
    "building|wall": "#eaa15f",
    "water": "#59b7e8",
    r"cars?\b|vehicle": "#3f7fe0",
    "pole": "#e0342f",
    "pedestrian|person": "#f058b8",
}
_OTHER_COLOURS = (
    "#8d5fd3 #17bfc7 #f7d929 #8c5a3c #3f7fe0 #e0342f #4ca456 #f058b8 #eaa15f #23407a #a3c720 #9c1f4b "
    "#0e7468 #c9aef0 #ff7a1a #9fd8f5 #6b6f12 #ffb8b8 #505860 #a8ecc0"
)


@dataclass
class Colouring:
    """Points in groups of one colour each.

    Attributes:
        groups: int `[n]`, an index into `names` and `colours`.
        names: What each group is.
        colours: As `#rrggbb`.
        scale: The lowest and highest value and their unit, where the groups are even bands of a quantity.
    """

    groups: np.ndarray
    names: list[str]
    colours: list[str]
    scale: tuple[float, float, str] | None = None


def class_colours(names: Sequence[str]) -> list[str]:
    chosen: dict[str, str] = {}
    for word, colour in _COLOUR_OF_WORD.items():
        pattern = re.compile(f"(?<![a-z])({word})", re.IGNORECASE)
        matches = [name for name in names if name not in chosen and pattern.search(name)]
        chosen |= dict.fromkeys(matches[:1], colour)
    spare = cycle([colour for colour in _OTHER_COLOURS.split() if colour not in chosen.values()])
    return [chosen.get(name) or next(spare) for name in names]


def group_legend(classes: Sequence[str]) -> tuple[list[str], list[str]]:
    """The names and colours that `class_groups` indexes."""
    names = [*classes[:_MOST_CLASSES], *["all others"] * (len(classes) > _MOST_CLASSES)]
    return [*names, _NO_CLASS], [*class_colours(names), _PALE]


def class_groups(codes: np.ndarray, classes: Mapping[str, Sequence[int]]) -> np.ndarray:
    """Each code's place in the legend, which merges the classes that no legend could list."""
    return _groups(_class_indices(codes, classes), len(classes))


def _groups(indices: np.ndarray, classes: int) -> np.ndarray:
    return np.where(indices == IGNORED, min(classes, _MOST_CLASSES + 1), indices.clip(max=_MOST_CLASSES))


def _class_indices(codes: np.ndarray, classes: Mapping[str, Sequence[int]]) -> np.ndarray:
    if not classes:
        return np.full(len(codes), IGNORED)
    schema = Schema(name="", classes={name: tuple(own) for name, own in classes.items()}, ignore_others=True)
    return schema.class_indices(codes, "")


def _by_class(indices: np.ndarray, names: list[str]) -> Colouring:
    return Colouring(_groups(indices, len(names)), *group_legend(names))


def _by_value(
    values: np.ndarray, low: float, high: float, unit: str, bands: int, colour_map: str
) -> Colouring:
    from matplotlib import colormaps, colors  # Slow to import, and a review needs none of it.

    edges = np.linspace(low, high, bands + 1)
    names = [f"{edges[band]:.1f} to {edges[band + 1]:.1f} {unit}".strip() for band in range(bands)]
    colours = [colors.to_hex(colour) for colour in colormaps[colour_map](np.linspace(0.08, 0.95, bands))]
    return Colouring(np.searchsorted(edges[1:-1], values, side="right"), names, colours, (low, high, unit))


def make_colourings(cloud: Cloud, classes: Mapping[str, Sequence[int]]) -> dict[str, Colouring]:
    """Every colouring that the cloud allows, the most telling first."""
    indices = {name: _class_indices(codes, classes) for name, codes in cloud.codes().items()}
    colourings = {name: _by_class(own, list(classes)) for name, own in indices.items()}
    if len(indices) == 2:
        groups = np.where(indices["truth"] == IGNORED, 2, indices["prediction"] != indices["truth"])
        colourings["error"] = Colouring(
            groups, ["right", "wrong", "not scored"], ["#a9bccd", "#e5261f", "#efe6c8"]
        )
    if cloud.confidence is not None and not ((cloud.confidence < 0) | (cloud.confidence > 1)).any():
        colourings["confidence"] = _by_value(np.nan_to_num(cloud.confidence), 0, 1, "", 10, "viridis")
    low, high = np.quantile(cloud.xyz[:, 2], (0.01, 0.99))
    colourings["height"] = _by_value(cloud.xyz[:, 2], low, max(high, low + 0.1), "m", _HEIGHT_BANDS, "turbo")
    return colourings if classes else {"height": colourings["height"]} | colourings


def classing_of(name: str, colourings: Mapping[str, Colouring]) -> str | None:
    """The colouring whose classes say which points are hidden while the colouring `name` is shown."""
    by_class = [other for other in ("truth", "prediction") if other in colourings]
    return name if name in by_class else next(iter(by_class), None)
