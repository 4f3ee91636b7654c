"""A random street along the x axis, built from solids in NPM3D's classes."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from tfpointseg.simulation.scanner import BOX, CYLINDER, ELLIPSOID, Solid, Triple

UNCLASSIFIED, GROUND, BUILDING, POLE, BOLLARD, TRASH_CAN, BARRIER, PEDESTRIAN, CAR, NATURAL = range(10)

_KERB_HEIGHT = 0.14
_WINDOW_DEPTH = 0.25
_SOFT_BOX: Triple = (0.68, 0.68, 0.68)
_WHEEL: Triple = (1, 0, 1)


def make_street(length: float, rng: np.random.Generator) -> list[Solid]:
    """Houses line one side; parks and lower houses the other."""
    road = Solid((length / 2, 0, -0.5), (length, 20, 1), GROUND, rng.uniform(0.1, 0.2))
    dashes = [Solid((x, 1.4, 0), (2.5, 0.15, 0.01), GROUND, 0.8) for x in np.arange(0, length, 6)]
    built_up = _Roadside(length, rng, parks=1, most_storeys=5).solids
    leafy = _Roadside(length, rng, parks=5, most_storeys=2).solids
    mirrored = [replace(it, centre=(it.centre[0], -it.centre[1], it.centre[2])) for it in leafy]
    return [road, *dashes, *built_up, *mirrored]


class _Roadside:
    """Everything at y > 0. Each method puts one thing at or after x, and returns the length it takes."""

    def __init__(self, length: float, rng: np.random.Generator, parks: int, most_storeys: int) -> None:
        self.rng, self.between = rng, rng.uniform
        self.length, self.most_storeys = length, most_storeys
        self.kerb = self.between(4.8, 6)
        self.frontage = self.kerb + self.between(3.5, 5)
        self.solids: list[Solid] = []
        self.stand(length / 2, self.kerb + 7, -1, (length, 14, 1), GROUND, 0.3)
        self.line({self.park: parks, self.house: 7 - parks}, gap=0)
        self.line({self.car: 1}, gap=11)
        furniture = {self.tree: 2, self.lamp: 2, self.sign: 1, self.bollards: 2, self.railing: 1}
        self.line({**furniture, self.trash_can: 2, self.cabinet: 1}, gap=2)
        self.line({self.pedestrian: 4, self.trash_can: 1}, gap=9)

    def line(self, counts: dict[Callable[[float], float], int], gap: float) -> None:
        """Lines the street with things dealt from a shuffled deck, so that rare classes are sure to come."""
        deck = [thing for thing, count in counts.items() for _ in range(count)]
        x = 0.0
        while x < self.length:
            for card in self.rng.permutation(len(deck)):
                if x < self.length:
                    x += self.between(0, gap)
                    x += deck[card](x)

    def stand(
        self,
        x: float,
        y: float,
        base: float,
        size: Triple,
        code: int,
        reflectance: float,
        rounding: Triple = BOX,
        free_path: float = 0,
    ) -> None:
        """Adds a solid whose bottom is `base` above the pavement."""
        centre = (x, y, _KERB_HEIGHT + base + size[2] / 2)
        self.solids.append(Solid(centre, size, code, reflectance, rounding, free_path))

    def house(self, x: float) -> float:
        bays, bay, storey = int(self.rng.integers(3, 6)), self.between(2.2, 3), self.between(2.9, 3.4)
        storeys = int(self.rng.integers(self.most_storeys // 2, self.most_storeys + 1))
        width, height, tone = bays * bay, storeys * storey + 0.9, self.between(0.3, 0.65)
        middle, front = x + width / 2, self.frontage + self.between(0, 0.8)
        self.stand(middle, front + _WINDOW_DEPTH + 4, 0, (width - 0.2, 8, height), BUILDING, 0.12)
        for pier in np.linspace(x + 0.5, x + width - 0.5, bays + 1):
            depth = 8 if abs(pier - middle) > width / 2 - 1 else _WINDOW_DEPTH
            self.stand(pier, front + depth / 2, 0, (1, depth, height), BUILDING, tone)
        for level in range(storeys + 1):
            self.stand(middle, front + 0.15, level * storey - 0.4, (width, 0.3, 1.3), BUILDING, tone)
            if 0 < level < storeys and self.rng.random() < 0.35:
                self.stand(middle, front - 0.4, level * storey, (width / 2, 0.8, 1), BUILDING, tone)
        self.stand(middle, front, height, (width, 0.9, 0.3), BUILDING, tone)
        return width

    def park(self, x: float) -> float:
        width = self.between(10, 18)
        if self.rng.random() < 0.7:
            self.fence(x, self.frontage, width - 2, self.between(1.1, 1.8))
        else:
            for along in np.arange(x + 1, x + width - 2, 0.9):
                size = (1.8, 1.2, self.between(1.6, 2.2))
                self.stand(along, self.frontage + 0.5, -0.6, size, NATURAL, 0.3, ELLIPSOID, 0.15)
        for along in np.arange(x + 3, x + width - 2, 8):
            self.plant(along, self.frontage + self.between(2, 5))
        return width

    def fence(self, x: float, y: float, width: float, height: float) -> None:
        tone = self.between(0.15, 0.5)
        for base in (0.15, height - 0.06):
            self.stand(x + width / 2, y, base, (width, 0.05, 0.06), BARRIER, tone)
        for along in np.arange(x, x + width, 0.2):
            self.stand(along, y, 0, (0.05, 0.04, height), BARRIER, tone)

    def plant(self, x: float, y: float) -> None:
        trunk, girth, crown = self.between(2.6, 3.6), self.between(0.25, 0.45), self.between(1.3, 2.2)
        self.stand(x, y, 0, (girth, girth, trunk + crown), NATURAL, 0.25, CYLINDER)
        for _ in range(9):
            dx, dy, dz = self.between(-0.55, 0.55, 3) * crown
            size = crown * self.between(0.9, 1.4)
            base = trunk + 0.55 * crown + dz
            self.stand(x + dx, y + dy, base, (size, size, size), NATURAL, 0.35, ELLIPSOID, 1.3)

    def car(self, x: float) -> float:
        van = self.rng.random() < 0.15
        length, width = self.between(3.8, 4.7) + van, self.between(1.7, 1.85)
        middle, y, tone = x + length / 2, self.kerb - self.between(1.05, 1.3), self.between(0.1, 0.7)
        self.stand(middle, y, 0.08, (length, width, 0.75 + 0.3 * van), CAR, tone, _SOFT_BOX)
        cabin = (length * (0.8 if van else 0.68), width - 0.15, 1.15 + 0.7 * van)
        rounding = _SOFT_BOX if van else (0.95, 0.6, 0.9)
        self.stand(middle - 0.25, y, 0.25, cabin, CAR, tone / 2, rounding, free_path=0.03)
        for axle in (-0.31 * length, 0.31 * length):
            self.stand(middle + axle, y, -_KERB_HEIGHT, (0.64, width + 0.02, 0.64), CAR, 0.05, _WHEEL)
        return length + 0.6

    def tree(self, x: float) -> float:
        self.plant(x + 1.5, self.kerb + 0.9)
        return 3

    def lamp(self, x: float) -> float:
        y, height, arm = self.kerb + 0.5, self.between(5.5, 8), self.between(1, 2)
        self.stand(x, y, 0, (0.18, 0.18, height), POLE, 0.4, CYLINDER)
        self.stand(x, y - arm / 2, height - 0.1, (0.1, arm, 0.1), POLE, 0.4)
        self.stand(x, y - arm, height - 0.25, (0.4, 0.8, 0.25), POLE, 0.6, ELLIPSOID)
        return 2

    def sign(self, x: float) -> float:
        y, height = self.kerb + 0.5, self.between(2.4, 3.2)
        self.stand(x, y, 0, (0.09, 0.09, height), POLE, 0.4, CYLINDER)
        self.stand(x, y, height - 0.5, (0.1, 0.7, 0.7), POLE, 0.95, (0, 1, 1))
        return 1

    def bollards(self, x: float) -> float:
        count, girth, height = int(self.rng.integers(3, 6)), self.between(0.12, 0.22), self.between(0.8, 1.1)
        for index in range(count):
            self.stand(x + 1.4 * index, self.kerb + 0.35, 0, (girth, girth, height), BOLLARD, 0.3, CYLINDER)
        return 1.4 * count

    def railing(self, x: float) -> float:
        width = self.between(2, 4)
        self.fence(x, self.kerb + 0.35, width, 1.05)
        return width + 0.5

    def trash_can(self, x: float) -> float:
        width, shape = self.between(0.5, 0.7), CYLINDER if self.rng.random() < 0.5 else BOX
        y, height = self.kerb + self.between(0.7, 1.5), self.between(0.9, 1.15)
        self.stand(x, y, 0, (width, width, height), TRASH_CAN, self.between(0.15, 0.4), shape)
        self.stand(x, y, height, (width + 0.06, width + 0.06, 0.06), TRASH_CAN, 0.3, shape)
        return 1.2

    def cabinet(self, x: float) -> float:
        self.stand(x + 0.6, self.kerb + 0.8, 0, (1.2, 0.4, 1.4), UNCLASSIFIED, 0.5)
        return 2

    def pedestrian(self, x: float) -> float:
        y, tone = self.between(self.kerb + 1.8, self.frontage - 0.5), self.between(0.1, 0.5)
        hip, stride = self.between(0.78, 0.95), self.between(0, 0.2)
        for side in (-1, 1):
            self.stand(x + side * stride, y + side * 0.1, 0, (0.17, 0.17, hip), PEDESTRIAN, tone, CYLINDER)
            self.stand(x - side * stride, y + side * 0.26, hip, (0.1, 0.1, 0.6), PEDESTRIAN, tone, CYLINDER)
        self.stand(x, y, hip - 0.05, (0.3, 0.46, 0.7), PEDESTRIAN, tone, (0.9, 0.9, 0.6))
        self.stand(x, y, hip + 0.65, (0.21, 0.19, 0.25), PEDESTRIAN, 0.4, ELLIPSOID)
        return 1
