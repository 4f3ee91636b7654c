"""Landforms and water, each of which reshapes a world's rasters."""

import numpy as np
from scipy import ndimage

from tfpointseg.simulation.kinds import Kind
from tfpointseg.simulation.world import Place, World


def anywhere(world: World, within: float = 0.5) -> Place:
    """A place with any heading, at most this share of the way from the middle to the edge."""
    x, y = world.dice.uniform(-within, within, 2) * world.half
    return world.place(x, y, world.dice.uniform(0, 2 * np.pi))


def slope(world: World) -> np.ndarray:
    return np.hypot(*np.gradient(world.z, world.cell))


def _across(world: World, bends: float, ragged: float = 0) -> np.ndarray:
    """The signed distance from a line that winds by about `bends` metres."""
    across = anywhere(world).local(world.x, world.y)[1] + bends * world.noise(12 * bends + 20, 3, 0.35)
    return across + ragged * world.noise(12, 4, 0.6) if ragged else across


def hills(world: World, steepness: float) -> None:
    dice, wavelength = world.dice, world.dice.scale(60, 500)
    world.z += steepness * dice.random() * anywhere(world).local(world.x, world.y)[0]
    world.z += steepness * wavelength / 6 * world.noise(wavelength, 6, dice.uniform(0.25, 0.45))
    world.z += dice.scale(0.004, 0.06 + 0.2 * steepness) * world.noise(8, 4, 0.6)


def ridges(world: World) -> None:
    wavelength, steepness = world.dice.scale(50, 300), world.dice.uniform(0.2, 0.8)
    for share in (1, 0.3):
        folds = np.hypot(world.noise(wavelength * share, 3, 0.3), world.dice.scale(0.01, 0.3))
        world.z -= steepness * wavelength * share**1.3 / 3 * folds


def cliff(world: World) -> None:
    dice, across = world.dice, _across(world, world.dice.scale(2, 25), world.dice.uniform(0.2, 1.5))
    for _ in range(dice.pick(1, 1, 2, 3)):
        drop = dice.scale(2, 35) * np.clip(1 + 0.4 * world.noise(70), 0.05, 2)
        world.z += drop * np.clip(across * dice.scale(1, 8) / drop + 0.5, 0, 1)
        across += dice.uniform(5, 30) + 2 * world.noise(25, 2)


def bluffs(world: World) -> None:
    """Mesas, headlands and stacks: level land with a cliff all round, much like a roof."""
    for _ in range(1 + min(world.dice.poisson(world.half / 70), 4)):
        _bluff(world, anywhere(world, 0.7))


def _bluff(world: World, at: Place) -> None:
    dice = world.dice
    long = dice.scale(15, max(20, min(world.half, 120)))
    x, y = np.abs(at.local(world.x, world.y))
    wide, corners = long * dice.uniform(0.3, 1), dice.uniform(1.5, 5)
    inside = wide * (1 - ((x / long) ** corners + (y / wide) ** corners) ** (1 / corners))
    inside += wide * dice.scale(0.04, 0.4) * world.noise(1.5 * wide, 4, dice.uniform(0.3, 0.6))
    drop, steepness = dice.scale(2.5, 30), dice.scale(0.8, 9) * np.exp(0.5 * world.noise(30, 2))
    face, brow = np.clip(inside * steepness / drop, 0, 50), dice.uniform(2, 8)
    rise = drop * (1 + dice.scale(0.01, 0.25) * world.noise(60, 3, 0.35))
    if dice.chance(0.6):  # Turf, which is as smooth as a roof.
        world.z += np.minimum(face, 1) * (ndimage.uniform_filter(world.z, int(20 / world.cell)) - world.z)
    world.z += rise * face / (1 + face**brow) ** (1 / brow)
    for _ in range(dice.pick(0, 1, 2)):
        brink = inside - wide * dice.uniform(0.25, 0.7) + 0.1 * wide * world.noise(wide)
        world.z += np.clip(brink * dice.scale(0.3, 1.5), 0, dice.scale(1, 5)) * (face > 0)
    # What was sea has become a shore.
    world.kinds[face > 0] = np.where(face < 1, Kind.ROCK, Kind.SOIL)[face > 0]
    world.tone[face > 0] = np.maximum(world.tone, dice.uniform(0.15, 0.3))[face > 0]


def retaining_walls(world: World) -> None:
    """Squares and cuttings with straight walls, which a ramp joins to the land at one end."""
    dice = world.dice
    for _ in range(1 + dice.poisson(world.half / 70)):
        x, y = anywhere(world, 0.8).local(world.x, world.y)
        long, wide, step = dice.scale(15, 150), dice.scale(5, 50), dice.scale(1, 8)
        inside = np.minimum(long - x, wide - np.abs(y)) * dice.pick(0.7, 3, 20, 20) / step
        ramp = (x + long) * dice.scale(0.04, 0.4) / step
        world.z += dice.pick(-1, 1) * step * np.clip(np.minimum(inside, ramp), 0, 1)


def earthworks(world: World) -> None:
    """Platforms and ramparts with straight sides, and pits in their tops. One may lean on another."""
    dice, at = world.dice, anywhere(world)
    for _ in range(dice.pick(1, 1, 2, 3)):
        _platform(world, at, reach := dice.scale(12, 60))
        at = at.moved(reach * dice.uniform(0.7, 1.5), 0, turn=dice.uniform(0, 2 * np.pi))


def _platform(world: World, at: Place, reach: float) -> None:
    dice, (x, y) = world.dice, at.local(world.x, world.y)
    turns = 2 * np.pi * (np.arange(sides := dice.integers(3, 8)) + dice.uniform(-0.2, 0.2, sides)) / sides
    inside = np.min(
        [reach * dice.uniform(0.6, 1.4) - x * np.cos(it) - y * np.sin(it) for it in turns], axis=0
    )
    high = dice.scale(2, 12)
    top = np.maximum(world.z, np.minimum(world.z + inside * dice.scale(0.5, 4), at.z + high))
    top += dice.scale(0.01, 0.5) * world.noise(20, 2, 0.3)
    if dice.chance(0.6):
        top += np.clip(4 - abs(inside - high - 5), 0, dice.uniform(1, 3))
    for pit_x, pit_y in dice.normal(0, reach / 3, (dice.pick(0, 2, 5), 2)):
        wall = dice.scale(1, 10) * (dice.uniform(3, 9) - np.hypot(x - pit_x, y - pit_y))
        top -= np.clip(wall, 0, dice.uniform(1, 3))
    np.copyto(world.z, np.maximum(top, world.z), where=inside > 0)
    world.kinds[inside > 0] = Kind.SOIL
    world.tone[inside > 0] = np.maximum(world.tone[inside > 0], 0.2)


def gullies(world: World) -> None:
    for _ in range(world.dice.integers(1, 5)):
        depth = world.dice.scale(1, 12) * np.clip(1 + 0.5 * world.noise(80), 0, 2)
        sides = world.dice.uniform(0.5, 2) * np.abs(_across(world, world.dice.scale(2, 12), 0.4))
        world.z -= np.maximum(depth - sides, 0)


def quarry(world: World) -> None:
    """A pit or a tip, in benches."""
    dice, (x, y) = world.dice, anywhere(world).local(world.x, world.y)
    inside = min(dice.uniform(0.6, 1.2) * world.half, 160) - np.hypot(x, y * dice.uniform(0.3, 1))
    inside += 6 * world.noise(70, 5, 0.4)
    bench, rise = dice.scale(4, 25), dice.scale(3, 15)
    face = rise / dice.scale(0.8, 6)
    step, along = np.divmod(np.clip(inside, 0, dice.integers(1, 10) * (bench + face)), bench + face)
    world.z += dice.pick(-1, -1, 1) * rise * (step + np.minimum(along / face, 1))
    world.pave(inside > 0, Kind.ROCK, world.tone[inside > 0])


def terraces(world: World) -> None:
    rise, riser = world.dice.uniform(1, 4), world.dice.uniform(0.05, 0.35)
    step, along = np.divmod(world.z, rise)
    stepped = rise * (step + np.clip((along / rise - 0.5) / riser + 0.5, 0, 1))
    world.z += (stepped - world.z) * np.clip(2 + 3 * world.noise(200), 0, 0.95)


def dike(world: World) -> None:
    dice = world.dice
    beyond = np.maximum(np.abs(_across(world, dice.scale(0.1, 8))) - dice.uniform(1, 5), 0)
    world.z += np.maximum(dice.scale(1, 8) - dice.uniform(0.3, 0.9) * beyond, 0)


def embankments(world: World) -> None:
    """For highways and railways: as wide, straight and level as a roof, but with sloping sides."""
    dice = world.dice
    for _ in range(dice.pick(1, 1, 2)):
        beyond = np.abs(_across(world, dice.scale(0.1, 10))) - dice.scale(3, 16)
        top = ndimage.uniform_filter(world.z, int(dice.scale(15, 80) / world.cell), mode="nearest")
        top += dice.scale(1, 12) * np.clip(dice.pick(1, 1, 0, -1) + 0.4 * world.noise(300), -1, 1.5)
        slack = np.maximum(beyond, 0) * dice.scale(0.4, 1.3)
        world.z = np.clip(world.z, top - slack, top + slack)
        world.pave(beyond < 0, Kind.ROAD, dice.scale(0.08, 0.4))


def ditches(world: World) -> None:
    dice, apart = world.dice, world.dice.scale(15, 120)
    across = np.abs(_across(world, dice.scale(0.1, 3)) % apart - apart / 2)
    world.z -= np.clip(dice.uniform(0.6, 1.5) * (dice.uniform(1, 3) - across), 0, dice.uniform(0.4, 1.8))


def crags(world: World) -> None:
    """Outcrops and boulders, or smoother dunes and heaps."""
    dice, wavelength = world.dice, world.dice.scale(4, 30)
    lumps = world.noise(wavelength, 4, dice.uniform(0.25, 0.65)) + world.noise(80) / 2 - 1.5 * dice.random()
    world.z += wavelength * dice.uniform(0.06, 0.22) * np.clip(lumps, 0, dice.uniform(1, 3))
    world.kinds[lumps > 0.2] = Kind.ROCK


def coast(world: World) -> None:
    """The shore of a sea or a lake: a beach, a quay or a headland."""
    dice, inland = world.dice, _across(world, world.dice.scale(1, 30), world.dice.scale(0.05, 2))
    if dice.chance(0.4):
        inland = np.abs(inland) + 12 * world.noise(90, 3, 0.4) - dice.uniform(0, 30)
    _flood(world, inland, dice.scale(0.3, 4) * dice.pick(1, 1, 6))


def breakwater(world: World) -> None:
    """A mole or a causeway of heaped rock, where there is water."""
    dice, wet = world.dice, world.kinds == Kind.WATER
    if wet.any():
        x, y = anywhere(world).local(world.x, world.y)
        beyond = np.maximum(np.maximum(abs(y) - dice.scale(1, 8), x - dice.uniform(0, world.half)), 0)
        top = world.z[wet].mean() + dice.scale(1, 5) - dice.scale(0.4, 3) * beyond
        top += dice.scale(0.02, 0.4) * world.noise(3, 2) * np.minimum(beyond, 1)
        dry = top > world.z
        world.z[dry] = top[dry]
        world.pave(dry, Kind.ROCK, dice.scale(0.1, 0.4))


def river(world: World) -> None:
    inland = np.abs(_across(world, world.dice.scale(0.5, 15))) - world.dice.scale(2, min(30, world.half / 3))
    _flood(world, inland, world.dice.uniform(0.5, 5))


def _flood(world: World, inland: np.ndarray, depth: float) -> None:
    dice, wet = world.dice, inland < 0
    if wet.all() or not wet.any():
        return
    level = float(np.quantile(world.z[inland < inland[~wet].min() + 3], 0.1)) - depth
    shore = np.maximum(inland, 0)
    bank = dice.scale(0.1, 4) * shore + 0.01 * shore**2
    levee = 0.3 * np.minimum(shore, 1) - np.maximum(shore - 20, 0)
    world.z = level + np.clip(world.z - level, levee, bank + 0.1)
    world.z[wet] = level + dice.scale(0.003, 0.12) * world.noise(dice.scale(2, 15), 2)[wet]
    clear, muddy = (dice.scale(0.0005, 0.1), 7), (dice.scale(0.1, 0.5), 1.5)  # Muddy is as bright as land.
    tone, patchiness = dice.pick(clear, clear, muddy)
    world.pave(wet, Kind.WATER, tone * dice.uniform(1, patchiness) ** world.noise(50, 3)[wet])


# The least and greatest steepness, and the chance of each landform.
_RELIEF = {
    "farmland": (
        0.003,
        0.2,
        {
            terraces: 0.2,
            bluffs: 0.2,
            earthworks: 0.25,
            dike: 0.25,
            embankments: 0.3,
            ditches: 0.5,
            river: 0.3,
        },
    ),
    "forest": (0.01, 0.9, {ridges: 0.25, gullies: 0.4, cliff: 0.15, crags: 0.2, river: 0.15}),
    "mountain": (
        0.2,
        0.9,
        {ridges: 0.6, terraces: 0.15, gullies: 0.5, cliff: 0.5, bluffs: 0.3, crags: 0.5, embankments: 0.3},
    ),
    "quarry": (
        0.02,
        0.3,
        {quarry: 1, crags: 0.4, cliff: 0.2, bluffs: 0.35, earthworks: 0.4, embankments: 0.2},
    ),
    "coast": (
        0.005,
        0.5,
        {
            ridges: 0.2,
            cliff: 0.3,
            crags: 0.5,
            dike: 0.2,
            coast: 1,
            bluffs: 0.5,
            earthworks: 0.35,
            breakwater: 0.3,
        },
    ),
    "crossing": (0.005, 0.2, {dike: 0.2, gullies: 0.2, river: 0.7}),
    "suburb": (0.008, 0.7, {terraces: 0.2, cliff: 0.12, retaining_walls: 0.3, embankments: 0.15, coast: 0.1}),
    "city": (0.003, 0.3, {cliff: 0.1, retaining_walls: 0.55, river: 0.15}),
    "industry": (0.003, 0.06, {dike: 0.2, crags: 0.1, retaining_walls: 0.25, coast: 0.15}),
}
LANDSCAPES = tuple(_RELIEF)


def shape_land(world: World, landscape: str) -> None:
    least, most, landforms = _RELIEF[landscape]
    hills(world, world.dice.scale(least, most))
    for landform, chance in landforms.items():
        if world.dice.chance(chance):
            landform(world)
