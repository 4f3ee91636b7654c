"""A run folder's `run.json`, which says how its model was made."""

import os

from tfpointseg.model_file import RUN_NAME, RunStatus
from tfpointseg.paths import as_path
from tfpointseg.training.config import TrainingConfig


class RunInfo(RunStatus):
    """How a run was made.

    Attributes:
        start_from: The model that it fine-tunes.
        keep_classes: Whether it keeps those of that model's classes that the records do not label.
        records_digest: `Records.digest()`, which tells whether they were rebuilt from other data.
        best_miou: Of the saved model on the val split's voxels, if the run was validated.
    """

    config: TrainingConfig
    seed: int
    epochs: int | None
    minutes: float | None
    start_from: str | None = None
    keep_classes: bool = False
    records: str
    records_digest: str = ""
    steps: int = 0
    seconds: float = 0.0
    best_miou: float | None = None
    best_epoch: int | None = None


def load_run_info(run: str | os.PathLike[str]) -> RunInfo | None:
    path = as_path(run) / RUN_NAME
    return RunInfo.parse(path.read_bytes(), path) if path.is_file() else None
