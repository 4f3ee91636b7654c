"""Labels one window of raw points."""

import hashlib
from functools import cached_property
from typing import Protocol

import numpy as np
import tensorflow as tf

from tfpointseg.datasets import DataSpec
from tfpointseg.inference.window_graph import label_window, window_signature
from tfpointseg.models import SegmentationModel
from tfpointseg.tiling import Window


class WindowLabeller(Protocol):
    """A model, here or on a server, that labels windows. It may be called from several threads."""

    spec: DataSpec
    window: Window

    @property
    def fingerprint(self) -> str:
        """Changes whenever the answers might."""

    def __call__(self, xyz: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each point's class index and confidence."""


class LocalLabeller:
    """A `WindowLabeller` that runs a Keras model in this process."""

    def __init__(self, model: SegmentationModel) -> None:
        self.model = model
        self.spec = model.spec
        self.window = model.window
        self._graph = tf.function(
            lambda xyz, features: label_window(model, xyz, features),
            input_signature=window_signature(model.spec),
            autograph=False,
        )

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(self.model.to_json().encode())
        for weight in self.model.weights:
            digest.update(weight.numpy().tobytes())
        return digest.hexdigest()

    def __call__(self, xyz: np.ndarray, features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        classes, confidence = self._graph(xyz, features)
        return classes.numpy(), confidence.numpy()
