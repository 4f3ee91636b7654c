"""What `street` learns from: simulated mobile and tripod scans."""

from collections.abc import Iterator

import numpy as np

from recipes.bundling import Scan
from tfpointseg import simulation
from tfpointseg.simulation.world import Dice


def scans(seeds: range) -> Iterator[Scan]:
    for seed in seeds:
        dice = Dice(seed)
        if dice.chance(0.12):
            scene = simulation.simulate("tripod", seed, 40, dice.scale(60, 300))
        else:
            # Sparse scans are the harder ones, and a voxel hides most of what a dense one adds.
            density = dice.scale(*dice.pick((10, 60), (10, 60), (40, 400)))
            scene = simulation.simulate("mobile", seed, np.clip(450 / density**0.5, 35, 100), density)
        yield scene, scene.npm3d
