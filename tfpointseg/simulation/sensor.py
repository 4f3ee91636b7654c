"""What a sensor records of all that its rays meet: echoes, their order and their strength."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage

from tfpointseg.simulation.casting import crossings, terrain_ranges
from tfpointseg.simulation.kinds import Kind
from tfpointseg.simulation.sweeps import Sweep
from tfpointseg.simulation.world import Dice, World

_FAINTEST = 0.015  # The tone that loses two echoes in three.


@dataclass
class Sensor:
    """Lengths are in metres.

    Attributes:
        noise: Of a range.
        footprint: The beam's width. Wires are met within it, and edges split it.
        dead_zone: Echoes closer together than this come as one.
        most_returns: Of a pulse, whose last is always among them if there may be two.
        reach: The range at which half of the echoes are lost.
        matched: Whether the points are matched in photographs, which see into nothing and round off edges.
    """

    noise: float = 0.02
    footprint: float = 0.2
    dead_zone: float = 1.0
    most_returns: int = 5
    reach: float = np.inf
    matched: bool = False

    def record(self, world: World, solids: np.ndarray, sweep: Sweep) -> dict[str, np.ndarray]:
        """`xyz` and `origins` as `[3, n]`, and each point's `kinds`, `strength`, `ray` and return numbers."""
        dice, ends = world.dice, terrain_ranges(world, sweep, 2 * self.reach)
        found = [*self._off_terrain(world, sweep, ends), *self.off_solids(dice, solids, sweep, ends)]
        ray, ranges, kinds, tones = (np.concatenate(column) for column in zip(*found, strict=True))
        heard = dice.standard_exponential(len(ray), np.float32) * _FAINTEST < tones
        heard &= dice.random(len(ray), np.float32) * (1 + (ranges / self.reach) ** 4) < 1
        order = np.flatnonzero(heard & (ranges <= ends[ray]))
        order = order[self._resolved(ray[order], ranges[order])]
        numbers, counts = _number(ray[order])
        order = order[(numbers < self.most_returns) | (numbers == (counts if self.most_returns > 1 else 1))]
        ray, ranges, kinds, tones = (a[order] for a in (ray, ranges, kinds, tones))
        numbers, counts = _number(ray)
        if self.matched:
            blurred = _blur(dice, sweep, ray, ranges)
            # Ground that is smeared up a wall is no longer ground.
            kinds[(kinds <= Kind.WATER) & (blurred < ranges - 0.3)] = Kind.CLUTTER
            ranges = blurred
        ranges = ranges + self.noise * dice.standard_normal(len(ray), np.float32)
        share = np.where(counts > 1, dice.uniform(0.2, 1.8, len(ray)) / counts, 1)
        origins = sweep.origins.take(ray, axis=1)
        fields = {"xyz": origins + ranges * sweep.directions.take(ray, axis=1), "origins": origins}
        fields |= {"kinds": kinds, "ray": ray, "strength": tones * share / (1 + ranges / self.reach)}
        return fields | {"return_number": numbers, "number_of_returns": counts}

    def _resolved(self, ray: np.ndarray, ranges: np.ndarray) -> np.ndarray:
        """The echoes beyond the dead zone of the last one heard, by ray and range."""
        order = np.argsort(position := ray * 1e5 + ranges)
        position, heard = np.append(position[order], np.inf), np.zeros(len(ray), bool)
        now = np.flatnonzero(np.diff(ray[order], prepend=-1))
        while len(now):
            heard[now], following = True, np.searchsorted(position, position[now] + self.dead_zone, "right")
            now = following[position[following] - position[now] < 1e4]
        return order[heard]

    def _off_terrain(self, world: World, sweep: Sweep, ends: np.ndarray) -> list[tuple]:
        ray = np.flatnonzero(np.isfinite(ends))
        dice, ranges, direction = world.dice, ends[ray], sweep.directions.take(ray, axis=1)
        at = np.ravel_multi_index(world.at(*sweep.origins[:2, ray] + ranges * direction[:2]), world.z.shape)
        kinds, tones, herbs = (raster.ravel()[at] for raster in (world.kinds, world.tone, world.herbs))
        tones[(kinds == Kind.WATER) & (direction[2] < -0.998)] += dice.pick(0, 0.05, 1)  # The glint at nadir.
        met = np.flatnonzero((herbs > 0) & (dice.random(len(ray)) < world.herb_cover.take(at) + self.matched))
        tall = herbs[met] > 0.6
        lift = herbs[met] * (1 - dice.random(len(met), np.float32) ** np.where(tall, 3, 0.7).astype("f4"))
        early = ranges[met] - lift / np.maximum(-direction[2, met], 0.3)
        ends[ray[met]] = np.where(dice.random(len(met)) < 0.6, early, ranges[met])
        plants = np.where(tall, Kind.CROP, Kind.GRASS).astype(np.uint8)
        return [(ray, ranges, kinds, tones), (ray[met], early, plants, tones[met])]

    def off_solids(self, dice: Dice, solids: np.ndarray, sweep: Sweep, ends: np.ndarray) -> list[tuple]:
        """Batches of echoes as ray, range, kind and tone. Shortens `ends` to where each pulse is spent."""
        solids = solids[:, solids[9] != Kind.WIRE] if self.matched else solids.copy()
        thin = np.isin(solids[9], (Kind.WIRE, Kind.PYLON, Kind.POLE))
        solids[3:6, thin] = np.maximum(solids[3:6, thin], self.footprint)
        kinds, (tones, free_paths, opacities) = solids[9].astype(np.uint8), solids[10:]
        leafy, found = np.isin(kinds, (Kind.TREE, Kind.SHRUB)), []
        if self.matched:
            free_paths[leafy], opacities[leafy] = 0.12, 1
        draws = dice.random(2**16, np.float32)
        for ray, solid, ranges, leave, inset in crossings(solids, sweep):
            for _ in range(5):
                free_path = free_paths[solid]
                ranges = ranges + free_path * dice.standard_exponential(len(ray), np.float32)
                inside = np.flatnonzero((ranges < leave) & (ranges < ends[ray]))
                ray, solid, ranges, leave, inset = (a[inside] for a in (ray, solid, ranges, leave, inset))
                porous, echoes = free_path[inside] > 0, ~leafy[solid]
                if not echoes.all():
                    xyz = sweep.origins.take(ray, axis=1) + ranges * sweep.directions.take(ray, axis=1)
                    i, j, k = (xyz * 4).astype(np.int32) & 63
                    echoes |= _twigs().take(i << 12 | j << 6 | k)
                split = ~porous & (inset > 1e-3) & (inset < self.footprint / 3) & (self.footprint > 0.05)
                # One draw for each dead zone of a pulse, however many crowns overlap there.
                draw = draws[(ray * 37.618 + ranges / max(self.dead_zone, 0.5)).astype(int) & 0xFFFF]
                spent = echoes & ~split & (draw < opacities[solid])
                np.minimum.at(ends, ray[spent], ranges[spent])
                found.append((ray[echoes], ranges[echoes], kinds[solid[echoes]], tones[solid[echoes]]))
                going, ranges = np.flatnonzero(porous & ~spent), ranges + echoes * np.float32(self.dead_zone)
                ray, solid, ranges, leave, inset = (a[going] for a in (ray, solid, ranges, leave, inset))
        return found


@cache
def _twigs() -> np.ndarray:
    """Where a crown has leaves: a repeating cube of clumps, wider than high, in cells of 0.25 m."""
    fine, coarse = (
        ndimage.gaussian_filter(Dice(n).normal(size=(64,) * 3), (n, n, n / 2), mode="wrap") for n in (1, 3)
    )
    return fine / fine.std() + coarse / coarse.std() > -0.2


def _number(ray: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The return number and the number of returns of echoes that are sorted by ray."""
    firsts = np.flatnonzero(np.diff(ray, prepend=-1))
    counts = np.diff(firsts, append=len(ray))
    return np.arange(len(ray)) - np.repeat(firsts, counts) + 1, np.repeat(counts, counts)


def _blur(dice: Dice, sweep: Sweep, ray: np.ndarray, ranges: np.ndarray) -> np.ndarray:
    image = np.zeros((3, sweep.origins.shape[1]))
    image[0, ray], image[1, ray], image[2] = ranges, 1, dice.normal(0, dice.scale(0.01, 0.2), image.shape[1])
    width = dice.uniform(0.3, 1.2)
    total, weight, ripple = ndimage.gaussian_filter(image.reshape(3, *sweep.shape), (0, width, width))
    return total.take(ray) / weight.take(ray) + ripple.take(ray)
