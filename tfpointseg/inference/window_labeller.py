"""Labels one window of raw points."""

import hashlib
import os
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np

from tfpointseg.datasets import DataSpec
from tfpointseg.model_file import ModelFile
from tfpointseg.tiling import Window

if TYPE_CHECKING:
    from tfpointseg.models import SegmentationModel

_NO_CONTEXT = np.zeros((0, 3))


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
        self._graph: Callable[..., Any] | None = None
        self._lock = threading.RLock()

    @property
    def model(self) -> "SegmentationModel":
        with self._lock:
            if self._model is None:
                assert self.file
                self._model = self.file.load()
                self._as_loaded = _weights_digest(self._model)
            return self._model

    @property
    def fingerprint(self) -> str:
        """That of the file, until the model is trained further."""
        weights = None if self._model is None else _weights_digest(self._model)
        if self.file and weights == self._as_loaded:
            return self.file.fingerprint
        return hashlib.sha256(f"{self.model.to_json()}{weights}".encode()).hexdigest()

    def start(self) -> None:
        with self._lock:
            if self._graph is None:
                import tensorflow as tf

                from tfpointseg.inference.window_graph import label_window, window_signature

                model = self.model
                graph = tf.function(
                    lambda xyz, features, context: label_window(model, xyz, features, context),
                    input_signature=window_signature(self.spec),
                    autograph=False,
                )
                # The first run optimises the graph, which windows that start together would each do.
                graph(np.zeros((1, 3)), np.zeros((1, len(self.spec.features)), np.float32), _NO_CONTEXT)
                self._graph = graph

    def __call__(
        self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None = None
    ) -> tuple[np.ndarray, np.ndarray]:
        classes, confidence, _ = self._run(xyz, features, context)
        return classes.numpy(), confidence.numpy()

    def probabilities(
        self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None = None
    ) -> np.ndarray:
        return np.asarray(self._run(xyz, features, context)[2])

    def _run(self, xyz: np.ndarray, features: np.ndarray, context: np.ndarray | None) -> Any:
        self.start()
        assert self._graph
        return self._graph(xyz, features, _NO_CONTEXT if context is None else context)


def _weights_digest(model: "SegmentationModel") -> str:
    return hashlib.sha256(b"".join(weight.numpy().tobytes() for weight in model.weights)).hexdigest()
