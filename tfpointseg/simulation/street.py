"""A street along the x axis, whose carriageway is level at z = 0."""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import count, product

import numpy as np

from tfpointseg.simulation import furniture, plants
from tfpointseg.simulation.buildings import building, claim
from tfpointseg.simulation.kinds import Kind
from tfpointseg.simulation.world import Place, World

Thing = Callable[..., None]


def make_street(world: World, length: float, busy: bool = False) -> None:
    """Leaves the lane at y = 0 free. A `busy` street is narrow, and full of every class."""
    dice = world.dice
    kerbs = dice.uniform(4.5, 6, 2) if busy else np.array([dice.scale(3.8, 8), dice.scale(4, 13)])
    backs = kerbs + (dice.uniform(3.5, 5, 2) if busy else dice.scale(1.5, 7, 2))
    crossing = dice.uniform(-0.5, 0.5) * length if not busy and dice.chance(0.35) else np.inf
    beyond = np.maximum(np.maximum(world.y - backs[0], -world.y - backs[1]), 0)
    beyond = np.minimum(beyond, np.maximum(abs(world.x - crossing) - 6, 0)).astype(np.float32)
    banks = np.where(world.y > 0, *dice.normal(0, dice.pick(0.02, 0.1, 0.3) * (not busy), 2))
    camber = dice.uniform(0, 0.02) * np.minimum(abs(world.y), 4)
    world.z += banks * np.minimum(beyond, dice.scale(3, 25)) - camber
    world.z += (0.01 + np.minimum(beyond / 4, 1) * dice.scale(0.02, 0.3)) * world.noise(15, 4)
    plants.herbs(world, dice.scale(0.03, 0.3))
    world.pave(beyond == 0, Kind.ROAD, dice.uniform(0.08, 0.25))
    world.tone[(abs(world.y - 1.6) < world.cell / 2) & (world.x % 6 < 3)] = 0.8
    for side, (kerb, back) in enumerate(zip(kerbs, backs, strict=True)):
        edge = world.place(0, (1 - 2 * side) * kerb, side * np.pi)
        gap = (1 - 2 * side) * crossing
        for start, end in np.clip([(-np.inf, gap - 5), (gap + 5, np.inf)], -world.half, world.half):
            if end > start:
                _roadside(edge.moved(start, 0), end - start, back - kerb, busy)
        if not busy and dice.chance(0.5):
            furniture.power_line(edge.moved(0, 0.5), False, world.half)
    for height in (dice.uniform(7, 20), dice.uniform(4, 8), dice.scale(0.7, 2.5)):
        plants.wood(world, dice.uniform(0.3, 1), height, dice.scale(0.04, 0.9 - 0.7 * busy), dice.random())
    # The smallest class, which even the shortest stretch should show.
    for y in (kerbs[0] + 1.5, -kerbs[1] - 1.5) if busy else ():
        furniture.bollards(world.place(-2, y).moved(0, 0, 0.1))


def _roadside(kerb: Place, length: float, wide: float, busy: bool) -> None:
    """Everything at positive y of a stretch of kerb."""
    dice, world, step = kerb.dice, kerb.world, kerb.dice.uniform(0.05, 0.2)
    kerb.put(Kind.PAVEMENT, (length / 2, wide / 2, -1), (length, wide, 1 + step), tone=dice.scale(0.1, 0.4))
    pavement, x = kerb.moved(0, 0, step), 0.0
    built = 0.65 if busy else dice.pick(0, 0.4, 0.8, 1)
    setback, tallest = (0.3, 14) if busy else (dice.pick(0, 0, 3, 8, 16), dice.scale(6, 30))
    while x < length - 6:
        long, deep = min(dice.scale(8, 18 if busy else 40), length - x), dice.uniform(8, 16)
        plot = kerb.grounded(x + long / 2, wide + setback * dice.uniform(0.7, 1.3) + deep / 2 + 0.2)
        if has_house := dice.chance(built) and claim(plot, long, deep):
            building(plot, long, deep, dice.uniform(0.45, 1) * tallest + 0.5, dice.chance(0.5), facades=True)
        elif not busy and dice.chance(0.5) and claim(plot, long, deep):
            full, turn = dice.uniform(0.3, 0.95), dice.pick(-1, 1) * dice.pick(np.pi / 2, np.pi / 2, 1.1)
            for bay, row in product(np.arange(1.5, long - 1, 2.8), np.arange(3, deep - 2, 7)):
                if dice.chance(full):
                    furniture.vehicle(plot.moved(bay - long / 2, row - deep / 2, turn=turn), 0)
        if (setback > 1 or not has_house) and dice.chance(0.9 if busy else 0.55):
            dice.pick(furniture.fence, furniture.fence, plants.hedge)(kerb.moved(x, wide + 0.3), long - 1.5)
        x += long + setback * dice.random()

    def tree(at: Place) -> None:
        high = dice.uniform(5, 8) if busy else dice.uniform(5, 16)
        plants.trees(world, np.r_[at.x], np.r_[at.y], high, high * dice.uniform(0.4, 0.85), dice.random())

    def railing(at: Place) -> None:
        furniture.fence(at, dice.uniform(2, 4), 1.2)

    things: list[Thing] = [furniture.lamp, furniture.sign, furniture.bollards, furniture.bins, railing]
    things += (
        [furniture.sign, furniture.lamp] * (not busy)
        + [furniture.clutter]
        + [tree] * (1 if busy else dice.pick(1, 1, 6))
    )
    # Each row has a deck of things, the room that one takes, and the gaps between them.
    rows: list[tuple] = [
        (
            kerb.moved(0, -1.1, -0.04),
            [partial(furniture.vehicle, lorries=0)],
            5.8,
            (0.5, 150) if busy else (0.3, 60),
        ),
        (pavement.moved(0, 0.5), things, 3.5, (0.3, 10)),
        (pavement.moved(0, 0.7 * wide), [furniture.pedestrian] * 4 + [furniture.bins], 0.8, (2, 50)),
        (kerb.moved(0, -4, -0.04), [partial(furniture.vehicle, lorries=0.15)], 12, (10, 200)),
    ]
    for row, deck, room, gaps in rows[: 4 if abs(kerb.y) > 7.5 else 3]:
        gap = np.sqrt(np.prod(gaps)) if busy else dice.scale(*gaps)
        x = dice.uniform(0, gap) + room / 2
        for thing in _deal(world, deck):
            if x > length - room / 2:
                break
            thing(row.moved(x, dice.normal(0, 0.12), turn=dice.normal(0, 0.02)))
            x += room + dice.uniform(0, gap)


def _deal(world: World, deck: list[Thing]) -> Iterator[Thing]:
    """Shuffles the deck whenever it runs out, so that rare classes are sure to come."""
    return (deck[card] for _ in count() for card in world.dice.permutation(len(deck)))
