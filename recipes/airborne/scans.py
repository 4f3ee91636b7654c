"""What `airborne` learns from: simulated scans, and real tiles with simulated terrain and objects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from recipes.airborne import surveys
from recipes.bundling import Scan
from tfpointseg import simulation
from tfpointseg.simulation import Scene
from tfpointseg.simulation.world import Dice

_LANDSCAPES = {
    "farmland": 2,
    "forest": 7,
    "mountain": 3,
    "quarry": 3,
    "coast": 3,
    "crossing": 2,
    "suburb": 5,
    "city": 4,
    "industry": 7,
}
_REAL_SHARE = 0.25
# Points. No real tile should outweigh the others by its size.
_LARGEST_REAL_SCAN = 200_000


def scans(tiles: Path, seeds: range) -> Iterator[Scan]:
    real = list(surveys.read_tiles(tiles, surveys.CODES).values())
    return (scan(real, seed) for seed in seeds)


def scan(real: Sequence[Scan], seed: int) -> Scan:
    dice = Dice(seed)
    if dice.chance(_REAL_SHARE):
        chances = np.sqrt([np.count_nonzero(~np.isin(codes, (2, 9))) for _, codes in real])
        scene, codes = _varied(*real[dice.choice(len(real), p=chances / chances.sum())], dice, seed)
    else:
        scene, codes = _simulated(dice, seed)
    if dice.chance(0.08) and "return_number" in scene.features:
        last = scene.features["return_number"] >= scene.features["number_of_returns"]
        scene, codes = scene[last], codes[last]
    if dice.chance(0.25):  # Surveys have ragged edges, and gaps between their strips.
        waves = _waves(scene.xyz, dice, np.ptp(scene.xyz[:, 0]) * dice.scale(0.3, 2))
        kept = waves >= np.quantile(waves, dice.uniform(0.03, 0.3))
        scene, codes = scene[kept], codes[kept]
    if dice.chance(0.5):  # Real walls are not all straight or square.
        length = dice.scale(30, 200)
        shifts = np.column_stack([_waves(scene.xyz, dice, length) for _ in "xy"] + [0 * codes])
        scene = replace(scene, xyz=scene.xyz + length * dice.uniform(0, 0.035) * shifts)
    return scene, codes


def _waves(xyz: np.ndarray, dice: Dice, length: float) -> np.ndarray:
    """A smooth random value for each point, with a variance of about a half."""
    phases = xyz[:, :2] @ dice.normal(0, 4 / length, (2, 4)) + dice.uniform(0, 2 * np.pi, 4)
    return np.sin(phases.astype(np.float32)).sum(axis=1) / 2


def _simulated(dice: Dice, seed: int) -> Scan:
    landscape = dice.pick(*(name for name, count in _LANDSCAPES.items() for _ in range(count)))
    platform = "photogrammetric" if dice.chance(0.1) else "airborne"
    ranges = [(0.1, 0.6), (0.3, 2), (0.5, 4), (2, 12), (2, 12), (5, 30), (5, 30), (20, 150)]
    density = dice.scale(*(dice.pick(*ranges) if platform == "airborne" else (1, 100)))
    # A hall is told by what lies far around it.
    pulses = dice.scale(60_000, 160_000) * (2 if landscape == "industry" else 1)
    size = np.clip(np.sqrt(pulses / density), 50, 600)
    scene = simulation.simulate(platform, seed, size, density, landscape)
    # Owners differ on where the ground ends and grass begins, and allow sparse scans more.
    codes, allowed = scene.asprs, np.clip(0.28 * density**-0.25, 0.2, 0.35)
    codes[np.isin(codes, (3, 4)) & (scene.heights < 1.6 * allowed)] = surveys.NEAR_GROUND
    codes[(codes == surveys.NEAR_GROUND) & (scene.heights < allowed)] = 2
    if dice.chance(0.05) and not np.isin(codes, (9, 17)).any():
        # Foresters deliver heights above the terrain, which makes it more level than any water.
        rounded = np.where(codes == 2, dice.pick(0, 0.5, 1), 1) * scene.heights
        scene = replace(scene, xyz=np.column_stack([scene.xyz[:, :2], rounded]))
    return scene, codes


def _varied(tile: Scene, codes: np.ndarray, dice: Dice, seed: int) -> Scan:
    pulses = np.cumsum(tile.features["return_number"] <= 1)
    share = dice.pick(1, dice.scale(0.2, 1), dice.scale(0.02, 0.5))
    rows = np.flatnonzero((dice.random(pulses[-1] + 1) < max(share, 2000 / len(codes)))[pulses])
    distances = abs(tile.xyz[rows, :2] - tile.xyz[dice.choice(rows), :2]).max(axis=1)
    rows = rows[distances <= np.quantile(distances, min(_LARGEST_REAL_SCAN / len(rows), 1))]
    codes, features = codes[rows], tile[rows].features
    xyz = tile.xyz[rows] * dice.scale(0.8, 1.25, 3)
    # Roofs that are not coded as such would be bent, or be built over.
    if surveys.STANDING not in codes and 2 in codes:
        if dice.chance(0.45):
            xyz = simulation.drape(xyz, codes, seed)
        if dice.chance(0.4):
            xyz, codes, features = simulation.paste(xyz, codes, features, seed)
    return Scene(xyz, np.zeros_like(codes), xyz[:, 2], xyz, features), codes
