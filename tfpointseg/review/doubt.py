"""How likely each cell is to be wrong, and why.

A network with one hidden layer turns a few signs into the chance that the terrain is over 0.5 m off.
`benchmarks/doubt.py --fit` writes its weights.
"""

import functools
import json
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.special import expit

REASONS = ("low confidence", "hole in the ground", "spike in the ground", "step in the ground")
_UNSURE, _HOLE, _SPIKE, _STEP = range(len(REASONS))
WEIGHTS = Path(__file__).with_name("doubt.json")
NOTABLE = np.float32(0.125)  # The least doubt of a cell in a place.
_BREAK = 0.7  # Metres.
_USUAL_UNSURE = 0.17
_WIDEST_GAP = 16
_TALLEST = 10.0  # Metres of a spike or step that add to its weight.


def judge(cells: np.ndarray, terrain: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a raster of `grid.CELL`: the doubt from 0 to 1, its weight in a ranking, and one of `REASONS`."""
    # Some doubt is everywhere, as between low and medium vegetation, and only its excess tells.
    unsure = 2 * (_ratio(cells["unsure"], cells["points"], 5) - _USUAL_UNSURE).clip(0)
    if terrain is None:
        return unsure, unsure, np.full(cells.shape, _UNSURE)
    if (lost := np.isnan(terrain)).all():
        return np.ones(cells.shape), np.ones(cells.shape), np.full(cells.shape, _HOLE)
    terrain = bridged(terrain)
    found = signs(cells, terrain)
    off = _chance(found)
    off[lost] = 1

    # A spike or pit stands out all round, and a step only bends the terrain.
    spike = np.maximum(_peaks(terrain), _peaks(-terrain))
    bend = np.abs(terrain - _mean(terrain, 5))
    reason = np.where(found["gap"] > np.log(2), _HOLE, np.where(bend > 0.2, _STEP, _UNSURE))
    reason[ndimage.maximum_filter(spike > _BREAK, 3)] = _SPIKE
    # A doubtful class or a plain break in the terrain is worth a look, but after the likely errors.
    height = np.maximum(spike, bend).clip(max=_TALLEST)
    unsure, off = unsure.clip(max=NOTABLE), np.maximum(off, NOTABLE * (height > _BREAK))
    reason[unsure > off] = _UNSURE
    return np.maximum(off, unsure), np.maximum(off * (1 + height), unsure), reason


def bridged(terrain: np.ndarray) -> np.ndarray:
    """With the nearest height where no ground is in reach."""
    if not (lost := np.isnan(terrain)).any():
        return terrain
    return terrain[*ndimage.distance_transform_edt(lost, return_distances=False, return_indices=True)]


def signs(cells: np.ndarray, terrain: np.ndarray) -> dict[str, np.ndarray]:
    """Most are logarithms, with a floor below which they say nothing."""
    occupied, has_ground, lowest = cells["points"] > 0, cells["ground"] > 0, cells["lowest"]
    gap = ndimage.distance_transform_edt(~has_ground) if has_ground.any() else np.full(cells.shape, np.inf)
    gap = gap.clip(max=_WIDEST_GAP).astype(np.float32)
    slope, roughness = np.hypot(*np.gradient(terrain)), np.abs(terrain - _mean(terrain, 3))
    ground_points = np.maximum(cells["ground"], 1)
    unsure_ground = cells["ground_unsure"] / ground_points
    return {
        "gap": np.log(gap + 0.5),
        "gaps nearby": np.log(_mean(gap, 5) + 0.2),
        "ground share": np.log(_ratio(cells["ground"], cells["points"], 5) + 0.01),
        "ground density": np.log(_mean(cells["ground"], 3).clip(0) + 0.05),
        "thick ground": np.log(cells["ground_spread"] / ground_points + 0.03),
        "slope": np.log(_mean(slope, 3) + 0.03),
        "steep nearby": np.log(_mean(slope > 0.8, 15) + 0.01),
        "roughness": np.log(_mean(roughness, 3) + 0.015),
        "rough nearby": np.log(_mean(roughness, 15) + 0.015),
        "bulge": np.tanh((terrain - _mean(terrain, 11)) / 0.6),
        "mound": np.log(terrain - ndimage.grey_opening(terrain, 9) + 0.05),
        "wide mound": np.log(terrain - ndimage.grey_opening(terrain, 21) + 0.2),
        "lowest point": np.log(np.abs(lowest) + 0.1) * occupied,
        # Ground that was missed lies a little above the terrain.
        "raised nearby": np.log(_ratio((lowest > 0.4) & (lowest < 2.5), occupied, 15) + 0.03),
        "unsure": _ratio(cells["unsure"], cells["points"], 5),
        "unsure ground": np.log(_ratio(unsure_ground, has_ground, 3) + 0.02),
        "unsure ground nearby": np.log(_ratio(unsure_ground, has_ground, 15) + 0.02),
    }


def _chance(found: dict[str, np.ndarray]) -> np.ndarray:
    names, kernel, biases, output, constant = _weights()
    hidden = np.tensordot(kernel, [found[name] for name in names], (0, 0)) + biases[:, None, None]
    return expit(np.tensordot(output, hidden.clip(0), 1) + constant)


@functools.cache
def _weights() -> tuple[Any, ...]:
    stored = json.loads(WEIGHTS.read_bytes())
    arrays = ([*stored["signs"].values()], stored["biases"], stored["output"], stored["constant"])
    return list(stored["signs"]), *(np.array(values, np.float32) for values in arrays)


def _peaks(terrain: np.ndarray) -> np.ndarray:
    """How far each cell stands out along both x and y."""
    return terrain - np.maximum(*(ndimage.grey_opening(terrain, line) for line in ((1, 9), (9, 1))))


def _ratio(values: np.ndarray, counts: np.ndarray, side: int) -> np.ndarray:
    return _mean(values, side).clip(0) / (_mean(counts, side).clip(0) + 1e-3)


def _mean(values: np.ndarray, side: int) -> np.ndarray:
    return ndimage.uniform_filter(values.astype(np.float32), side, mode="nearest")
