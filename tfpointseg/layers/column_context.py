from typing import Any

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.layers.cells import Cells, take
from tfpointseg.layers.columns import Columns
from tfpointseg.layers.heights import signed_log
from tfpointseg.layers.point_dense import PointDense
from tfpointseg.layers.point_layer import PointLayer

# Passes over 3 x 3 columns at each level. The columns double in width from one level to the next.
_PASSES = (1, 2, 2)
# The slope at which a neighbour starts to count as higher or lower rather than level.
_STEP_SLOPE = 0.3
# Water is more level than these slopes, and hardly any land is.
_STILL_SLOPES = (0.002, 0.01)
_RELIEF_CHANNELS = 5 + len(_STILL_SLOPES)


@keras.saving.register_keras_serializable("tfpointseg")
class ColumnContext(PointLayer):
    """A U-Net over a height map, which tells each column what lies far around it.

    A column hears its lower, level and higher neighbours apart, so what is known of a step can travel
    along the surface on either side. Only bounded functions of slopes enter, so no stray can swamp it.

    Args:
        units: Channels at every level.

    Call arguments:
        features: `[columns, c]`.
        columns: The height map.

    Returns:
        `[columns, units]`.
    """

    def __init__(self, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.units = units
        policy = self.dtype_policy
        self.entries = [PointDense(units, dtype=policy) for _ in _PASSES]
        self.passes = [PointDense(units, initial_scale=0.5, dtype=policy) for _ in range(sum(_PASSES))]
        self.merges = [PointDense(units, dtype=policy) for _ in _PASSES[1:]]

    def build(self, features_shape: tuple[None, int]) -> None:
        for level, entry in enumerate(self.entries):
            entry.build((None, _RELIEF_CHANNELS + (self.units if level else features_shape[-1])))
        for layer in self.passes:
            layer.build((None, 4 * self.units))
        for layer in self.merges:
            layer.build((None, 2 * self.units + 1))

    def call(self, features: tf.Tensor, columns: Columns, training: bool = False) -> tf.Tensor:
        x, passes, skips = features, iter(self.passes), []
        for level, (entry, count) in enumerate(zip(self.entries, _PASSES, strict=True)):
            if level:
                cells = Cells.above(columns.lattice)
                lows = -ops.neighbor_max(-columns.lows, cells.children)
                skips.append((x, cells.parents, _squash(columns.lows - take(lows, cells.parents))))
                x, columns = cells.mean(x), Columns.of(cells.lattice, 0.5 * lows)
            gates, relief = _describe_steps(columns)
            x = entry(self.concat(x, relief), training=training)
            for _ in range(count):
                heard = [ops.group(x, columns.around, gate) for gate in gates]
                x += next(passes)(self.concat(x, *heard), training=training)
        for merge, (skip, parents, height) in zip(self.merges, reversed(skips), strict=True):
            x = merge(self.concat(skip, take(x, parents), height), training=training)
        return x

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "units": self.units}


def _describe_steps(columns: Columns) -> tuple[list[tf.Tensor], tf.Tensor]:
    """How far each neighbour is lower, level and higher, and `[columns, _RELIEF_CHANNELS]` that sum it up."""
    present = tf.cast(columns.around >= 0, tf.float32)
    rises = present * (ops.group(columns.lows, columns.around)[..., 0] - columns.lows)
    steps, squashed = tf.tanh(rises / _STEP_SLOPE), _squash(rises)
    lower, level, higher = (
        gate / 8 for gate in (tf.nn.relu(-steps), present - abs(steps), tf.nn.relu(steps))
    )
    relief = [tf.reduce_min(squashed, axis=1), tf.reduce_max(squashed, axis=1)]
    still = [present * tf.exp(-abs(rises) / slope) / 4 for slope in _STILL_SLOPES]
    relief += [tf.reduce_sum(values, axis=1) for values in (squashed / 8, lower, higher, *still)]
    return [lower, level, higher], tf.stack(relief, axis=1)


def _squash(slopes: tf.Tensor) -> tf.Tensor:
    return signed_log(slopes, 8, gain=8)
