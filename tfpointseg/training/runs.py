"""The run folder: `model.keras`, which is enough to predict; `run.json`, how it was made; and `logs/`."""

import os
import zipfile
from pathlib import Path
from typing import Any

import keras

from tfpointseg.atomic import atomic_path
from tfpointseg.errors import FileError
from tfpointseg.models import SegmentationModel
from tfpointseg.stored import StoredDocument
from tfpointseg.training.config import TrainingConfig

MODEL_NAME = "model.keras"
RUN_NAME = "run.json"


class RunInfo(StoredDocument):
    """`dataset` is `Dataset.to_dict()`; it lets `evaluate` find the val split without the records."""

    format_version: int = 1
    config: TrainingConfig
    seed: int
    epochs: int | None
    minutes: float | None
    records: str
    dataset: dict[str, Any]
    steps: int = 0
    seconds: float = 0.0


def save_run(folder: Path, model: SegmentationModel, info: RunInfo) -> None:
    # A copy without the optimiser is a third of the size and loads faster.
    bare = type(model).from_config(model.get_config())
    bare.set_weights(model.get_weights())
    with atomic_path(folder / MODEL_NAME) as path:
        bare.save(path)
    with atomic_path(folder / RUN_NAME) as path:
        path.write_text(info.model_dump_json(indent=2), encoding="utf-8")


def load_run_info(run: str | os.PathLike[str]) -> RunInfo | None:
    path = Path(run, RUN_NAME)
    return RunInfo.parse(path.read_bytes(), path) if path.is_file() else None


def load_model(run: str | os.PathLike[str]) -> SegmentationModel:
    """Loads a run folder or a `.keras` file. No code in it is run."""
    load_run_info(run)  # Refuses a folder of a later format.
    path = Path(run, MODEL_NAME) if Path(run).is_dir() else Path(run)
    if not path.is_file():
        raise FileError(run, "is neither a run folder nor a .keras file. Make one with `tfpointseg train`.")
    try:
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
    except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile) as error:
        raise FileError(path, f"cannot be loaded as a model: {str(error).splitlines()[0]}") from error
    if not isinstance(model, SegmentationModel):
        raise FileError(path, "is a Keras model, but not one made by `tfpointseg.models.create`.")
    return model
