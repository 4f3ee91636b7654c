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
    "constant": 1.76,
    "gap": 2.62,
    "has ground": 1.79,
    "rough": 0.88,
    "raised": 0.52,
    "low objects": 0.9,
    "unsure": 0.36,
}
_WIDEST_GAP = 16
_TALLEST = 10.0  # Metres of a spike or step that add to its weight.


def judge(cells: np.ndarray, terrain: np.ndarray | None) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For a raster of `grid.CELL`: the doubt from 0 to 1, its weight in a ranking, and an index of `REASONS`."""
    # Some doubt is everywhere, as between low and medium vegetation, and only its excess tells.
    unsure = (_mean(cells["unsure"], 5) / (_mean(cells["points"], 5) + 1e-3) - 0.15).clip(0, 1)
    if terrain is None:
        return 2 * unsure, 2 * unsure, np.full(cells.shape, _UNSURE)
    lost = np.isnan(terrain)
    if lost.all():
        return np.ones(cells.shape), np.ones(cells.shape), np.full(cells.shape, _HOLE)
    if lost.any():
        terrain = terrain[*ndimage.distance_transform_edt(lost, return_distances=False, return_indices=True)]
    found = signs(cells, terrain)
    off = expit(sum(WEIGHTS[name] * sign for name, sign in found.items()))
    off[lost] = 1

    # A step leaves the surface that closes its pits and the one that cuts its peaks together, and a spike not.
    spike = np.maximum(terrain - ndimage.grey_opening(terrain, 5), ndimage.grey_closing(terrain, 5) - terrain)
    bend = np.abs(terrain - _mean(terrain, 5))
    reason = np.where(cells["has_ground"] | (found["gap"] < np.log(2.5)), _UNSURE, _HOLE)
    reason[(bend > 0.3) & (reason == _UNSURE)] = _STEP
    reason[ndimage.maximum_filter(spike > 0.7, 3)] = _SPIKE
    reason[unsure > off] = _UNSURE
    weight = np.maximum(off * (1 + np.maximum(spike, bend).clip(max=_TALLEST)), unsure)
    return np.maximum(off, unsure), weight, reason


def signs(cells: np.ndarray, terrain: np.ndarray) -> dict[str, np.ndarray]:
    occupied, lowest = cells["points"] > 0, cells["lowest"]
    has_ground = np.ascontiguousarray(cells["has_ground"])
    gap = ndimage.distance_transform_edt(~has_ground) if has_ground.any() else np.full(cells.shape, np.inf)

    def share(values: np.ndarray, side: int) -> np.ndarray:
        return _mean(values, side).clip(0) / (_mean(occupied, side).clip(0) + 1e-3)

    return {
        "constant": np.ones(cells.shape, np.float32),
        "gap": np.log(gap.clip(max=_WIDEST_GAP).astype(np.float32) + 0.5),
        "has ground": has_ground.astype(np.float32),
        "rough": np.log(_mean(np.abs(terrain - _mean(terrain, 15)), 3) + 0.075),
        "raised": np.log(terrain - ndimage.grey_opening(terrain, 21) + 0.2),
        "low objects": np.log(share((lowest > 0.4) & (lowest < 2.5), 7) + 0.03),
        "unsure": np.log(share(cells["lowest_unsure"] * ((lowest > 0.4) & (lowest < 4)), 3) + 0.01),
    }


def _mean(values: np.ndarray, side: int) -> np.ndarray:
    return ndimage.uniform_filter(values.astype(np.float32), side, mode="nearest")
