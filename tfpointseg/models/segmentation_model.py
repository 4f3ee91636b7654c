from collections.abc import Mapping
from typing import Any, ClassVar

import keras
import tensorflow as tf

from tfpointseg import ops
from tfpointseg.datasets import DataSpec
from tfpointseg.layers.cloud import Cloud, Packing
from tfpointseg.layers.feature_encoder import FeatureEncoder
from tfpointseg.models.distributed_fit import DistributedFit
from tfpointseg.tiling import Window

DEFAULT_WINDOW = Window(extent=128, margin=16, points=6000)

_VOTERS = 3
# Classes change faster upwards than sideways, so height counts double in the distance to a voter.
_VOTING_AXES = (1.0, 1.0, 2.0)
_VOXEL_DIAGONAL = 2.5  # Along those axes.
_VOTING_SOFTNESS = 0.5  # Added to each squared distance, so that the nearest voter does not decide alone.


class SegmentationModel(DistributedFit):
    """Base of every network: padded batches in, logits out, and all that prediction needs in its config.

    A subclass makes its layers in `__init__` and calls them in `network`. If it takes arguments of its own,
    `get_config` must return them.

    Args:
        spec: The classes, features and voxel size.
        window: How much of a scene the model sees at once.

    Call arguments:
        inputs: A dict of `xyz` (`[batch, points, 3]` float32 metres near the origin, about one point a
            voxel), `features` (`[batch, points, len(spec.features)]`, raw) and `mask` (`[batch, points]`,
            false at padding). A model whose window has a `reach` also takes `context` (`[batch, m, 3]`
            metres, NaN at padding): low points further out, which are not labelled. It may be left out.

    Returns:
        `[batch, points, classes]` float32 logits; zero at padding and where `xyz` is not finite.
    """

    presets: ClassVar[dict[str, dict[str, Any]]] = {"small": {}}

    def __init__(
        self,
        spec: DataSpec | Mapping[str, Any],
        window: Window | Mapping[str, int] = DEFAULT_WINDOW,
        **kwargs: Any,
    ) -> None:
        super().__init__(**{**kwargs, "autocast": False})
        self.supports_jit = False
        self.spec = DataSpec.model_validate(spec)
        self.window = Window.model_validate(window)
        self.encoder = self.create_encoder()
        self.classifier = keras.layers.Dense(len(self.spec.classes), dtype="float32", name="classifier")

    def create_encoder(self) -> FeatureEncoder:
        return FeatureEncoder(self.spec.features, dtype=self.dtype_policy)

    @property
    def feature_kernels(self) -> list[keras.Variable]:
        """The matrices whose first rows read the encoded features. Most networks begin with the only one."""
        return [next(it for it in self.weights if it.ndim == 2 and it is not self.classifier.kernel)]

    def build_network(self, channels: int) -> int:
        """Builds the layers for `channels` encoded inputs, and returns the width of `network`'s result.

        This makes a trial call. Building by shape loads faster.
        """
        with tf.init_scope():
            xyz = tf.cast(tf.where(tf.ones([4, 4, 4], tf.bool)), tf.float32)
            features = tf.zeros([len(xyz), channels], self.compute_dtype)
            return int(self.network(Cloud(xyz, tf.constant([0, len(xyz)])), features, False).shape[-1])

    def network(self, cloud: Cloud, features: tf.Tensor, training: bool) -> tf.Tensor:
        """Maps a cloud in voxels and its `[n, channels]` encoded features to what the classifier reads."""
        raise NotImplementedError

    def build(self, input_shape: Any = None) -> None:
        if not self.classifier.built:
            self.encoder.build(None)
            self.classifier.build((None, self.build_network(self.encoder.channels)))

    def call(self, inputs: Mapping[str, tf.Tensor], training: bool = False) -> tf.Tensor:
        xyz = tf.cast(inputs["xyz"], tf.float32)
        packing = Packing(tf.cast(inputs["mask"], tf.bool) & tf.reduce_all(tf.math.is_finite(xyz), axis=-1))
        cloud = Cloud(packing.flatten(xyz) / self.spec.voxel_size, packing.row_splits)
        features = packing.flatten(tf.cast(inputs["features"], tf.float32))
        context = None
        if "context" in inputs:
            far = tf.cast(inputs["context"], tf.float32)
            rows = Packing(tf.math.is_finite(far[..., 0]))
            context = Cloud(rows.flatten(far) / self.spec.voxel_size, rows.row_splits)
        return packing.pad(self.point_logits(cloud, features, training, context))

    def point_logits(
        self, cloud: Cloud, features: tf.Tensor, training: bool = False, context: Cloud | None = None
    ) -> tf.Tensor:
        """`[n, classes]` for a cloud in voxels and its raw features. Most networks use no `context`."""
        return self.classifier(self.network(cloud, self.encoder(cloud, features), training))

    def point_probabilities(self, points: Cloud, features: tf.Tensor, context: Cloud) -> tf.Tensor:
        """`[n, classes]`, for points in voxels at any density.

        The network sees one point a voxel, and the nearest of those vote on each original one.
        """
        thinned, sample = points.thinned(1.0)
        probabilities = tf.nn.softmax(self.point_logits(thinned, tf.gather(features, sample.indices)))
        voters = thinned.scaled(_VOTING_AXES).nearest(points.scaled(_VOTING_AXES), _VOTERS, _VOXEL_DIAGONAL)
        votes = ops.group(probabilities, voters.indices, 1 / (voters.squared_distances + _VOTING_SOFTNESS))
        return tf.math.divide_no_nan(votes, tf.reduce_sum(votes, axis=1, keepdims=True))

    def compute_output_shape(self, input_shape: Mapping[str, tuple[int | None, ...]]) -> tuple[Any, ...]:
        return (*input_shape["mask"], len(self.spec.classes))

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            # As text, because Keras would read a class named "class_name" as an object to construct.
            "spec": self.spec.model_dump_json(),
            "window": self.window.model_dump(),
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> "SegmentationModel":
        model = cls(**{**config, "spec": DataSpec.model_validate_json(config["spec"])})
        model.build()
        return model


def subclasses(base: type[SegmentationModel] = SegmentationModel) -> dict[str, type[SegmentationModel]]:
    """Those that this process has defined, by name, so that a user's loads without being registered."""
    found: dict[str, type[SegmentationModel]] = {}
    for kind in base.__subclasses__():
        found |= {kind.__name__: kind, **subclasses(kind)}
    return found
