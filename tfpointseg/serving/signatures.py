"""The graphs that an exported model offers."""

import numpy as np
import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.datasets.schema import UNLABELLED
from tfpointseg.inference.window_graph import label_window, window_signature
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.layers.feature_encoder import COLOURS
from tfpointseg.models import SegmentationModel
from tfpointseg.ops.twins.graphs import require
from tfpointseg.serving.protocol import DESCRIBE_SIGNATURE, LABEL_SIGNATURE, Description


def signatures(model: SegmentationModel) -> dict[str, tf.types.experimental.PolymorphicFunction]:
    """Functions that are not traced yet, so the caller still chooses their kernels."""
    spec = model.spec
    description = Description(spec=spec, window=model.window, fingerprint=LocalLabeller(model).fingerprint)
    codes = np.insert(spec.output_codes, 0, spec.unlabelled_code)

    def label(xyz: tf.Tensor, features: tf.Tensor) -> dict[str, tf.Tensor]:
        with tf.control_dependencies(_input_checks(spec, xyz, features)):
            xyz, features = tf.identity(xyz), tf.identity(features)
        classes, confidence = label_window(model, xyz, features)
        return {"codes": tf.gather(codes, classes - UNLABELLED), "classes": classes, "confidence": confidence}

    def label_positions(xyz: tf.Tensor) -> dict[str, tf.Tensor]:
        return label(xyz, tf.zeros([tf.shape(xyz)[0], 0]))

    def describe() -> dict[str, tf.Tensor]:
        return {"description": tf.constant(description.model_dump_json())}

    inputs = window_signature(spec)
    return {
        LABEL_SIGNATURE: tf.function(label, inputs, autograph=False)
        if spec.features
        else tf.function(label_positions, inputs[:1], autograph=False),
        DESCRIBE_SIGNATURE: tf.function(describe, (), autograph=False),
    }


def _input_checks(spec: DataSpec, xyz: tf.Tensor, features: tf.Tensor) -> list[tf.Operation]:
    """A server feeds tensors of any shape, whatever the signature says. Spare columns would go unnoticed."""
    rows = tf.shape(xyz)[0]
    names = ", ".join(spec.features)
    checks = [
        require(_has_shape(xyz, rows, 3), "xyz must have the shape [points, 3]"),
        require(
            _has_shape(features, rows, len(spec.features)),
            f"features must have one row for each point of xyz, and these columns: {names}",
        ),
    ]
    colours = [column for column, name in enumerate(spec.features) if name in COLOURS]
    if colours:
        with tf.control_dependencies(checks):
            # Counted, because the graph optimiser turns "not above" into "at most", which NaN fails.
            too_bright = tf.math.count_nonzero(tf.gather(features, colours, axis=1) > 1)
        checks.append(
            require(too_bright == 0, "colours must lie between 0 and 1: divide them by 255 or 65535")
        )
    return checks


def _has_shape(tensor: tf.Tensor, rows: tf.Tensor, columns: int) -> tf.Tensor:
    # The raw op, as tf.shape would answer from the signature.
    shape = tf.raw_ops.Shape(input=tensor)
    return tf.equal(tf.pad(shape, [[0, 3]], constant_values=-1)[:3], [rows, columns, -1])
