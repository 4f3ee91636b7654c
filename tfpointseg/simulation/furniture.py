"""Vehicles, people, fences, poles and wires. Each stands at a place, and lies along its x axis."""

import numpy as np

from tfpointseg.simulation.kinds import Kind
from tfpointseg.simulation.world import BARREL, BOX, CABIN, CYLINDER, ELLIPSOID, ROUNDED, WHEEL, Place, World


def vehicle(at: Place, lorries: float = 0.05) -> None:
    dice, tone, between = at.dice, at.dice.scale(0.04, 0.7), at.dice.uniform
    long, wide, high, wheel = between(3.5, 5.1), between(1.6, 1.95), between(1.35, 1.85), between(0.6, 0.75)
    if (lorry := dice.chance(lorries)) or dice.chance(0.12):
        long, wide, high = (between(7, 12), 2.5, between(2.8, 3.8)) if lorry else (long + 1, 2, high + 0.7)
        at.put(Kind.VEHICLE, (-0.45, 0, 0.3), (long - 0.9, wide, high - 0.3), dice.pick(BOX, ROUNDED))
    else:
        cabin, back = (long * between(0.6, 0.8), wide - 0.12, high - 0.3), -long * between(0.02, 0.12)
        at.put(Kind.VEHICLE, (back, 0, 0.3), cabin, CABIN, tone=tone / 2, free_path=dice.pick(0, 0.03, 0.2))
    at.put(Kind.VEHICLE, (0, 0, 0.18), (long, wide, min(high * between(0.45, 0.55), 1.5)), ROUNDED, tone=tone)
    for axle in (-0.31, 0.31) if at.world.spacing < 0.2 else ():
        at.put(Kind.VEHICLE, (axle * long, 0, 0), (wheel, wide, wheel), WHEEL, tone=0.06)


def boat(at: Place) -> None:
    dice, long = at.dice, at.dice.scale(4, 30)
    wide, high = long**0.7 * dice.uniform(0.5, 0.8), long * dice.uniform(0.05, 0.12)
    tone = dice.scale(0.1, 0.7)
    at.put(Kind.VEHICLE, (0, 0, -1), (long, wide, high + 1), dice.pick(CYLINDER, ROUNDED), tone=tone)
    cabin = (long * dice.uniform(0.2, 0.5), 0.6 * wide, dice.scale(0.3, 3))
    at.put(Kind.VEHICLE, (-long * dice.uniform(0, 0.2), 0, high), cabin, dice.pick(BOX, CABIN), tone=tone)


def solar_farm(at: Place, length: float, width: float) -> None:
    """Rows of tilted panels on the terrain."""
    dice, deep = at.dice, at.dice.uniform(2, 6)
    rows = np.arange(deep - length / 2, length / 2 - deep, deep * dice.uniform(1.3, 2.5))
    x, y = np.reshape(np.meshgrid(rows, np.arange(2 - width / 2, width / 2 - 2, 4)), (2, -1))
    tilt, tone = dice.uniform(0.15, 0.6), dice.scale(0.02, 0.3)
    foot = (0, 0, dice.uniform(0.5, 1.2) + deep / 2 * np.sin(tilt))
    at.grounded(x, y).put(Kind.CLUTTER, foot, (deep, 4, 0.08), pitch=tilt, tone=tone)


def pedestrian(at: Place) -> None:
    dice, at = at.dice, at.moved(0, 0, turn=at.dice.uniform(0, 7))
    hip, stride, stout = dice.uniform(0.65, 0.98), dice.uniform(0, 0.35), dice.uniform(0.85, 1.3)
    sides, tone, kind = np.array([-1, 1]), dice.uniform(0.1, 0.5), Kind.PEDESTRIAN
    leg, arm = (0.17 * stout, 0.17 * stout, hip), (0.1, 0.1, 0.65 * hip)
    at.put(kind, (sides * stride * hip / 2, sides * 0.1, 0), leg, CYLINDER, tone=tone, pitch=sides * stride)
    at.put(kind, (-sides * stride / 3, sides * 0.25 * stout, hip), arm, CYLINDER, pitch=-sides * stride)
    at.put(kind, (0, 0, 0.9 * hip), (0.28 * stout, 0.44 * stout, 0.83 * hip), CABIN, tone=tone)
    at.put(kind, (0, 0, 1.7 * hip), (0.21, 0.18, 0.25), ELLIPSOID)
    if dice.chance(0.3):  # A bag.
        at.put(kind, (-0.22, dice.uniform(-0.3, 0.3), hip * dice.uniform(0.5, 1.2)), (0.2, 0.3, 0.4), ROUNDED)


def fence(at: Place, length: float, tallest: float = 2.2) -> None:
    """A wall, boards, mesh, rails or bars, in panels that follow the terrain."""
    dice, count = at.dice, max(1, round(length / 2))
    style = dice.pick("wall", "boards", "mesh", "rails", "bars")
    high = dice.uniform(0.8, tallest)
    panel = length / count
    panels, tone = at.grounded((np.arange(count) + 0.5) * panel, 0), dice.uniform(0.15, 0.5)
    if style == "wall":
        return panels.put(Kind.WALL, (0, 0, -1), (panel, dice.uniform(0.2, 0.5), high + 1), tone=tone)
    if style in ("boards", "mesh") or at.world.spacing > 0.2:
        free_path = 0 if style == "boards" else dice.scale(0.05, 0.3)
        panels.put(Kind.FENCE, (0, 0, 0), (panel, 0.06, high), tone=tone, free_path=free_path)
    else:
        for level in np.linspace(high - 0.06, 0.2, dice.pick(2, 3)):
            panels.put(Kind.FENCE, (0, 0, level), (panel, 0.05, dice.scale(0.04, 0.15)), tone=tone)
        bars = np.arange(0, length * (style == "bars"), dice.uniform(0.12, 0.25))
        at.grounded(bars, 0).put(Kind.FENCE, (0, 0, 0), (0.035, 0.035, high), tone=tone)
    at.grounded(np.arange(count + 1) * panel, 0).put(Kind.FENCE, (0, 0, 0), (0.08, 0.08, high + 0.05))


def lamp(at: Place) -> None:
    """A street light or a traffic light, whose arm points to negative y."""
    dice, high, girth = at.dice, at.dice.uniform(3.5, 10), at.dice.uniform(0.1, 0.34)
    arm, rise = dice.uniform(0.5, 0.6 * high) * dice.chance(high / 9), dice.uniform(0, 0.7)
    at.put(Kind.POLE, (0, 0, 0), (girth, girth, high), CYLINDER)
    at.put(Kind.POLE, (0, 0, 0), (1.5 * girth, 1.5 * girth, dice.uniform(0.1, 1.2)), CYLINDER)
    at.world.rod(Kind.POLE, at.point(0, 0, high - rise - 0.1), at.point(0, -arm, high), 0.09)
    head = dice.pick((0.35, 0.8, 0.22), (0.5, 0.5, 0.6), (0.35, 0.35, 1))
    at.put(Kind.POLE, (0, -arm, high - head[2] / 2), head, dice.pick(ELLIPSOID, ROUNDED), tone=0.5)


def sign(at: Place) -> None:
    """Or, if it is low, a parking meter."""
    dice, high, at = at.dice, at.dice.uniform(1.3, 3.8), at.moved(0, 0, turn=at.dice.normal(0, 0.8))
    at.put(Kind.POLE, (0, 0, 0), (girth := dice.uniform(0.06, 0.11), girth, high), CYLINDER)
    if high < 1.7:
        return at.put(Kind.POLE, (0, 0, high - 0.4), (dice.uniform(0.15, 0.4), 0.18, 0.45), ROUNDED)
    for plate in range(dice.pick(0, 1, 1, 2)):
        size = (0.05, dice.uniform(0.35, 0.9), dice.uniform(0.3, 0.75))
        at.put(Kind.POLE, (0.05, 0, high - 0.5 - 0.7 * plate), size, dice.pick(BOX, BARREL), tone=0.95)


def bollards(at: Place) -> None:
    dice, girth, high = at.dice, at.dice.scale(0.08, 0.3), at.dice.uniform(0.55, 1.2)
    row = np.arange(dice.integers(2, 5)) * dice.uniform(1, 1.5)
    at.put(Kind.BOLLARD, (row, 0, 0), (girth, girth, high), dice.pick(CYLINDER, CYLINDER, ROUNDED))
    at.put(Kind.BOLLARD, (row, 0, high - girth / 2), [girth * dice.uniform(0.8, 1.3)] * 3, ELLIPSOID)


def bins(at: Place) -> None:
    dice, shape = at.dice, at.dice.pick(BOX, ROUNDED, CYLINDER)
    wide, high, lift = dice.uniform(0.4, 0.75), dice.uniform(0.85, 1.25), dice.pick(0, 0.05, 0.3)
    long, tone = wide * dice.pick(1, 1, 1, 1.8), dice.uniform(0.1, 0.4)
    row = np.arange(dice.pick(1, 1, 2, 3)) * (long + 0.15)
    at.put(Kind.BIN, (row, 0, lift), (long, wide, high - lift), shape, tone=tone)
    at.put(Kind.BIN, (row, 0, high - 0.04), (long + 0.06, wide + 0.06, 0.08), shape, tone=tone)
    at.put(Kind.BIN, (row, wide / 2, 0), (0.06, 0.06, high))


def clutter(at: Place, largest: float = 1.6) -> None:
    """A cabinet, a bench, a bale, a stack or a container."""
    long, shape = at.dice.scale(0.6, largest), at.dice.pick(BOX, BOX, ROUNDED, BARREL)
    size = (long, min(2.5, long * at.dice.uniform(0.3, 0.9)), at.dice.uniform(0.4, min(2.8, 0.6 + long)))
    at.put(Kind.CLUTTER, (0, 0, 0), size, shape, tone=at.dice.scale(0.1, 0.7))


def power_line(at: Place, pylons: bool, reach: float, drops: int = 0) -> None:
    """Wires on poles or lattice towers, for `reach` metres both ways, and service `drops` from each pole."""
    dice, world = at.dice, at.world
    span, high = (dice.uniform(120, 350), dice.uniform(22, 50)) if pylons else dice.uniform((22, 7), (60, 12))
    count = int(reach / span) + 1
    feet = at.grounded((np.arange(-count, count + 1) + dice.uniform(-0.15, 0.15)) * span, 0)
    arm, kind = high * dice.uniform(0.07, 0.14) * (1 + pylons), Kind.PYLON if pylons else Kind.POLE
    levels = high * (0.97 - dice.uniform(0.1, 0.15) * np.arange(dice.pick(1, 2, 3)))
    sag, girth = min(0.3 * high, span * dice.uniform(0.01, 0.04)), dice.uniform(0.02, 0.05)
    # Far fewer pulses come back from a thin, dark wire than meet it.
    tone = dice.scale(0.004, 0.25)
    for level in levels:
        for droop in (0, 1.5 * pylons):
            for side in (-arm, arm):
                world.rod(kind, feet.point(0, 0, level - droop), feet.point(0, side, level), 0.12, 0.6)
        for side in dice.pick((-1, 1), (-1, 1), (-1, -0.3, 0.4, 1), (1,)):
            _wire(
                world, np.array(feet.point(0, side * arm, level + (-2 if pylons else 0.15))), sag, girth, tone
            )
    if not pylons:
        for level in high * dice.uniform(0.55, 0.75, dice.pick(0, 1, 2)):  # Telephone cables.
            _wire(world, np.array(feet.point(0, 0.2, level)), sag, 0.05, 0.25)
        for x, y, z in zip(*feet.point(0, 0, 0.75 * high), strict=True):
            for aside in dice.normal(0, 18, (drops, 2)):
                end = world.place(x + aside[0], y + aside[1]).point(0, 0, dice.uniform(3, 6))
                _wire(world, np.column_stack([(x, y, z), end]), 0.4, girth, dice.scale(0.02, 0.25))
        drums = high * np.where(dice.random(len(feet.x)) < 0.3, 0.7, -1)  # The others' are underground.
        feet.put(kind, (0.35, 0, drums), (0.5, 0.5, 0.9), CYLINDER)
        return feet.put(kind, (0, 0, -1), (*[dice.uniform(0.18, 0.45)] * 2, high + 1), CYLINDER)
    _wire(world, np.array(feet.point(0, 0, high)), 0.8 * sag, girth, tone)
    up = np.linspace(0, 1, 10)[:, None, None]
    x, y = (0.4 + 0.1 * high * (1 - up) ** 1.5) * np.array([[-1, 1, 1, -1], [-1, -1, 1, 1]])[:, None, :, None]
    joints = np.array(feet.point(x, y, high * up + 0 * x))
    for shift in (-1, 0, 1):
        world.rod(kind, joints[:, :-1], np.roll(joints[:, 1:], shift, axis=2), 0.12, 0.4)


def _wire(world: World, hooks: np.ndarray, sag: float, girth: float, tone: float) -> None:
    share = np.linspace(0, 1, int(np.linalg.norm(hooks[:, 1] - hooks[:, 0]) / 4) + 2)[:, None]
    line = hooks[:, None, :-1] * (1 - share) + hooks[:, None, 1:] * share
    line[2] -= 4 * sag * share * (1 - share)
    clear = (line[2] > world.height(line[0], line[1]) + 2).all(axis=0)
    world.rod(Kind.WIRE, line[:, :-1, clear], line[:, 1:, clear], girth, 0.05, tone)
