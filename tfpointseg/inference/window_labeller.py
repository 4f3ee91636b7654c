"""Labels one window of raw points."""

import hashlib
import os
import threading
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np

from tfpointseg.datasets import DataSpec
from tfpointseg.inference import stored_graphs
from tfpointseg.inference.stored_graphs import OUTPUTS
from tfpointseg.model_file import ModelFile
from tfpointseg.tiling import Window

if TYPE_CHECKING:
    from tfpointseg.models import SegmentationModel

# Takes the inputs by name, and the names of the outputs to give.
_Graph = Callable[[Mapping[str, np.ndarray], Sequence[str]], list[np.ndarray]]


class WindowLabeller(Protocol):
    """A model, here or on a server, that labels windows. It may be called from several threads."""

    spec: DataSpec
    window: Window

    @property
    def fingerprint(self) -> str:
        """Changes whenever the answers might."""

    def start(self) -> None:
        """Does the slow part of the first call, so that files can be read meanwhile."""

    def __call__(
        self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each point's class index and confidence. `context` is `[m, 3]` low points further out."""

    def probabilities(
        self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None = None
    ) -> np.ndarray:
        """`[n, classes]`, for a caller that chooses the class itself."""


class LocalLabeller:
    """A `WindowLabeller` that runs in this process. It loads a saved model when that is first needed.

    Attributes:
        file: Where the model came from, unless it was given as an object.
    """

    def __init__(self, model: "SegmentationModel | str | os.PathLike[str]") -> None:
        self.file: ModelFile | None = None
        self._model: SegmentationModel | None = None
        if isinstance(model, str | os.PathLike):
            self.file = ModelFile(model)
            self.spec, self.window = self.file.spec_and_window
        else:
            self._model, self.spec, self.window = model, model.spec, model.window
        self._as_loaded: str | None = None
        self._graph: _Graph | None = None
        self._lock = threading.RLock()

    @property
    def model(self) -> "SegmentationModel":
        with self._lock:
            if self._model is None:
                assert self.file
                self._model = self.file.load()
                self._as_loaded = _weights_digest(self._model)
                self._graph = None  # A stored one would not follow further training.
            return self._model

    @property
    def fingerprint(self) -> str:
        """That of the file, until the model is trained further."""
        weights = None if self._model is None else _weights_digest(self._model)
        if self.file and weights == self._as_loaded:
            return self.file.fingerprint
        return hashlib.sha256(f"{self.model.to_json()}{weights}".encode()).hexdigest()

    def start(self) -> None:
        self._started()

    def __call__(
        self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        classes, confidence = self._run(xyz, features, context, OUTPUTS[:2])
        return classes, confidence

    def probabilities(
        self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None = None
    ) -> np.ndarray:
        return self._run(xyz, features, context, OUTPUTS[2:])[0]

    def _run(
        self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None, outputs: Sequence[str]
    ) -> list[np.ndarray]:
        inputs: dict[str, np.ndarray] = {
            "xyz": np.asarray(xyz, np.float64),
            "features": np.asarray(features, np.float32),
            "context": np.asarray(np.zeros((0, 3)) if context is None else context, np.float64),
        }
        return self._started()(inputs, outputs)

    def _started(self) -> _Graph:
        with self._lock:
            if self._graph is None:
                self._graph = self._stored_graph() or _traced(self.model)
                # The first run optimises the graph, which windows that start together would each do.
                self(np.zeros((1, 3)), np.zeros((1, len(self.spec.features))))
            return self._graph

    def _stored_graph(self) -> _Graph | None:
        if self._model is not None or not self.file or not stored_graphs.can_run():
            return None
        session = stored_graphs.session_of(self.file)
        return session.run if session else None


def _traced(model: "SegmentationModel") -> _Graph:
    import tensorflow as tf

    from tfpointseg.inference.window_graph import label_window, window_signature

    @tf.function(input_signature=window_signature(model.spec), autograph=False)
    def label(xyz: tf.Tensor, features: tf.Tensor, context: tf.Tensor) -> dict[str, tf.Tensor]:
        return dict(zip(OUTPUTS, label_window(model, xyz, features, context), strict=True))

    def run(inputs: Mapping[str, np.ndarray], outputs: Sequence[str]) -> list[np.ndarray]:
        answers = label(**inputs)
        return [answers[name].numpy() for name in outputs]

    return run


def _weights_digest(model: "SegmentationModel") -> str:
    return hashlib.sha256(b"".join(weight.numpy().tobytes() for weight in model.weights)).hexdigest()
