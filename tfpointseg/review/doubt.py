"""How likely each cell is to be wrong, and why.

The chance that the terrain is over 0.5 m off is a logistic model of a few signs. `benchmarks/doubt.py --fit`
gives its weights.
"""

import numpy as np
from scipy import ndimage
from scipy.special import expit

REASONS = ("low confidence", "hole in the ground", "spike in the ground", "step in the ground")
_UNSURE, _HOLE, _SPIKE, _STEP = range(len(REASONS))
WEIGHTS = {
    "constant": 6.75,
    "gap": 1.73,
    "gaps nearby": 0.8,
    "roughness": 1.42,
    "mound": 0.29,
    "thick ground": 0.97,
    "unsure ground": 0.5,
    "raised nearby": 0.56,
    "raised and unsure": 0.18,
}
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
    off = expit(sum(WEIGHTS[name] * sign for name, sign in found.items()))
    off[lost] = 1

    # A spike or pit stands out all round, and a step only bends the terrain.
    spike = np.maximum(_peaks(terrain), _peaks(-terrain))
    bend = np.abs(terrain - _mean(terrain, 5))
    reason = np.where(found["gap"] > np.log(2), _HOLE, np.where(bend > 0.2, _STEP, _UNSURE))
    reason[ndimage.maximum_filter(spike > 0.7, 3)] = _SPIKE
    reason[unsure > off] = _UNSURE
    weight = np.maximum(off * (1 + np.maximum(spike, bend).clip(max=_TALLEST)), unsure)
    return np.maximum(off, unsure), weight, reason


def bridged(terrain: np.ndarray) -> np.ndarray:
    """With the nearest height where no ground is in reach."""
    if not (lost := np.isnan(terrain)).any():
        return terrain
    return terrain[*ndimage.distance_transform_edt(lost, return_distances=False, return_indices=True)]


def signs(cells: np.ndarray, terrain: np.ndarray) -> dict[str, np.ndarray]:
    """Most are logarithms, so that signs multiply the odds. Each has a floor below which it says nothing."""
    occupied, has_ground, lowest = cells["points"] > 0, cells["ground"] > 0, cells["lowest"]
    gap = ndimage.distance_transform_edt(~has_ground) if has_ground.any() else np.full(cells.shape, np.inf)
    gap = gap.clip(max=_WIDEST_GAP).astype(np.float32)
    # Ground that was missed lies a little above the terrain.
    raised = (lowest > 0.4) & (lowest < 2.5)
    ground_points = np.maximum(cells["ground"], 1)
    return {
        "constant": np.ones(cells.shape, np.float32),
        "gap": np.log(gap + 0.5),
        "gaps nearby": np.log(_mean(gap, 5) + 0.2),
        "roughness": np.log(_mean(np.abs(terrain - _mean(terrain, 3)), 3) + 0.015),
        "mound": np.log(terrain - ndimage.grey_opening(terrain, 21) + 0.2),
        "thick ground": np.log(cells["ground_spread"] / ground_points + 0.03),
        "unsure ground": np.log(_ratio(cells["ground_unsure"] / ground_points, has_ground, 15) + 0.02),
        "raised nearby": np.log(_ratio(raised, occupied, 15) + 0.03),
        "raised and unsure": np.log(
            _ratio(cells["lowest_unsure"] * (lowest > 0.4) * (lowest < 4), occupied, 3) + 0.01
        ),
    }


def _peaks(terrain: np.ndarray) -> np.ndarray:
    """How far each cell stands out along both x and y."""
    return terrain - np.maximum(*(ndimage.grey_opening(terrain, line) for line in ((1, 9), (9, 1))))


def _ratio(values: np.ndarray, counts: np.ndarray, side: int) -> np.ndarray:
    return _mean(values, side).clip(0) / (_mean(counts, side).clip(0) + 1e-3)


def _mean(values: np.ndarray, side: int) -> np.ndarray:
    return ndimage.uniform_filter(values.astype(np.float32), side, mode="nearest")
