"""What `airborne` learns from: simulated scans, and real tiles with simulated terrain and objects."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from recipes.airborne import surveys
from recipes.bundling import Scan
from tfpointseg import simulation
from tfpointseg.simulation import Scene
from tfpointseg.simulation.world import Dice

_LANDSCAPES = {
    "farmland": 2,
    "forest": 5,
    "mountain": 3,
    "quarry": 2,
    "coast": 3,
    "crossing": 2,
    "suburb": 4,
    "city": 4,
    "industry": 2,
}
_REAL_SHARE = 0.3
# Points. No real tile should outweigh the others by its size.
_LARGEST_REAL_SCAN = 130_000


def scans(tiles: Path, seeds: range) -> Iterator[Scan]:
    real = list(surveys.read_tiles(tiles, surveys.CODES).values())
    chances = np.sqrt([np.count_nonzero(~np.isin(codes, (2, 9))) for _, codes in real])
    for seed in seeds:
        dice = Dice(seed)
        if dice.chance(_REAL_SHARE):
            yield _varied(*real[dice.choice(len(real), p=chances / chances.sum())], dice, seed)
        else:
            yield _simulated(dice, seed)


def _simulated(dice: Dice, seed: int) -> Scan:
    landscape = dice.pick(*(name for name, count in _LANDSCAPES.items() for _ in range(count)))
    platform = "photogrammetric" if dice.chance(0.1) else "airborne"
    ranges = [(0.1, 1), (0.3, 2), (0.5, 4), (2, 12), (2, 12), (5, 30), (5, 30), (20, 150)]
    density = dice.scale(*(dice.pick(*ranges) if platform == "airborne" else (3, 100)))
    # A hall is told by what lies far around it.
    pulses = dice.scale(40_000, 120_000) * (2.5 if landscape == "industry" else 1)
    size = np.clip(np.sqrt(pulses / density), 45, 600)
    scene = simulation.simulate(platform, seed, size, density, landscape)
    if "return_number" in scene.features and dice.chance(0.08):
        scene = scene[scene.features["return_number"] == scene.features["number_of_returns"]]
    # Owners differ on where the ground ends and grass begins.
    codes = scene.asprs
    codes[(codes == 3) & (scene.heights < 0.35)] = surveys.NEAR_GROUND
    codes[(codes == surveys.NEAR_GROUND) & (scene.heights < 0.22)] = 2
    return scene, codes


def _varied(tile: Scene, codes: np.ndarray, dice: Dice, seed: int) -> Scan:
    pulses = np.cumsum(tile.features["return_number"] <= 1)
    share = min(_LARGEST_REAL_SCAN / len(codes), dice.pick(1, 1, dice.scale(0.05, 1)))
    kept = (dice.random(pulses[-1] + 1) < share)[pulses]
    xyz, codes, features = tile.xyz[kept], codes[kept], tile[kept].features
    # Roofs that are not coded as such would be bent, or be built over.
    if surveys.STANDING not in codes:
        if dice.chance(0.35):
            xyz = simulation.drape(xyz, codes, seed)
        if dice.chance(0.4):
            xyz, codes, features = simulation.paste(xyz, codes, features, seed)
    return Scene(xyz, np.zeros_like(codes), xyz[:, 2], xyz, features), codes
