"""Finds and loads a saved model. All but the network itself can be read without TensorFlow."""

import hashlib
import io
import json
import logging
import os
import re
import tempfile
import zipfile
import zlib
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from tfpointseg import bundled
from tfpointseg.datasets import DataSpec
from tfpointseg.errors import FileError, first_line, needing_temporary_room
from tfpointseg.paths import as_path
from tfpointseg.stored import StoredDocument
from tfpointseg.tiling import Window

if TYPE_CHECKING:
    from tfpointseg.models import SegmentationModel

logger = logging.getLogger(__name__)

MODEL_NAME = "model.keras"
RUN_NAME = "run.json"
_FOREIGN = "is a Keras model, but not one made by `tfpointseg.models.create`."


class RunStatus(StoredDocument):
    """The part of `run.json` that prediction reads.

    Attributes:
        dataset: `Dataset.to_dict()`; it lets `evaluate` find the val split without the records.
    """

    format_version: int = 1
    dataset: dict[str, Any]
    finished: bool = True


class ModelFile:
    """The model of a run folder, a `.keras` file or a bundled model's name. No code in it is run.

    It is read once, so a training that saves again cannot change it.

    Attributes:
        status: None unless it came from a run folder.
        network: The name of its class.
        saved: When, as Keras notes it.
        fingerprint: A hash of the config and the weights.
    """

    def __init__(self, run: str | os.PathLike[str]) -> None:
        story, found = as_path(run) / RUN_NAME, bundled.locate(run)
        self.status = RunStatus.parse(story.read_bytes(), story) if story.is_file() else None
        self.path = found / MODEL_NAME if found.is_dir() else found
        if self.status and not self.status.finished:
            if not self.path.is_file():
                raise FileError(
                    run, "has no model yet. Wait for its training, or repeat the command to resume it."
                )
            logger.warning("%s has not finished training; this is its last saved model.", run)
        if not self.path.is_file():
            raise FileError(
                run, "is neither a run folder nor a .keras file. Make one with `tfpointseg train`."
            )
        try:
            self.content = self.path.read_bytes()
            # Reading every member checks its checksum, which Keras does not.
            with zipfile.ZipFile(io.BytesIO(self.content)) as archive:
                members = {name: archive.read(name) for name in archive.namelist()}
            saved = json.loads(members["config.json"])
            self._config, self.network = saved["config"], saved["class_name"]
            # The date is no part of the fingerprint.
            self.saved = json.loads(members.pop("metadata.json", b"{}")).get("date_saved")
        except (ValueError, TypeError, KeyError, OSError, zipfile.BadZipFile, zlib.error) as error:
            raise self._unloadable(f"it is damaged: {error}") from error
        self.fingerprint = hashlib.sha256(b"".join(members.values())).hexdigest()

    @cached_property
    def spec_and_window(self) -> tuple[DataSpec, Window]:
        try:
            spec, window = self._config["spec"], self._config["window"]
            return DataSpec.model_validate_json(spec), Window.model_validate(window)
        except (KeyError, TypeError) as error:
            raise FileError(self.path, _FOREIGN) from error
        except ValueError as error:
            raise self._unloadable(error) from error

    def load(self) -> "SegmentationModel":
        import keras

        from tfpointseg.models.segmentation_model import SegmentationModel, subclasses

        with needing_temporary_room(), tempfile.NamedTemporaryFile(suffix=".keras") as copy:
            Path(copy.name).write_bytes(self.content)
            try:
                model = keras.saving.load_model(copy.name, subclasses(), compile=False, safe_mode=True)
            except (ValueError, TypeError, KeyError, OSError) as error:
                raise self._unloadable(error) from error
        if not isinstance(model, SegmentationModel):
            raise FileError(self.path, _FOREIGN)
        return model

    def _unloadable(self, error: object) -> FileError:
        cause = first_line(error)
        if unknown := re.match(r"Could not locate \w+ '(.+?)'", cause):
            return FileError(
                self.path,
                f"needs the code of {unknown[1]}, which no model file holds. Import that in Python, and use "
                "`tfpointseg.Segmenter` or `tfpointseg.export` there. If it is ours, upgrade tfpointseg.",
            )
        return FileError(self.path, f"cannot be loaded as a model ({cause}). Restore it, or train again.")


def load_model(run: str | os.PathLike[str]) -> "SegmentationModel":
    """Loads a run folder, a `.keras` file or a bundled model's name. No code in it is run."""
    return ModelFile(run).load()
