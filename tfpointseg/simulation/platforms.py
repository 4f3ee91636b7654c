"""Aircraft, vans and tripods, each of which scans a world into a scene."""

from collections.abc import Iterable, Iterator

import numpy as np

from tfpointseg.simulation.kinds import Kind
from tfpointseg.simulation.landscapes import make_landscape
from tfpointseg.simulation.scene import Scene, strays
from tfpointseg.simulation.sensor import Sensor
from tfpointseg.simulation.street import make_street
from tfpointseg.simulation.sweeps import Sweep, profiler, tripod
from tfpointseg.simulation.terrain import LANDSCAPES
from tfpointseg.simulation.world import Dice, Value, World

_DENSITIES = {"airborne": (0.4, 80), "photogrammetric": (2, 300), "mobile": (15, 500), "tripod": (100, 600)}
PLATFORMS = tuple(_DENSITIES)


def simulate(
    platform: str, seed: int, size: float | None = None, density: float | None = None, landscape: str = ""
) -> Scene:
    """One random scene. Whatever is not given is drawn from the seed.

    Args:
        platform: One of `PLATFORMS`.
        seed: The same arguments give the same scene.
        size: The side of the square, or the length of the street, in metres.
        density: Pulses a square metre: of land from the air, and otherwise of a wall 10 m from the scanner.
        landscape: One of `LANDSCAPES`, for scenes from the air.
    """
    aerial = platform in PLATFORMS[:2]
    if platform not in PLATFORMS or landscape not in ("", *LANDSCAPES * aerial):
        raise ValueError(
            f"Expected one of {PLATFORMS}, from the air over {LANDSCAPES}: got {platform, landscape}"
        )
    if not all(value is None or 0 < value < np.inf for value in (size, density)):
        raise ValueError(f"Expected a positive size and density, but got {size} and {density}.")
    dice = Dice(seed, PLATFORMS.index(platform))
    extreme = platform == "airborne" and dice.chance(0.2)
    drawn = dice.scale(*(0.1, 500) if extreme else _DENSITIES[platform])
    scenery = dice.pick(*LANDSCAPES, "forest", "suburb")
    density = float(density or drawn)
    if aerial:
        size = float(size or np.clip(np.sqrt(200_000 / density), 40, 600))
        world = World(dice, size + 30, density**-0.5)
        make_landscape(world, landscape or scenery)
        # Old and photon-counting scanners draw the ground as a thick band.
        noise, misfit = dice.scale(*dice.pick((0.005, 0.04), (0.005, 0.04), (0.03, 0.13)), 2)
        footprint, dead_zone = dice.scale(0.06, 0.4), dice.scale(0.3, 3.5)
        sensor = Sensor(noise, footprint, dead_zone, most_returns=dice.pick(1, 2, 3, 4, 5, 5, 7, 7))
        if platform == "photogrammetric":
            sensor = Sensor(dice.scale(0.005, 0.03), footprint=0, most_returns=1, matched=True)
        sweeps = flight(world, size, density, sensor.matched)
        scene = scan(world, sensor, sweeps, (size, size), misfit=misfit, noisy=True)
    else:
        size = float(size or np.clip(800 / density**0.5, 40, 120))
        world = World(dice, max(size + 40, 100), 0.05)
        make_street(world, size)
        sensor = Sensor(dice.scale(0.003, 0.03), 0.02, 0.3, dice.pick(1, 1, 1, 3), dice.uniform(25, 70))
        sweeps = (drive if platform == "mobile" else stations)(world, size, density)
        scene = scan(world, sensor, sweeps, (size, 2 * world.half), misfit=dice.scale(0.001, 0.015))
        bend(dice, scene, size)
    if sensor.most_returns == 1 or dice.chance(0.1):
        del scene.features["return_number"], scene.features["number_of_returns"]
    if sensor.matched or dice.chance(0.15):
        del scene.features["intensity"]
    return scene


def flight(world: World, size: float, density: float, matched: bool = False) -> Iterator[Sweep]:
    """Overlapping strips along the x axis, from a swinging, a spinning or a circling mirror."""
    dice, low, high = world.dice, float(world.z.min()), float(world.z.max())
    level = float(world.z.mean())
    altitude = max(dice.uniform(1000, 3000) / max(density, 1) ** 0.5, 3 * size, 4 * (high - level) + 100)
    pattern, strips = "spin" if matched else dice.pick("swing", "spin", "circle"), dice.pick(1, 1, 2, 2, 3)
    looks, widest = (-1, 1) if pattern == "circle" else (dice.uniform(-1, 1),), dice.uniform(0.1, 0.5)
    bands = [(-0.5, 0.5)]
    bands += [dice.pick((-0.5, edge), (edge, 0.5), bands[0]) for edge in dice.uniform(-0.3, 0.3, strips - 1)]
    area = len(looks) * sum(right - left for left, right in bands) / density
    stretch, jitter = 1 if matched else dice.scale(0.5, 2.2), dice.pick(0.1, 0.3, 0.6, 1)
    for band in np.array(bands) * size:
        y = altitude * dice.uniform(-widest, widest)
        drops = np.array([[altitude + level - low], [altitude + level - high - 30]])
        reach = np.arctan2(band - y, np.where(abs(band) == size / 2, drops, altitude))
        turn = area**0.5 / stretch * altitude / (altitude**2 + y**2)
        angles = np.arange(reach[:, 0].min(), reach[:, 1].max() + 2 * turn, turn)
        skew = dice.normal(0, 0.3 if pattern == "circle" else 0.04)
        for look in looks:
            lean = look * skew, look * (0.6 * widest if pattern == "circle" or matched else 0.1)
            shifts = lean[0] * (band - y) + lean[1] * drops
            advance = area**0.5 * stretch
            along = np.arange(-size / 2 - shifts.max(), size / 2 - shifts.min() + 2 * advance, advance)
            yield profiler(dice, (along, y, altitude + level), angles, lean, jitter, pattern == "swing")


def drive(world: World, length: float, density: float, crossed: bool = False) -> Iterator[Sweep]:
    """One profiler, which may see one side only, or two that are crossed."""
    dice, crossed = world.dice, crossed or world.dice.chance(0.45)
    area, stretch, high = (1 + crossed) / density, dice.scale(0.8, 2.2), dice.uniform(1.8, 3)
    yaw, tilt = dice.uniform((0.4, 0), (0.9, 0.5)) if crossed else dice.normal(0, dice.pick(0.02, 0.3), 2)
    view = (-np.pi, np.pi) if crossed or dice.chance(0.6) else (dice.uniform(-0.6, 0.1), dice.uniform(2, 3))
    angles = np.arange(view[0], view[1], area**0.5 / stretch / 10)
    end = length / 2 + min(length, 12 * abs(yaw))
    along = np.arange(-end, end + 2 * area**0.5 * stretch, area**0.5 * stretch)
    for side in (1, -1)[: 1 + crossed]:
        yield profiler(dice, (along, 0.0, high), angles, (side * yaw, tilt), dice.pick(0.03, 0.1, 0.8), False)


def stations(world: World, length: float, density: float) -> Iterator[Sweep]:
    dice, count = world.dice, max(1, round(length / world.dice.uniform(15, 50)))
    for x in ((np.arange(count) + dice.uniform(0.3, 0.7, count)) / count - 0.5) * length:
        yield tripod(np.array([x, dice.uniform(-1, 1), dice.uniform(1.3, 2)]), density**-0.5 / 10)


def scan(
    world: World,
    sensor: Sensor,
    sweeps: Iterable[Sweep],
    extent: Value,
    misfit: float = 0,
    noisy: bool = False,
) -> Scene:
    """The points within `extent`. Each sweep is off by about `misfit` in height, and by more sideways."""
    dice, solids, parts = world.dice, world.solids(), []
    for sweep in sweeps:
        part = sensor.record(world, solids, sweep)
        part["heights"] = part["xyz"][2] - world.height(*part["xyz"][:2])
        part["xyz"] += (dice.normal(0, misfit, 3) * (2, 2, 1))[:, None]
        part["strength"] *= dice.lognormal(0, 0.12)
        inside = np.flatnonzero((abs(part["xyz"][:2]) < np.array(extent)[:, None] / 2).all(axis=0))
        parts.append({name: values.take(inside, axis=-1) for name, values in part.items()})
    if noisy:
        rows, points, kinds = strays(world, np.concatenate([part["xyz"] for part in parts], axis=1).T)
        part = {name: np.concatenate([part[name] for part in parts], axis=-1)[..., rows] for name in parts[0]}
        part |= {"xyz": points.T, "kinds": kinds, "heights": points[:, 2] - world.height(*points[:, :2].T)}
        part["strength"] *= dice.pick(0.1, 0.4, 1)
        parts.append(part | dict.fromkeys(("return_number", "number_of_returns"), np.ones_like(kinds)))
    found = {name: np.concatenate([part[name] for part in parts], axis=-1) for name in parts[0]}
    # Scanners differ in wavelength, gain and response, so no material has a brightness of its own.
    strength = found["strength"] * dice.lognormal(0, 0.3, len(Kind))[found["kinds"]]
    strength *= np.exp(dice.scale(0.04, 0.35) * dice.standard_normal(len(strength), np.float32))
    intensity = np.minimum(strength ** dice.uniform(0.5, 1.3), 1) * dice.pick(255, 4095, 65535)
    features = {name: found[name].astype(np.uint8) for name in ("return_number", "number_of_returns")}
    features["intensity"] = intensity.astype(np.uint16)
    xyz, origins = (np.ascontiguousarray(found[name].T, float) for name in ("xyz", "origins"))
    return Scene(xyz, found["kinds"], found["heights"], origins, features)


def bend(dice: Dice, scene: Scene, length: float, steepest: float = 0.12) -> None:
    """Gives a street a curve, a changing grade and any heading. Upright things stay upright."""
    radius, heading = dice.pick(-1, 1) * dice.scale(max(150, length), 5000), dice.uniform(0, 2 * np.pi)
    grade, hump, tilt = steepest * dice.uniform(-1, 1, 3) ** 3 * (1, 0.5 / max(length, 40), 0.3)
    for x, y, z in (scene.xyz.T, scene.origins.T):
        z += grade * x + hump * x**2 + tilt * y
        turn, out = heading + x / radius, radius - y
        x[:] = out * np.sin(turn) - radius * np.sin(heading)
        y[:] = radius * np.cos(heading) - out * np.cos(turn)
