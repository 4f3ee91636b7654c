"""Countryside and towns, to be seen from the air."""

from itertools import pairwise, product

import numpy as np

from tfpointseg.simulation import furniture, plants, terrain
from tfpointseg.simulation.buildings import building, claim, greenhouse, tanks
from tfpointseg.simulation.kinds import Kind
from tfpointseg.simulation.roads import railway, road
from tfpointseg.simulation.terrain import anywhere
from tfpointseg.simulation.world import CYLINDER, Place, World

_BLOCKS = {  # The uses from which each block of a town draws one.
    "crossing": "houses rows flats park park park parking",
    "suburb": "houses houses houses houses flats park",
    "city": "rows rows rows rows rows flats flats hall parking park",
    "industry": "hall hall hall hall flats parking",
}


def make_landscape(world: World, landscape: str) -> None:
    dice, uses = world.dice, _BLOCKS.get(landscape, "").split()
    terrain.shape_land(world, landscape)
    plants.herbs(world, dice.scale(0.04, 0.6 if uses else 1.8))
    if landscape == "crossing":
        middle, dry = anywhere(world, 0.3), not (world.kinds == Kind.WATER).any()
        if dry:
            road(middle.moved(0, 0, turn=dice.uniform(1, 2)), dice.uniform(6, 20), 30)
        for k in range(dice.pick(1, 1, 2)):
            lift = dice.uniform(4.5, 9) if dry or dice.chance(0.2) else 0
            road(middle.moved(0, 26 * k), dice.scale(3, 24), 30, dice.uniform(0, 8), lift, 0.02)
    for _ in range(dice.pick(0, 0, 1) if uses else dice.pick(0, 1, 1, 2)):
        road(anywhere(world, 0.8), dice.scale(2.5, 10), dice.scale(4, 40), dice.uniform(0, 20), cars=0.003)
    if uses:
        if dice.chance(0.15):
            railway(anywhere(world, 0.6), dice.pick(1, 2, 4, 8, 12))
        _town(world, uses)
    for _ in range(dice.poisson(world.half / 60) * dice.chance(0.8 if landscape == "farmland" else 0.3)):
        farm = anywhere(world, 0.8)
        for _ in range(dice.integers(1, 6)):
            _house(farm.grounded(*dice.normal(0, 18, 2)), dice.scale(6, 40), dice.uniform(5, 16), 0.15)
    for _ in range(dice.poisson(world.half / 30) * (landscape == "farmland")):
        _boundary(anywhere(world, 0.9), dice.uniform(20, 150))
    if landscape in ("farmland", "industry", "quarry") and dice.chance(0.1):
        long, wide = dice.scale(25, 150, 2)
        if claim(at := anywhere(world), long, wide, level=False):
            furniture.solar_farm(at, long, wide)
    for _ in range(dice.pick(0, 0, 5, 30)):
        at = anywhere(world, 0.9)
        if world.is_water(*at.point(np.array([-12, 0, 12]), 0)[:2]).all():
            furniture.boat(at)
    if landscape == "farmland" or (landscape in ("crossing", "coast") and dice.chance(0.3)):
        plants.fields(world)
    _vegetate(world, landscape, bool(uses))
    for pylons, chance in ((True, 0.14), (False, 0.15)):
        if dice.chance(chance):
            furniture.power_line(anywhere(world, 0.4), pylons, 1.5 * world.half)


def make_village(world: World) -> None:
    """Houses, cars, gardens and power lines on gentle land, with all of them in every 40 m."""
    dice, lots = world.dice, np.arange(10 - world.half, world.half, 20)
    terrain.hills(world, 0.03)
    for (column, x), (row, y) in product(enumerate(lots), repeat=2):
        if (column + row) % 3 and claim(at := world.place(x, y, dice.normal(0, 0.15)), 14, 14):
            building(at, dice.uniform(9, 13), dice.uniform(6, 7), dice.uniform(3, 7), flat=False)
            furniture.vehicle(at.moved(dice.uniform(-4, 4), -6.5), 0)
    for y in lots[::2]:
        furniture.power_line(world.place(0, y + 10), False, world.half)
    for height, cover in ((10, 0.3), (1.2, 0.08)):
        plants.wood(world, 1, height, cover, 0.6)


def _vegetate(world: World, landscape: str, built_up: bool) -> None:
    dice, leaves = world.dice, world.dice.uniform(0.1, 1)
    if landscape == "forest" or (not built_up and dice.chance(0.35)):
        share = min(1, dice.uniform(0.6, 2) if landscape == "forest" else dice.uniform(0.1, 0.8))
        height, cover, under = dice.uniform(3, 32), dice.uniform(0.6, 2.4), dice.scale(0.05, 1.2)
        if dice.chance(0.4):  # Rainforest or bush.
            height = dice.pick(dice.scale(2.5, 35), dice.uniform(18, 40))
            cover, under, leaves = dice.uniform(2.5, 4), dice.uniform(1, 3), 1
        plants.wood(world, share, height, cover, leaves)
        plants.wood(world, share, height * dice.uniform(0.2, 0.55), under, leaves)
        # Undergrowth, which the last returns meet as often as the ground.
        if height > 8 and dice.chance(0.65):
            for tall in (dice.uniform(2.5, 6), dice.uniform(1, 2.5)):
                plants.wood(world, share, tall, dice.scale(0.3, 1.6), dice.uniform(0.3, 1))
    elif not built_up and dice.chance(0.35):
        return
    for height in (dice.uniform(10, 24), dice.uniform(4, 10), dice.scale(0.7, 3)):
        if dice.chance(0.8):
            cover = dice.scale(0.04, min(height / 6, 0.9))
            plants.wood(world, dice.uniform(0.3, 1), height, cover, dice.pick(leaves, leaves, 1))


def _town(world: World, uses: list[str]) -> None:
    """A grid of streets, each of whose blocks has one use."""
    dice, grid, reach = world.dice, anywhere(world, 0), 1.42 * world.half
    street, flat, cars = dice.uniform(5, 13), dice.random() ** 2, dice.scale(0.005, 0.12)
    sides = (70, 240) if uses[0] == "hall" else (45, 110)
    edges = [np.cumsum(dice.uniform(*sides, int(reach / 20) + 8)) - reach - 240 for _ in "xy"]
    wired = dice.pick(0, 0.3, 0.9) * (uses[0] != "rows")
    for turn, offsets in ((-np.pi / 2, edges[0]), (0, edges[1])):
        for offset in offsets[abs(offsets) < reach]:
            at = grid.moved(0, 0, turn=turn).moved(0, offset)
            road(at, street, 8, cars=cars)
            if dice.chance(wired):
                line = at.moved(0, street / 2 + dice.pick(0, 2, 25))
                furniture.power_line(line, False, reach, drops=dice.pick(0, 1, 2))
    for (left, right), (near, far) in product(*map(pairwise, edges)):
        x, y, _ = grid.point((left + right) / 2, (near + far) / 2)
        long, wide = right - left - street - 3, far - near - street - 3
        if max(abs(x), abs(y)) < world.half + np.hypot(long, wide) / 2:
            _block(world.place(x, y, grid.heading), long, wide, dice.pick(*uses), flat)


def _block(at: Place, long: float, wide: float, use: str, flat: float) -> None:
    dice = at.dice
    if use == "hall":
        length, width = dice.uniform(0.6, 0.97, 2) * (long, wide)
        if claim(at, length, width, yard=dice.uniform(1, 10)):
            if dice.chance(0.12):
                greenhouse(at, length, width)
            elif dice.chance(0.08):
                tanks(at, length, width)
            else:
                building(at, length, width, dice.scale(3.5, 18), dice.chance(0.7))
    if use in ("houses", "rows"):
        high, deep = dice.scale(4, 24), dice.uniform(8, 15)
        lot = dice.uniform(13, 28) if use == "houses" else dice.scale(6, 22)
        for turn, (along, back) in enumerate([(long, wide), (wide, long)] * 2):
            edge = at.moved(0, 0, turn=turn * np.pi / 2).moved(0, -back / 2)
            count = max(1, round(along / lot))
            for x in (np.arange(count) + 0.5) * (front := along / count) - along / 2:
                if use == "houses":
                    plot = edge.grounded(x, dice.uniform(7, 13), dice.normal(0, 0.1))
                    if _house(plot, front * dice.uniform(0.45, 0.8), dice.uniform(6, 12), flat):
                        _boundary(edge.moved(x - front / 2, 0, turn=dice.pick(0, np.pi / 2)), front)
                elif claim(plot := edge.grounded(x, deep / 2), front, deep):
                    building(plot, front, deep, high * dice.uniform(0.75, 1.25), dice.chance(flat))
    if use in ("park", "parking") and dice.chance(0.4):  # A pitch or a yard, as level as water.
        claim(
            at.moved(0, 0, -dice.scale(0.1, 3)),
            long * dice.uniform(0.5, 0.9),
            wide * dice.uniform(0.5, 0.9),
            1,
        )
    if use == "parking" and claim(at, *(size := np.minimum((long - 4, wide - 4), 70))):
        full = dice.uniform(0.1, 0.9)
        for x, y in product(np.arange(3, size[0] - 3, 8), np.arange(2, size[1] - 2, 2.6)):
            if dice.chance(full):
                furniture.vehicle(at.moved(x - size[0] / 2, y - size[1] / 2), 0)
    for _ in range(int(long * wide / {"flats": 250, "rows": 60, "park": 4000}.get(use, 700))):
        x, y, length, width = dice.uniform((-0.42, -0.42, 15, 10), (0.42, 0.42, 70, 40))
        plot = at.grounded(x * long, y * wide, dice.pick(0, np.pi / 2))
        if use == "flats" and claim(plot, length, width, level=dice.chance(0.7)):
            building(plot, length, width, dice.scale(4, 45), dice.chance(0.7))
        else:
            outbuilding(plot, 14 if use == "rows" else 7)


def _house(at: Place, long: float, wide: float, flat: float) -> bool:
    dice = at.dice
    if not claim(at, long, wide, dice.uniform(0, 4), dice.chance(0.7)):
        return False
    if dice.chance(0.05):
        greenhouse(at, long, wide)
    else:
        building(at, long, wide, dice.scale(2.4, 7.5), dice.chance(flat))
    outbuilding(at.grounded(dice.pick(-1, 1) * (long / 2 + 2.5), dice.normal(0, 4), np.pi / 2), 6)
    return True


def outbuilding(at: Place, largest: float) -> None:
    """A shed, a tank, a parked vehicle or a stack, if there is room."""
    dice, long = at.dice, at.dice.uniform(3, largest)
    if not claim(at, long, wide := long * dice.uniform(0.5, 0.9), level=False):
        return
    if dice.chance(0.3):
        furniture.vehicle(at.grounded(0, 0))
    elif dice.chance(0.3):
        furniture.clutter(at.grounded(0, 0), long)
    elif dice.chance(0.08):
        at.put(Kind.BUILDING, (0, 0, -2), (wide, wide, dice.uniform(5, 14)), CYLINDER)
    else:
        building(at, long, wide, dice.uniform(2, 3.5), dice.chance(0.6))


def _boundary(at: Place, length: float) -> None:
    along = np.arange(0, length, 2)
    wet = at.world.is_water(*at.point(along, 0)[:2])
    if not wet.any() and at.dice.chance(0.8):
        at.dice.pick(plants.hedge, furniture.fence)(at, length)
