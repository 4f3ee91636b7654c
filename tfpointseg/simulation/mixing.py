"""Real tiles on simulated terrain, and simulated objects in real tiles. Both take metres and ASPRS codes."""

import numpy as np
from scipy import ndimage

from tfpointseg.simulation import furniture, terrain
from tfpointseg.simulation.buildings import building, claim
from tfpointseg.simulation.kinds import ASPRS, Kind
from tfpointseg.simulation.landscapes import outbuilding
from tfpointseg.simulation.scene import strays
from tfpointseg.simulation.sensor import Sensor
from tfpointseg.simulation.sweeps import plumb
from tfpointseg.simulation.world import Dice, World

Features = dict[str, np.ndarray]
_RIGID = (6, 9, 17)  # Buildings, water and bridges.


def _world_around(xyz: np.ndarray, seed: int) -> tuple[World, np.ndarray]:
    low, high = xyz.min(axis=0), xyz.max(axis=0)
    extent = np.maximum(high - low, 1)[:2]
    return World(Dice(seed), extent.max() + 4, np.sqrt(extent.prod() / len(xyz))), (low + high) / 2


def drape(xyz: np.ndarray, codes: np.ndarray, seed: int) -> np.ndarray:
    """The points, raised by rugged terrain. Each building, lake and bridge moves as one piece."""
    world, middle = _world_around(xyz, seed)
    terrain.shape_land(world, world.dice.pick("mountain", "mountain", "quarry", "forest"))
    x, y, _ = (xyz - middle).T
    if (rigid := np.isin(codes, _RIGID)).any():
        world.taken[:], world.taken[world.at(x[rigid], y[rigid])] = False, True
        pieces, count = ndimage.label(ndimage.maximum_filter(world.taken, 5))
        distance, nearest = ndimage.distance_transform_edt(pieces == 0, world.cell, return_indices=True)
        level = np.array(ndimage.mean(world.z, pieces, np.arange(1, count + 1)))[pieces[tuple(nearest)] - 1]
        slack = distance + 0.1 * distance**2
        world.z = np.clip(world.z, level - slack, level + slack)
    return xyz + np.outer(world.height(x, y), (0, 0, 1))


def paste(
    xyz: np.ndarray, codes: np.ndarray, features: Features, seed: int
) -> tuple[np.ndarray, np.ndarray, Features]:
    """The tile with buildings, vehicles, wires and noise added, and without what these hide.

    The tile's own pulses hit the objects, so that no change of pattern gives them away.
    """
    if not (ground := codes == 2).any():
        raise ValueError("Expected some ground, code 2, to stand objects on.")
    world, middle = _world_around(xyz, seed)
    dice, local = world.dice, xyz - middle
    known, cells = np.zeros_like(world.taken), world.at(*local[ground, :2].T)
    known[cells], world.z[cells] = True, local[ground, 2]
    world.z = world.z[tuple(ndimage.distance_transform_edt(~known, return_indices=True)[1])]
    world.taken[world.at(*local[np.isin(codes, _RIGID), :2].T)] = True
    for largest in [min(200, 1.4 * world.half)] * 3 + [25] * int(dice.uniform(0, world.half / 8)):
        at, long = terrain.anywhere(world, 0.8), dice.uniform(0.3, 1) * largest
        if claim(at, long, wide := long * dice.uniform(0.4, 1), level=False):
            building(at, long, wide, dice.scale(3, 15), dice.chance(0.5))
        outbuilding(terrain.anywhere(world, 0.9), 7)
    if dice.chance(0.4):
        furniture.power_line(terrain.anywhere(world), dice.chance(0.5), 1.5 * world.half)

    top = local[:, 2].max() + 100
    (sweep, order), hidden = plumb(local[:, :2], top), np.zeros(len(xyz), bool)
    ends, first = np.full(len(xyz), np.inf, np.float32), features.get("return_number", np.ones(len(xyz))) <= 1
    found, sensor = [strays(world, local)], Sensor(footprint=dice.scale(0.06, 0.3))
    for ray, ranges, kinds, _ in sensor.off_solids(dice, world.solids(), sweep, ends):
        # A building clears its plot of trees, and anything else may hide under them.
        hidden[order[ray[kinds == Kind.BUILDING]]] = True
        seen = (top - ranges > local[order[ray], 2]) | (kinds == Kind.BUILDING)
        seen &= (ranges <= ends[ray]) & first[order[ray]]
        z = top - ranges[seen] + dice.normal(0, 0.02, seen.sum())
        found.append((order[ray[seen]], np.c_[local[order[ray[seen]], :2], z], kinds[seen]))
    rows, points, kinds = (np.concatenate(column) for column in zip(*found, strict=True))
    hidden[order] |= top - ends > local[order, 2]
    added = {name: values[rows] for name, values in features.items()}
    for name in added.keys() & {"return_number", "number_of_returns"}:
        added[name][:] = 1 + (name == "number_of_returns") * np.isin(kinds, (Kind.WIRE, Kind.PYLON))
    if "intensity" in added:
        tones = np.quantile(features["intensity"], dice.uniform(0.05, 0.9, len(Kind)))
        added["intensity"][:] = tones[kinds] * dice.uniform(0.8, 1, len(rows))
    merged = {name: np.concatenate([values[~hidden], added[name]]) for name, values in features.items()}
    return np.r_[xyz[~hidden], points + middle], np.r_[codes[~hidden], ASPRS[kinds]], merged
