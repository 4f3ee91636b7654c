"""Raises a crop's ground into flat roofs and cliffs, of which most training sets have few.

Without roofs, a model takes any wide, level surface for ground. Without cliffs, it takes a ledge for a roof.
"""

import math
from typing import NamedTuple

import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.records.augmentation import between

# Metres.
_HALF_SIDES = (3.0, 80.0)
_HEIGHTS = (2.5, 25.0)
_CROP_RADIUS = 12.0
_TALLEST_CLUTTER = 3.0
_WALL_DEPTH = 4.0
_CLIFF_HEIGHTS = (2.0, 20.0)
_BENCH_WIDTHS = (8.0, 100.0)
# Rise over run.
_CLIFF_SLOPES = (1.0, 6.0)
# Of the crop and its context. With less ground in sight, nothing would tell the roof from it.
_LEAST_SHARE_OUTSIDE = 0.3


def roof_classes(spec: DataSpec) -> tuple[int, int] | None:
    """The indices of the ground and building classes, if they have those names and ASPRS's codes."""
    found = [
        place
        for word, code in (("ground", 2), ("building", 6))
        for place, (name, codes) in enumerate(spec.classes.items())
        if name.casefold().startswith(word) and code in codes
    ]
    return (found[0], found[1]) if len(found) == 2 else None


def over_cliffs(xyz: tf.Tensor, chance: float, seed: tf.Tensor) -> tf.Tensor:
    """Lays points in metres over a flight of winding cliffs, with level benches between them."""
    happens, heading, phase, high, wide, steep, winding = tf.unstack(tf.random.stateless_uniform([7], seed))
    cos, sin = tf.cos(math.pi * heading), tf.sin(math.pi * heading)
    along, across = xyz[:, 0] * cos + xyz[:, 1] * sin, xyz[:, 1] * cos - xyz[:, 0] * sin
    along += winding * (5 * tf.sin(across / 12) + 0.5 * tf.sin(across))
    height = between(_CLIFF_HEIGHTS, high)
    run = height / between(_CLIFF_SLOPES, steep)
    period = run + between(_BENCH_WIDTHS, wide)
    # One cliff always passes near the origin.
    periods = (along + _CROP_RADIUS * (2 * phase - 1)) / period
    rises = tf.floor(periods) + tf.minimum((periods - tf.floor(periods)) * period / run, 1)
    return xyz + tf.where(happens < chance, height, 0.0) * rises[:, None] * [0.0, 0.0, 1.0]


class Roof(NamedTuple):
    """A rectangle near the origin, in metres. One without sides covers nothing.

    Attributes:
        clutter: What stands on the ground is kept up to this height.
        walls: The share of the points near the edge that become walls.
    """

    axes: tf.Tensor
    centre: tf.Tensor
    half_sides: tf.Tensor
    height: tf.Tensor
    clutter: tf.Tensor
    walls: tf.Tensor
    seed: tf.Tensor

    @classmethod
    def random(cls, chance: float, seed: tf.Tensor) -> "Roof":
        draws = tf.random.stateless_uniform([9], seed)
        cos, sin = tf.cos(math.pi * draws[1]), tf.sin(math.pi * draws[1])
        half_sides = between(_HALF_SIDES, (draws[2:4] + draws[3:1:-1] / 2) / 1.5)
        return cls(
            axes=tf.convert_to_tensor([[cos, -sin], [sin, cos], [0, 0]]),
            centre=(2 * draws[4:6] - 1) * (half_sides + _CROP_RADIUS / 3),
            half_sides=tf.where(draws[0] < chance, half_sides, 0.0),
            height=between(_HEIGHTS, draws[6]),
            clutter=_TALLEST_CLUTTER * draws[7],
            walls=0.6 * draws[8],
            seed=tf.random.fold_in(seed, 1),
        )

    def covers(self, xyz: tf.Tensor) -> tf.Tensor:
        inside = tf.abs(xyz @ self.axes - self.centre) < self.half_sides
        return inside[:, 0] & inside[:, 1]

    def raise_ground(
        self, classes: tuple[int, int], xyz: tf.Tensor, labels: tf.Tensor, context: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor, tf.Tensor]:
        """Raises the ground below and the low things on it as building, and removes the tall ones.

        Returns:
            The rows that remain, their positions and labels, and the context.
        """
        ground, building = classes
        covered, covered_context = self.covers(xyz), self.covers(context)
        in_sight = tf.cond(tf.size(context) > 0, lambda: covered_context, lambda: covered)
        raised = tf.reduce_mean(tf.cast(~in_sight, tf.float32)) >= _LEAST_SHARE_OUTSIDE
        raised &= tf.reduce_any(covered & (labels == ground))
        covered, up = covered & raised, tf.constant([0.0, 0.0, 1.0])
        floor = tf.cast(covered & (labels == ground), tf.float32)
        level = tf.math.divide_no_nan(tf.reduce_sum(floor * xyz[:, 2]), tf.reduce_sum(floor))
        kept = ~covered | (labels == ground) | (xyz[:, 2] < level + self.clutter)

        # Some of the points near the edge slide down it, as a wall.
        inset = tf.reduce_min(self.half_sides - tf.abs(xyz @ self.axes - self.centre), axis=1)
        chance, part = tf.unstack(tf.random.stateless_uniform([2, tf.size(labels)], self.seed), num=2)
        is_wall = (inset < _WALL_DEPTH) & (chance < self.walls)
        local = xyz @ self.axes - self.centre
        outwards = tf.sign(local) * tf.cast(self.half_sides - tf.abs(local) == inset[:, None], tf.float32)
        slide = (outwards * inset[:, None]) @ tf.transpose(self.axes)
        move = tf.where(is_wall[:, None], slide + self.height * part[:, None] * up, self.height * up)

        rows = tf.cast(tf.where(kept)[:, 0], tf.int32)
        xyz += tf.cast(covered, tf.float32)[:, None] * move
        context += tf.cast(covered_context & raised, tf.float32)[:, None] * self.height * up
        return rows, tf.gather(xyz, rows), tf.gather(tf.where(covered, building, labels), rows), context
