"""Random changes that a model should not mind. Each takes a stateless seed, so crops are repeatable."""

import math
from collections.abc import Sequence

import tensorflow as tf
from pydantic import BaseModel, ConfigDict, Field

from tfpointseg.io.fields import COLOURS, RETURNS


class Augmentation(BaseModel):
    """How training crops vary.

    Attributes:
        rotate: Turn by any angle about the vertical, and mirror half of the time.
        scale: Sizes change by up to this share.
        colour_shift: Brightness and tint move by up to this much, out of 1.
        feature_dropout: The chance that a crop lacks its colours, its returns or another feature.
        thinning: The chance that a crop loses up to three quarters of its points, as with a sparser scanner.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    rotate: bool = True
    scale: float = Field(default=0.15, ge=0, lt=1)
    colour_shift: float = Field(default=0.05, ge=0, le=1)
    feature_dropout: float = Field(default=0.1, ge=0, le=1)
    thinning: float = Field(default=0.1, ge=0, le=1)

    def transform(self, seed: tf.Tensor) -> tf.Tensor:
        """A `[3, 3]` matrix for row vectors."""
        turn, mirror, size = tf.unstack(tf.random.stateless_uniform([3], seed, -1, 1))
        cos, sin, flip = 1.0, 0.0, 1.0
        if self.rotate:
            cos, sin, flip = tf.cos(math.pi * turn), tf.sin(math.pi * turn), tf.where(mirror < 0, -1.0, 1.0)
        rotation = tf.convert_to_tensor([[flip * cos, flip * sin, 0], [-sin, cos, 0], [0, 0, 1]], tf.float32)
        return (1 + self.scale * size) * rotation

    def kept_share(self, seed: tf.Tensor) -> tf.Tensor:
        chance, amount = tf.unstack(tf.random.stateless_uniform([2], seed))
        return tf.where(chance < self.thinning, 0.25**amount, 1.0)

    def vary_features(self, features: tf.Tensor, names: Sequence[str], seed: tf.Tensor) -> tf.Tensor:
        if not names:
            return features
        brightness, tint, chance = tf.unstack(tf.random.stateless_uniform([3, len(names)], seed))
        shift = self.colour_shift * (2 * brightness[0] - 1 + 0.5 * (tint - 0.5))
        shift *= [float(name in COLOURS) for name in names]
        # Features that a scanner gives together go missing together.
        groups = [next((group for group in (COLOURS, RETURNS) if name in group), name) for name in names]
        dropped = tf.gather(chance, [groups.index(group) for group in groups]) < self.feature_dropout
        return features + tf.where(dropped, math.nan, shift)
