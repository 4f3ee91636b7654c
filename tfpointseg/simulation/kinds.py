"""What a simulated point lies on, and the class codes that this earns."""

from enum import IntEnum

import numpy as np


class Kind(IntEnum):
    SOIL, ROCK, ROAD, PAVEMENT, WATER, GRASS, CROP, SHRUB, TREE, TRUNK, BUILDING, BRIDGE, WIRE = range(13)
    PYLON, POLE, BOLLARD, BIN, FENCE, WALL, PEDESTRIAN, VEHICLE, CLUTTER = range(13, 22)
    LOW_NOISE, HIGH_NOISE = range(22, 24)


_CODES = {  # ASPRS, NPM3D
    (2, 1): [Kind.SOIL, Kind.ROCK, Kind.ROAD, Kind.PAVEMENT],
    (9, 1): [Kind.WATER],
    (3, 1): [Kind.GRASS],
    (3, 9): [Kind.CROP, Kind.SHRUB, Kind.TREE, Kind.TRUNK],
    (6, 2): [Kind.BUILDING],
    (17, 1): [Kind.BRIDGE],
    (14, 3): [Kind.WIRE],
    (15, 3): [Kind.PYLON],
    (1, 3): [Kind.POLE],
    (1, 4): [Kind.BOLLARD],
    (1, 5): [Kind.BIN],
    (1, 6): [Kind.FENCE, Kind.WALL],
    (1, 7): [Kind.PEDESTRIAN],
    (1, 8): [Kind.VEHICLE],
    (1, 0): [Kind.CLUTTER],
    (7, 0): [Kind.LOW_NOISE],
    (18, 0): [Kind.HIGH_NOISE],
}
ASPRS, NPM3D = np.array([next(key for key in _CODES if kind in _CODES[key]) for kind in Kind], np.uint8).T
_PLANT_TOPS = (0.15, 0.5, 1.5)  # Of what passes for ground, of low vegetation and of medium, in metres.


def asprs_codes(kinds: np.ndarray, heights: np.ndarray) -> np.ndarray:
    """Plants are classed by their points' heights above the terrain."""
    codes = ASPRS[kinds]
    return np.where(codes == 3, 2 + np.searchsorted(_PLANT_TOPS, heights), codes).astype(np.uint8)
