"""A world: rasters for the terrain, and convex solids for all that stands on it."""

from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from tfpointseg.simulation.kinds import Kind
from tfpointseg.terrain import bilinear

T = TypeVar("T")
Value = Any  # A number, or an array with one for each of many things.
BOX, GABLE, HIP, CYLINDER, ELLIPSOID, SPIRE, ROUNDED, CABIN, WHEEL, BARREL = range(10)


class Dice(np.random.Generator):
    """A seeded generator, with the draws that scenery needs."""

    def __init__(self, *seed: int) -> None:
        super().__init__(np.random.PCG64(seed))

    def scale(self, low: float, high: float, count: int | None = None) -> Value:
        """Uniform in the logarithm."""
        return low * (high / low) ** self.random(count)

    def chance(self, share: float) -> bool:
        return self.random() < share

    def pick(self, *options: T) -> T:
        return options[int(self.random() * len(options))]


class World:
    """A square of `side` metres around the origin. `spacing` is that of the points, and limits the detail."""

    def __init__(self, dice: Dice, side: float, spacing: float) -> None:
        self.dice, self.half, self.spacing = dice, side / 2, spacing
        self.cell = max(0.3, min(0.8 * spacing, 2), side / 1000)
        self.axis = np.arange(-self.half, self.half + self.cell, self.cell, dtype=np.float32)
        self.x, self.y = np.meshgrid(self.axis, self.axis, indexing="ij")
        self.z, self.herbs = np.zeros_like(self.x), np.zeros_like(self.x)  # Herbs: grass or crops, by height.
        self.herb_cover = np.zeros_like(self.x)
        self.tone = dice.uniform(0.2, 0.45) * np.exp(dice.uniform(0.05, 0.3) * self.noise(30, 4, 0.8))
        self.kinds = np.full(self.x.shape, Kind.SOIL, np.uint8)
        self.taken = np.zeros(self.x.shape, bool)
        self.rows: list[tuple[Value, ...]] = []

    def noise(self, wavelength: float, octaves: int = 1, gain: float = 0.5) -> np.ndarray:
        """A smooth random raster. Its first octave has unit variance, and each next one `gain` the height."""
        total = np.zeros_like(self.x)
        for octave in range(octaves):
            knots = (self.axis + self.half) / max(wavelength / 2 ** (octave + 1), self.cell)
            knots += 1 + self.dice.random()
            weights = np.exp(-np.minimum((knots[:, None] - np.arange(knots[-1] + 2, dtype="f4")) ** 2, 30))
            weights /= np.linalg.norm(weights, axis=1, keepdims=True)
            values = self.dice.standard_normal((weights.shape[1],) * 2, np.float32)
            total += gain**octave * (weights @ values @ weights.T)
        return total

    def at(self, x: Value, y: Value) -> tuple[Value, Value]:
        """The index of the nearest cell."""
        i, j = np.clip((np.array([x, y]) + self.half) / self.cell + 0.5, 0, len(self.axis) - 1).astype(int)
        return i, j

    def height(self, x: Value, y: Value) -> Value:
        """Of the terrain, bilinear between cells."""
        cells = np.clip((np.array([x, y]) + self.half) / self.cell, 0, len(self.axis) - 1.001)
        return bilinear(self.z, *cells)

    def is_water(self, x: Value, y: Value) -> Value:
        return self.kinds[self.at(x, y)] == Kind.WATER

    def pave(self, where: Any, kind: Kind, tone: Value) -> None:
        self.kinds[where], self.tone[where], self.herbs[where], self.taken[where] = kind, tone, 0, True

    def place(self, x: Value, y: Value, heading: Value = 0.0, z: Value = None) -> "Place":
        """On the terrain, unless `z` is given."""
        return Place(self, x, y, self.height(x, y) if z is None else z, heading)

    def rod(
        self, kind: Kind, start: Value, end: Value, width: Value, opacity: float = 1, tone: float = 0.25
    ) -> None:
        """Adds bars between `[3, ...]` ends."""
        (dx, dy, dz), middle = np.subtract(end, start), np.add(end, start) / 2
        run = np.hypot(dx, dy)
        pose = (np.hypot(run, dz), width, width, np.arctan2(dy, dx), np.arctan2(dz, run))
        self.rows.append((*middle, *pose, BARREL, kind, tone, 0, opacity))

    def solids(self) -> np.ndarray:
        """`[13, n]`: centre, size, heading, pitch, shape, kind, tone, free path and opacity."""
        many = [row for row in self.rows if isinstance(row[0], np.ndarray)]
        single = np.array([row for row in self.rows if not isinstance(row[0], np.ndarray)]).reshape(-1, 13).T
        tables = (np.reshape(np.broadcast_arrays(*row), (13, -1)) for row in many)
        return np.concatenate([single, *tables], axis=1, dtype=np.float32)


@dataclass
class Place:
    """A frame on the terrain, or many at once, whose x axis points along `heading`."""

    world: World
    x: Value
    y: Value
    z: Value
    heading: Value

    def __post_init__(self) -> None:
        self.dice, self.cos, self.sin = self.world.dice, np.cos(self.heading), np.sin(self.heading)

    def point(self, x: Value, y: Value, z: Value = 0.0) -> tuple[Value, Value, Value]:
        return self.x + x * self.cos - y * self.sin, self.y + x * self.sin + y * self.cos, self.z + z

    def local(self, x: Value, y: Value) -> tuple[Value, Value]:
        x, y, cos, sin = x - float(self.x), y - float(self.y), float(self.cos), float(self.sin)
        return x * cos + y * sin, y * cos - x * sin

    def moved(self, x: Value, y: Value, z: Value = 0.0, turn: Value = 0.0) -> "Place":
        return Place(self.world, *self.point(x, y, z), self.heading + turn)

    def grounded(self, x: Value, y: Value, turn: Value = 0.0) -> "Place":
        return self.world.place(*self.point(x, y)[:2], self.heading + turn)

    def put(self, kind: Kind, foot: Value, size: Value, shape: int = BOX, **look: Value) -> None:
        """Adds a solid, the middle of whose underside is at `foot`.

        `look` may hold its `pitch`; its `tone`, a reflectance; its `free_path`, the metres that a pulse goes
        between echoes in leaves or mesh; and its `opacity`, the chance that an echo ends the pulse.
        """
        centre = self.point(foot[0], foot[1], foot[2] + size[2] / 2)
        optics = look.get("tone", 0.3), look.get("free_path", 0), look.get("opacity", 1)
        self.world.rows.append((*centre, *size, self.heading, look.get("pitch", 0), shape, kind, *optics))
