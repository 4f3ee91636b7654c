"""Random changes that a model should not mind. Each takes a stateless seed, so crops are repeatable."""

import math
from collections.abc import Sequence

import tensorflow as tf
from pydantic import BaseModel, ConfigDict, Field

from tfpointseg.io.fields import COLOURS, RETURNS

# Entry [i, j] is how far axis j may move along axis i. The ground tilts a little, and walls hardly lean.
_STRAIN_SHARES = ((1.0, 0.5, 0.33), (0.5, 1.0, 0.33), (0.08, 0.08, 1.25))
# Voxels from crest to crest of the hills that a crop is laid over.
_WAVELENGTHS = (120.0, 1000.0)
# Voxels. Multipath returns lie a little below the ground, and birds and haze far above it.
_STRAY_DEPTHS = (1.2, 14.0)
_FAR_STRAY_DISTANCES = (10.0, 1000.0)
_FAR_STRAY_SHARE = 0.15


class Augmentation(BaseModel):
    """How training crops vary.

    Attributes:
        rotate: Turn by any angle about the vertical, and mirror half of the time.
        scale: Sizes change by up to this share.
        stretch: The axes also stretch and shear, each on its own, by up to this share.
        jitter: The deviation of a crop's position noise is up to this many voxels.
        hills: The chance that a crop is laid over hills.
        steepest: Their greatest slope, as rise over run.
        strays: The chance that a crop gains unlabelled low and high noise.
        most_strays: The largest share of its points that such a crop gains.
        roofs: The chance that ground is raised into a flat roof, if the classes are ASPRS's.
        cliffs: The chance that such a crop is laid over cliffs.
        colour_shift: Brightness and tint move by up to this much, out of 1.
        feature_noise: Intensity and its like get noise of up to this share of their spread in the crop.
        feature_dropout: The chance that a crop lacks its colours, its returns or another feature.
        thinning: The chance that a crop loses points, as with a sparser scanner.
        least_kept: The smallest share of its points that such a crop keeps.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    rotate: bool = True
    scale: float = Field(default=0.15, ge=0, lt=1)
    stretch: float = Field(default=0.12, ge=0, le=0.5)
    jitter: float = Field(default=0.12, ge=0, le=1)
    hills: float = Field(default=0.3, ge=0, le=1)
    steepest: float = Field(default=0.8, ge=0)
    strays: float = Field(default=0.15, ge=0, le=1)
    most_strays: float = Field(default=0.12, gt=0, le=1)
    roofs: float = Field(default=0.25, ge=0, le=1)
    cliffs: float = Field(default=0.15, ge=0, le=1)
    colour_shift: float = Field(default=0.05, ge=0, le=1)
    feature_noise: float = Field(default=0.6, ge=0)
    feature_dropout: float = Field(default=0.1, ge=0, le=1)
    thinning: float = Field(default=0.3, ge=0, le=1)
    least_kept: float = Field(default=0.25, gt=0, le=1)

    def move(self, xyz: tf.Tensor, voxel_size: float, seed: tf.Tensor) -> tf.Tensor:
        """Turns, deforms and blurs points about the origin."""
        turn_seed, stretch_seed, jitter_seed, hill_seed = tf.unstack(tf.random.split(seed, 4))
        turn, mirror, size = tf.unstack(tf.random.stateless_uniform([3], turn_seed, -1, 1))
        cos, sin, flip = 1.0, 0.0, 1.0
        if self.rotate:
            cos, sin, flip = tf.cos(math.pi * turn), tf.sin(math.pi * turn), tf.where(mirror < 0, -1.0, 1.0)
        rotation = tf.convert_to_tensor([[flip * cos, flip * sin, 0], [-sin, cos, 0], [0, 0, 1]], tf.float32)
        strain = self.stretch * tf.random.stateless_uniform([3, 3], stretch_seed, -1, 1) * _STRAIN_SHARES
        matrix = (1 + self.scale * size) * rotation @ (tf.eye(3) + strain)
        xyz = xyz @ matrix
        xyz += voxel_size * self._hills(xyz / voxel_size, hill_seed)[:, None] * [0, 0, 1]
        return xyz + self.jitter * voxel_size * _noise(xyz, jitter_seed, power=2)

    def _hills(self, voxels: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """The rise at each point, which is zero at the origin."""
        chance, amount, length, phase, heading = tf.unstack(tf.random.stateless_uniform([5], seed))
        slope = tf.where(chance < self.hills, self.steepest * amount, 0.0)
        radian = between(_WAVELENGTHS, length) / (2 * math.pi)
        along = voxels[:, 0] * tf.cos(math.pi * heading) + voxels[:, 1] * tf.sin(math.pi * heading)
        return slope * radian * (tf.sin(along / radian + 2 * math.pi * phase) - tf.sin(2 * math.pi * phase))

    def stray_share(self, seed: tf.Tensor) -> tf.Tensor:
        chance, amount = tf.unstack(tf.random.stateless_uniform([2], seed))
        return tf.where(chance < self.strays, self.most_strays * 0.03**amount, 0.0)

    def stray_rises(self, count: tf.Tensor, share: tf.Tensor, seed: tf.Tensor) -> tf.Tensor:
        """For each of `count` points: how many voxels above it a stray lies, or zero for none."""
        chance, kind, amount = tf.unstack(tf.random.stateless_uniform([3, count], seed), num=3)
        far = tf.sign(kind - _FAR_STRAY_SHARE / 3) * between(_FAR_STRAY_DISTANCES, amount)
        rises = tf.where(kind < _FAR_STRAY_SHARE, far, -between(_STRAY_DEPTHS, amount))
        return tf.where(chance < share, rises, 0.0)

    def kept_share(self, seed: tf.Tensor) -> tf.Tensor:
        chance, amount = tf.unstack(tf.random.stateless_uniform([2], seed))
        return tf.where(chance < self.thinning, self.least_kept**amount, 1.0)

    def vary_features(self, features: tf.Tensor, names: Sequence[str], seed: tf.Tensor) -> tf.Tensor:
        if not names:
            return features
        crop_seed, noise_seed = tf.unstack(tf.random.split(seed))
        noisy = [self.feature_noise * (name not in COLOURS + RETURNS) for name in names]
        features += (
            _noise(features, noise_seed, power=1) * _known_mean(abs(features - _known_mean(features))) * noisy
        )
        brightness, tint, chance = tf.unstack(tf.random.stateless_uniform([3, len(names)], crop_seed))
        shift = self.colour_shift * (2 * brightness[0] - 1 + 0.5 * (tint - 0.5))
        shift *= [float(name in COLOURS) for name in names]
        # Features that a scanner gives together go missing together.
        groups = [next((group for group in (COLOURS, RETURNS) if name in group), name) for name in names]
        dropped = tf.gather(chance, [groups.index(group) for group in groups]) < self.feature_dropout
        return features + tf.where(dropped, math.nan, shift)


def between(limits: tuple[float, float], share: tf.Tensor) -> tf.Tensor:
    """On a logarithmic scale."""
    return limits[0] * tf.exp(share * math.log(limits[1] / limits[0]))


def _known_mean(values: tf.Tensor) -> tf.Tensor:
    known = tf.math.is_finite(values)
    count = tf.reduce_sum(tf.cast(known, tf.float32), axis=0)
    return tf.math.divide_no_nan(tf.reduce_sum(tf.where(known, values, 0.0), axis=0), count)


def _noise(like: tf.Tensor, seed: tf.Tensor, power: int) -> tf.Tensor:
    """Normal noise at one random level below 1, so that some crops stay clean: more as `power` grows."""
    level_seed, point_seed = tf.unstack(tf.random.split(seed))
    level = tf.random.stateless_uniform([], level_seed) ** power
    return tf.random.stateless_normal(tf.shape(like), point_seed, stddev=level)
