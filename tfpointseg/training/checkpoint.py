"""All that a run needs to go on, as one `.npz` archive, whose checksums reveal damage."""

import io
import zipfile
from dataclasses import dataclass, field

import keras
import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.stored import StoredDocument


class Position(StoredDocument):
    """How far a run has come, and its best validation so far."""

    format_version: int = 1
    steps: int = 0
    seconds: float = 0.0
    best_miou: float | None = None
    best_epoch: int | None = None


@dataclass
class Checkpoint:
    """`state` holds the model's weights and random seeds, then the optimiser's variables."""

    position: Position = field(default_factory=Position)
    state: list[np.ndarray] = field(default_factory=list)
    best_weights: list[np.ndarray] = field(default_factory=list)

    def capture(self, model: keras.Model) -> None:
        self.state = [variable.numpy() for variable in _variables(model)]

    def restore(self, model: keras.Model, source: object) -> None:
        variables = _variables(model)
        if [tuple(variable.shape) for variable in variables] != [value.shape for value in self.state]:
            raise FileError(source, "was written for another network. Resume with the version that wrote it.")
        for variable, value in zip(variables, self.state, strict=True):
            variable.assign(value)

    def to_bytes(self) -> bytes:
        arrays = {"position": np.frombuffer(self.position.model_dump_json().encode(), np.uint8)}
        for group, values in (("state", self.state), ("best", self.best_weights)):
            arrays |= {f"{group}/{number}": value for number, value in enumerate(values)}
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        return buffer.getvalue()

    @classmethod
    def parse(cls, content: bytes, source: object) -> "Checkpoint":
        try:
            with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
                state, best = (
                    [arrays[name] for name in arrays if name.startswith(group)] for group in ("state", "best")
                )
                return cls(Position.parse(arrays["position"].tobytes(), source), state, best)
        except (ValueError, KeyError, EOFError, zipfile.BadZipFile) as error:
            raise FileError(
                source, "is damaged. Restore it, or delete it to train from the start."
            ) from error


def _variables(model: keras.Model) -> list[keras.Variable]:
    return [*model.variables, *model.optimizer.variables]
