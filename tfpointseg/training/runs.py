"""Reads a run folder: `model.keras`, which is enough to predict, and `run.json`, how it was made."""

import logging
import os
import zipfile
from pathlib import Path
from typing import Any

import keras

from tfpointseg import bundled
from tfpointseg.errors import FileError
from tfpointseg.models import SegmentationModel
from tfpointseg.stored import StoredDocument
from tfpointseg.training.config import TrainingConfig

logger = logging.getLogger(__name__)

MODEL_NAME = "model.keras"
RUN_NAME = "run.json"


class RunInfo(StoredDocument):
    """How a run was made.

    Attributes:
        start_from: The model that it fine-tunes.
        records_digest: `Records.digest()`, which tells whether they were rebuilt from other data.
        dataset: `Dataset.to_dict()`; it lets `evaluate` find the val split without the records.
        best_miou: Of the saved model on the val split's voxels, if the run was validated.
    """

    format_version: int = 1
    config: TrainingConfig
    seed: int
    epochs: int | None
    minutes: float | None
    start_from: str | None = None
    records: str
    records_digest: str = ""
    dataset: dict[str, Any]
    finished: bool = True
    steps: int = 0
    seconds: float = 0.0
    best_miou: float | None = None
    best_epoch: int | None = None


def load_run_info(run: str | os.PathLike[str]) -> RunInfo | None:
    path = Path(run, RUN_NAME)
    return RunInfo.parse(path.read_bytes(), path) if path.is_file() else None


def load_model(run: str | os.PathLike[str]) -> SegmentationModel:
    """Loads a run folder, a `.keras` file or the bundled `"airborne"`. No code in it is run."""
    info = load_run_info(run)
    found = bundled.locate(run)
    path = found / MODEL_NAME if found.is_dir() else found
    if info and not info.finished:
        if not path.is_file():
            raise FileError(
                run, "has no model yet. Wait for its training, or repeat the command to resume it."
            )
        logger.warning("%s has not finished training; this is its last saved model.", run)
    if not path.is_file():
        raise FileError(run, "is neither a run folder nor a .keras file. Make one with `tfpointseg train`.")
    try:
        with zipfile.ZipFile(path) as archive:
            # Keras goes on to read weights whose checksum is wrong.
            if member := archive.testzip():
                raise zipfile.BadZipFile(f"{member} is damaged")
        model = keras.saving.load_model(path, compile=False, safe_mode=True)
    except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile) as error:
        cause = str(error).splitlines()[0].partition("Full object config")[0].strip(" .")
        raise FileError(
            path, f"cannot be loaded as a model ({cause}). Restore it, or train again."
        ) from error
    if not isinstance(model, SegmentationModel):
        raise FileError(path, "is a Keras model, but not one made by `tfpointseg.models.create`.")
    return model
