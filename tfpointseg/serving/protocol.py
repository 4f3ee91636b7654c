"""What an exported model and its clients agree on."""

from typing import Literal

import numpy as np
import tensorflow as tf
from pydantic import BaseModel
from tensorflow_serving.apis.predict_pb2 import PredictRequest

from tfpointseg.datasets import DataSpec
from tfpointseg.tiling import Window

LABEL_SIGNATURE = "serving_default"
# The same with a further input, in exports of models whose window has a reach.
CONTEXT_SIGNATURE = "with_context"
# Takes the inputs of the wider of those two. It stands apart so that their answers stay small.
PROBABILITIES_SIGNATURE = "probabilities"
DESCRIBE_SIGNATURE = "describe"


class Description(BaseModel):
    """All that a client needs to read and tile files for a model. The `describe` signature gives its JSON."""

    format: Literal[1] = 1
    spec: DataSpec
    window: Window
    fingerprint: str
    has_probabilities: bool = False


def label_request(xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None = None) -> PredictRequest:
    """A request for one window, without a model's name."""
    request = PredictRequest(
        model_spec={"signature_name": LABEL_SIGNATURE if context is None else CONTEXT_SIGNATURE}
    )
    if context is not None:
        request.inputs["context"].CopyFrom(tf.make_tensor_proto(np.asarray(context, np.float64)))
    request.inputs["xyz"].CopyFrom(tf.make_tensor_proto(np.asarray(xyz, np.float64)))
    if features.shape[1]:
        request.inputs["features"].CopyFrom(tf.make_tensor_proto(np.asarray(features, np.float32)))
    return request
