"""What a saved model is for, where it came from and how it scored. None of it needs TensorFlow."""

import json
import os
from typing import Any

from tfpointseg import bundled
from tfpointseg.model_file import MODEL_NAME, RUN_NAME, ModelFile
from tfpointseg.paths import as_path
from tfpointseg.scores import read_scores

SCORES_NAME = "scores.json"
_TRAINING = ("start_from", "records", "seed", "steps", "seconds", "finished", "best_miou", "best_epoch")


def names_model(name: str | os.PathLike[str]) -> bool:
    """Whether a name that might also be of scans is a model's. A folder of tiles wins over a bundled one."""
    path = as_path(name)
    if path.is_dir():
        return (path / RUN_NAME).is_file() or (path / MODEL_NAME).is_file()
    return path.suffix == ".keras" or (str(name) in bundled.names() and not path.exists())


def inspect_model(run: str | os.PathLike[str]) -> dict[str, Any]:
    """What `tfpointseg inspect RUN` prints of a run folder, a `.keras` file or a bundled model.

    Returns:
        `path`, `network`, `saved`, `spec` (a `DataSpec`) and `window`; `training`, from a run folder's
        `run.json`; and `scores`, from its `scores.json` or from `NAME.scores.json` beside `NAME.keras`.
        The last two may be None.
    """
    file = ModelFile(run)
    spec, window = file.spec_and_window
    story = json.loads((as_path(run) / RUN_NAME).read_bytes()) if file.status else None
    scores = file.path.with_name(
        SCORES_NAME if file.path.name == MODEL_NAME else f"{file.path.stem}.{SCORES_NAME}"
    )
    return {
        "path": file.path,
        "network": file.network,
        "saved": file.saved,
        "spec": spec,
        "window": window,
        "training": story and {key: story.get(key) for key in _TRAINING},
        "scores": read_scores(scores) if scores.is_file() else None,
    }
