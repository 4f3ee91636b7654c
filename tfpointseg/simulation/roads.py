"""Roads and railways, with their cuts, embankments, bridges and traffic."""

import numpy as np
from scipy import ndimage

from tfpointseg.simulation import furniture
from tfpointseg.simulation.kinds import Kind
from tfpointseg.simulation.world import BOX, ROUNDED, Place


def road(
    at: Place, width: float, smoothing: float, sway: float = 0, lift: float = 0, cars: float = 0.01
) -> Place | None:
    """Lays a road along the place's x axis, which bridges water and deep hollows.

    Args:
        smoothing: The metres over which its grade is evened out.
        sway: How far it winds to each side.
        lift: How high it ramps up to cross the place.
        cars: A metre of road.

    Returns:
        Its middle line, every 2 m, unless it would lie mostly in water.
    """
    world, dice = at.world, at.dice
    along, wave = np.arange(-2.2 * world.half, 2.2 * world.half, 2.0), dice.uniform(3, 6) * sway + 10
    line = at.grounded(along, sway * np.sin(along / wave), np.arctan(sway / wave * np.cos(along / wave)))
    wet = world.is_water(line.x, line.y)
    if wet.mean() > 0.35:
        return None
    land = np.interp(along, along[~wet], ndimage.maximum_filter1d(line.z, 7 if wet.any() else 1)[~wet])
    grade = ndimage.gaussian_filter1d(np.maximum(land, line.z + 2.5 * wet), smoothing / 2, mode="nearest")
    grade += lift * np.exp(-((along / (12 * lift + 1)) ** 2)) + dice.uniform(-0.15, 0.2)
    spanned = wet | (grade - line.z > dice.uniform(5, 10)) | (abs(along) < dice.uniform(1.2, 6) * lift)
    spanned = ndimage.binary_dilation(spanned, iterations=dice.pick(1, 2, 4))

    x, y = at.local(world.x, world.y)
    near = np.nonzero(abs(y) < sway + width / 2 + 6 + 1.5 * abs(grade - line.z).max())
    x, y, z = x[near], y[near], world.z[near]
    beyond = abs(y - sway * np.sin(x / wave)) - width / 2
    level = np.interp(x, along, grade)
    to_bridge = np.interp(x, along, ndimage.distance_transform_edt(spanned))
    slack = np.maximum(beyond, 0) * dice.pick(0.7, 0.7, 1, 3) + np.maximum(to_bridge - 0.5, 0) * dice.scale(
        1.3, 12
    )
    graded = np.clip(z, level - slack, level + slack - 0.5 * (to_bridge > 0.5))
    dry = world.kinds[near] != Kind.WATER
    world.z[near] = np.where(dry, graded, z)
    paved = dry & (beyond < 0)
    world.pave((near[0][paved], near[1][paved]), Kind.ROAD, dice.scale(0.06, 0.35))

    line.z = grade
    deck = Place(world, line.x[spanned], line.y[spanned], grade[spanned], line.heading[spanned])
    pitch = np.arctan(np.gradient(grade, 2))[spanned]
    thick = dice.uniform(0.4, 1.5)
    rail = dice.uniform(0.5, 1.2)
    deck.put(Kind.BRIDGE, (0, 0, -thick), (2.8, width, thick), pitch=pitch, tone=dice.scale(0.08, 0.4))
    for side in (-0.5, 0.5):
        deck.put(Kind.BRIDGE, (0, side * width, 0), (2.4, dice.scale(0.08, 0.4), rail), pitch=pitch)
    pier = np.where(np.arange(len(pitch)) % 12 == 6, 40, 0.1)
    deck.put(Kind.BRIDGE, (0, 0, -0.3 - pier), (1.2, 0.6 * width, pier))
    driven = (dice.random(len(along)) < 6 * cars) & (np.arange(len(along)) % 3 == 0) & (width > 4)
    for k in np.flatnonzero(driven & (np.maximum(abs(line.x), abs(line.y)) < world.half)):
        lane = Place(world, line.x[k], line.y[k], grade[k], line.heading[k])
        furniture.vehicle(lane.moved(0, dice.pick(-1, 1) * (width / 2 - 1.2)))
    return line


def railway(at: Place, tracks: int) -> None:
    """Along the place's x axis, with trains and the roofs of platforms."""
    world, dice = at.world, at.dice
    if (line := road(at, 5 * tracks, 120, cars=0)) is None:
        return
    for y in 5 * (np.arange(tracks) - (tracks - 1) / 2):
        rows = slice(first := dice.integers(len(line.x)), first + 10 * dice.integers(2, 14), 10)
        row = Place(world, line.x[rows], line.y[rows], line.z[rows], line.heading[rows])
        if tracks > 3 and dice.chance(0.2):
            row.put(Kind.BUILDING, (0, y, dice.uniform(3.5, 5.5)), (20.5, dice.uniform(4, 9), 0.3))
        elif dice.chance(0.6):
            row.put(Kind.VEHICLE, (0, y, 0.3), (19, 3, dice.uniform(2, 4)), dice.pick(BOX, ROUNDED))
