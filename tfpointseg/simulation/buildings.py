"""Buildings from sheds to halls: their plots, wings, roofs and façades."""

from itertools import pairwise, product

import numpy as np

from tfpointseg.simulation.kinds import Kind
from tfpointseg.simulation.world import BARREL, BOX, CYLINDER, ELLIPSOID, GABLE, HIP, Place

BUILDING = Kind.BUILDING
Wing = tuple[Place, float, float, float]


def claim(at: Place, length: float, width: float, yard: float = 0, level: bool = True) -> bool:
    """Takes a plot if it is free, dry and in the world, and may cut and fill it to the place's height."""
    world, reach = at.world, np.hypot(length, width) / 2 + yard + 5
    if max(abs(at.x), abs(at.y)) > world.half + reach - 5:
        return False
    (i, last_i), (j, last_j) = world.at((at.x - reach, at.x + reach), (at.y - reach, at.y + reach))
    near = np.s_[i : last_i + 1, j : last_j + 1]
    x, y = at.local(world.x[near], world.y[near])
    outside, z = np.maximum(abs(x) - length / 2, abs(y) - width / 2), world.z[near]
    inner = outside < -0.5
    if not inner.any() or world.taken[near][inner].any() or np.ptp(z[inner]) > 5 + 0.15 * length:
        return False
    if level:
        slack = np.maximum(outside - yard, 0)
        slack = slack * at.dice.pick(0.5, 1, 4) + 0.2 * slack**2
        np.copyto(z, np.clip(z, at.z - slack, at.z + slack), where=~world.taken[near])
    else:
        at.z = max(at.z, z[inner].max() - 1.5)
    world.herbs[near][outside < yard] = 0
    world.taken[near] |= outside < 0
    return True


def building(
    at: Place, length: float, width: float, height: float, flat: bool, facades: bool = False
) -> None:
    """One to four wings within a plot whose front is at negative y. `height` is that of the eaves."""
    dice, wings = at.dice, [(at, length, width, height)]
    plan = dice.pick("", "", "wing", "wing", "court", "stepped") if min(length, width) > 7 else ""
    if min(length, width) > 24 and not facades and dice.chance(0.3):
        wings = _complex(at, length, width, height)
    elif plan == "court" and min(length, width) > 22:
        deep = min(length, width) * dice.uniform(0.22, 0.4)
        wings = [(at.moved(0, side * (width - deep) / 2), length, deep, height) for side in (-1, 1)]
        for side in (-1, 1)[: dice.pick(1, 2, 2)]:
            wing = at.moved(side * (length - deep) / 2, 0, turn=np.pi / 2)
            wings.append((wing, width - deep, deep, height * dice.pick(1, 1, 0.6)))
    elif plan == "stepped":
        for _ in range(dice.pick(1, 2, 3)):
            long, wide = dice.uniform(0.25, 0.7, 2) * (length, width)
            part = at.moved(*dice.choice((-0.49, -0.2, 0, 0.49), 2) * (length - long, width - wide))
            wings.append((part, long, wide, height + dice.scale(1.5, 3 + height)))
    elif plan:
        deep, wide, side = width * dice.uniform(0.55, 0.75), length * dice.uniform(0.3, 0.6), dice.pick(-1, 1)
        wing = at.moved(dice.pick(-0.5, 0, 0.5) * (length - wide), -side * width * 0.1, turn=np.pi / 2)
        wings = [(at.moved(0, side * (width - deep) / 2), length, deep, height)]
        wings.append((wing, 0.8 * width, wide, max(2.3, height * dice.pick(1, 1, 0.5))))
    pitch = 0 if flat else dice.uniform(0.08, 0.35) if width > 20 else dice.uniform(0.2, 1.1)
    shape, tone = dice.pick(GABLE, GABLE, HIP), dice.scale(0.06, 0.7) if dice.chance(0.97) else 0.01
    for wing, long, wide, high in wings:
        inset = dice.pick(0.2, 0.4, 0.6, min(4, long / 2, wide / 2)) if facades else 0
        wing.put(BUILDING, (0, 0, -8), (long - inset, wide - inset, high + 7.9), tone=0.04 if inset else 0.3)
        _roof(wing.moved(0, 0, high), long, wide, pitch * dice.chance(0.92), shape, tone)
        for turn in range(4 * facades):
            along, back = (wide, long) if turn % 2 else (long, wide)
            _facade(wing.moved(0, 0, turn=turn * np.pi / 2).moved(0, -back / 2), along, high, inset / 2)


def _complex(at: Place, length: float, width: float, height: float) -> list[Wing]:
    """Parts of many heights, so that low roofs lie between high ones."""
    dice, wings = at.dice, []
    xs, ys = (np.cumsum(dice.uniform(0.4, 1, dice.integers(4, 7))) for _ in "xy")
    xs, ys = (side * ((it - it[0]) / np.ptp(it) - 0.5) for it, side in ((xs, length), (ys, width)))
    heights = [height, height, 1.5 * height + 2, dice.uniform(3, 6), max(3, 0.6 * height)]
    for (left, right), (near, far) in product(pairwise(xs), pairwise(ys)):
        if dice.chance(0.9):
            part = at.moved((left + right) / 2, (near + far) / 2)
            wings.append((part, right - left, far - near, dice.pick(*heights)))
    return wings


def greenhouse(at: Place, length: float, width: float) -> None:
    """Bays of glass, through which the ground is seen."""
    dice, bays = at.dice, max(1, round(width / at.dice.uniform(3, 10)))
    y, size = ((np.arange(bays) + 0.5) / bays - 0.5) * width, (length, width / bays, 0.22 * width / bays)
    look = {"opacity": dice.uniform(0.2, 0.9), "tone": dice.scale(0.02, 0.3)}
    at.put(BUILDING, (0 * y, y, dice.uniform(2, 5)), size, GABLE, **look)


def tanks(at: Place, length: float, width: float) -> None:
    """Round tanks or silos in rows, with flat or domed roofs."""
    dice, apart = at.dice, min(at.dice.scale(10, 70), length, width)
    rows = (np.arange(apart / 2, side - apart / 3, apart) - side / 2 for side in (length, width))
    x, y = np.reshape(np.meshgrid(*rows), (2, -1))
    across, high = apart * dice.uniform(0.5, 0.9), dice.scale(4, 25)
    dome, tone = across * dice.pick(0.001, 0.05, 0.2), dice.scale(0.1, 0.7)
    at.put(BUILDING, (x, y, -2), (across, across, high + 2), CYLINDER, tone=tone)
    at.put(BUILDING, (x, y, high - dome), (across, across, 2 * dome), ELLIPSOID, tone=tone)


def _roof(at: Place, length: float, width: float, pitch: float, shape: int, tone: float) -> None:
    dice, eaves = at.dice, at.dice.uniform(0.1, 1.6)
    if pitch:
        bays = int(width // dice.uniform(12, 60)) + 1
        span, shape = width / bays + eaves, GABLE if bays > 1 or length < width else shape
        rise, vault = pitch * span / 2, width > 12 and dice.chance(0.12)
        for y in ((np.arange(bays) + 0.5) / bays - 0.5) * width:
            foot, size = (0, y, -0.1 - rise * vault), (length + eaves, span, rise * (1 + vault))
            at.put(BUILDING, foot, size, BARREL if vault else shape, tone=tone)
        for _ in range(dice.pick(0, 1, 2, 3) * int(bays == 1 and width > 5)):
            x, side = dice.uniform(-0.3, 0.3) * length, dice.pick(-1, 1)
            if dice.chance(0.5):  # A chimney, or else a dormer.
                at.put(BUILDING, (x, side * dice.uniform(0, 1.5), 0), (0.6, 0.8, rise + 0.6))
            else:
                at.put(BUILDING, (x, side * width / 4, 0), (dice.uniform(1.3, 3), width / 3, 0.7 * rise))
        return
    lean = dice.uniform(-0.15, 0.15) if length < 12 and dice.chance(0.4) else 0
    at.put(BUILDING, (0, 0, abs(lean) * length / 2 - 0.2), (length, width, 0.25), tone=tone, pitch=lean)
    parapet = dice.uniform(0.2, 1.1)
    for edge in (-0.5, 0.5) if not lean and width > 5 and dice.chance(0.6) else ():
        at.put(BUILDING, (0, edge * width, 0), (length, 0.35, parapet))
        at.put(BUILDING, (edge * length, 0, 0), (0.35, width, parapet))
    if count := int(min(length * width * dice.scale(0.0003, 0.03), 80) * dice.chance(0.75)):
        x, y = dice.uniform(-0.4, 0.4, (2, count)) * [[length], [width]]
        sizes = [
            dice.scale(low, high, count) for low, high in ((0.7, min(7, length / 4)), (0.7, 3), (0.3, 3))
        ]
        at.put(BUILDING, (x, y, 0), sizes, BOX, tone=dice.scale(0.02, 0.7, count))


def _facade(at: Place, length: float, height: float, depth: float) -> None:
    """Piers and bands along the x axis, which leave the windows open, in front of a core `depth` behind."""
    dice = at.dice
    bays, storeys = max(1, round(length / dice.uniform(2, 4.5))), max(1, round(height / dice.uniform(2.8, 4)))
    pier, tone = length / bays * dice.pick(0.15, 0.4, 0.5, 0.65, 0.99), dice.uniform(0.2, 0.7)
    piers = np.linspace(pier - length, length - pier, bays + 1) / 2
    floors = np.linspace(0, height, storeys + 1)
    thick, proud, sill = min(depth, 0.35), dice.pick(0, 0, 0.05, 0.15), dice.uniform(0.3, 1.1)
    at.put(BUILDING, (piers, thick / 2 - proud, -4), (pier, thick, height + 4), tone=tone)
    tops, bottoms = np.minimum(floors + sill, height), np.where(floors > 0, floors - 0.6, -4)
    at.put(BUILDING, (0 * floors, thick / 2, bottoms), (length, thick, tops - bottoms), tone=tone)
    if dice.chance(0.4):  # Cornices.
        at.put(BUILDING, (0 * floors[1:], -0.1, floors[1:] - 0.2), (length, dice.uniform(0.2, 0.7), 0.2))
    if dice.chance(0.3) and storeys > 1:  # Balconies.
        x, z = np.meshgrid((piers[1:] + piers[:-1])[:: dice.pick(1, 2)] / 2, floors[1:-1])
        long, deep = length / bays * dice.uniform(0.6, 1), dice.uniform(0.4, 1.5)
        at.put(BUILDING, (x, -deep / 2, z - 0.15), (long, deep, 0.15), tone=tone)
        at.put(BUILDING, (x, -deep, z), (long, 0.05, 1), free_path=dice.pick(0, 0.1))
    if dice.chance(0.2):  # A porch or an awning, with steps.
        x, long, deep = dice.uniform((-0.2, 0.2, 0.8), (0.2, 0.6, 2)) * (length, length, 1)
        at.put(BUILDING, (x, -deep / 2, min(height, 2.8)), (long, deep, 0.2))
        rises = np.arange(1, dice.pick(1, 3, 5))
        at.put(BUILDING, (x + 0 * rises, 0, -1), (1.8, 3 - 0.6 * rises, 1 + 0.17 * rises))
