"""The graphs that an exported model offers."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.datasets.schema import UNLABELLED
from tfpointseg.inference.window_graph import label_window, window_signature
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.layers.feature_encoder import COLOURS
from tfpointseg.models import SegmentationModel
from tfpointseg.ops.twins.graphs import require
from tfpointseg.serving.protocol import (
    CONTEXT_SIGNATURE,
    DESCRIBE_SIGNATURE,
    LABEL_SIGNATURE,
    PROBABILITIES_SIGNATURE,
    Description,
)

_LABELS = ("codes", "classes", "confidence")


def signatures(model: SegmentationModel) -> dict[str, tf.types.experimental.PolymorphicFunction]:
    """Functions that are not traced yet, so the caller still chooses their kernels."""
    spec = model.spec
    fingerprint = LocalLabeller(model).fingerprint
    description = Description(spec=spec, window=model.window, fingerprint=fingerprint, has_probabilities=True)
    codes = np.insert(spec.output_codes, 0, spec.unlabelled_code)

    # All signatures call this one graph, so it is traced and stored once.
    @tf.function(input_signature=window_signature(spec), autograph=False)
    def answer(xyz: tf.Tensor, features: tf.Tensor, context: tf.Tensor) -> dict[str, tf.Tensor]:
        classes, confidence, probabilities = label_window(model, xyz, features, context)
        written = tf.gather(codes, classes - UNLABELLED)
        return dict(
            zip((*_LABELS, "probabilities"), (written, classes, confidence, probabilities), strict=True)
        )

    def signature(outputs: Sequence[str], with_context: bool) -> tf.types.experimental.PolymorphicFunction:
        names = ["xyz", "features", *["context"] * with_context]
        inputs = [it for it in window_signature(spec) if it.name in names and it.shape[1]]

        def label(*tensors: tf.Tensor) -> dict[str, tf.Tensor]:
            given = {it.name: tensor for it, tensor in zip(inputs, tensors, strict=True)}
            xyz, context = given["xyz"], given.get("context", tf.zeros([0, 3], tf.float64))
            features = given.get("features", tf.zeros([tf.shape(xyz)[0], 0]))
            with tf.control_dependencies(_input_checks(spec, xyz, features, context)):
                answers = answer(*map(tf.identity, (xyz, features, context)))
            return {name: answers[name] for name in outputs}

        return tf.function(label, inputs, autograph=False)

    def describe() -> dict[str, tf.Tensor]:
        return {"description": tf.constant(description.model_dump_json())}

    return {
        LABEL_SIGNATURE: signature(_LABELS, False),
        **({CONTEXT_SIGNATURE: signature(_LABELS, True)} if model.window.reach else {}),
        PROBABILITIES_SIGNATURE: signature(["probabilities"], bool(model.window.reach)),
        DESCRIBE_SIGNATURE: tf.function(describe, (), autograph=False),
    }


def _input_checks(
    spec: DataSpec, xyz: tf.Tensor, features: tf.Tensor, context: tf.Tensor
) -> list[tf.Operation]:
    """A server feeds tensors of any shape, whatever the signature says. Spare columns would go unnoticed."""
    rows = tf.shape(xyz)[0]
    names = ", ".join(spec.features)
    checks = [
        require(_has_shape(xyz, rows, 3), "xyz must have the shape [points, 3]"),
        require(_has_shape(context, tf.shape(context)[0], 3), "context must have the shape [points, 3]"),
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
