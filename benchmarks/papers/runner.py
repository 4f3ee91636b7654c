"""Trains and scores runs in a folder, from which an interrupted experiment goes on."""

import argparse
import hashlib
import json
import multiprocessing
import sys
import time
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import keras
import numpy as np
from pydantic_core import to_jsonable_python

import tfpointseg
from tfpointseg.cli.process import tune_for_training
from tfpointseg.datasets import Dataset
from tfpointseg.scores import write_scores
from tfpointseg.training.config import TrainingConfig
from tfpointseg.training.runs import load_run_info

_LEAST_STEPS = 20  # `train` has no shorter epoch.
_MOVE = np.array([651000.37, 5412000.11, 1500.23])


def steps(text: str) -> int:
    if int(text) < _LEAST_STEPS:
        raise argparse.ArgumentTypeError(f"expected at least {_LEAST_STEPS}, got {text}")
    return int(text)


class _Records(tfpointseg.Records):
    """Hides the val split, so that it does not choose the weights that it scores."""

    def __init__(self, folder: Path, steps: int) -> None:
        super().__init__(folder)
        self.manifest = self.manifest.model_copy(update={"splits": {"train": self.manifest.splits["train"]}})
        self._steps = steps

    def steps_per_epoch(self, *args: Any) -> int:
        return self._steps


class _Clock(keras.callbacks.Callback):
    def __init__(self) -> None:
        super().__init__()
        self.times: list[float] = []

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        self.times.append(time.process_time())


@dataclass
class Run:
    """One model, trained and then scored on every point of the val split.

    Attributes:
        work: The folder of all runs.
        steps: Of an epoch.
        moves: How many times the first val scene is also moved and scored.
    """

    work: Path
    records: Path
    config: TrainingConfig
    seed: int
    steps: int
    epochs: int = 1
    moves: int = 0

    @cached_property
    def folder(self) -> Path:
        """Named for all that it depends on, so tables share their equal runs and never get a stale one."""
        config, records = self.config, tfpointseg.Records(self.records)
        options = tfpointseg.models.MODELS[config.model].presets[config.preset] | config.options
        facts = [records.digest(), options, config.recipe, self.epochs, self.steps, self.moves]
        digest = hashlib.sha256(json.dumps(to_jsonable_python(facts), sort_keys=True).encode()).hexdigest()
        return self.work / "runs" / f"{records.spec.name}-{config.model}-{digest[:12]}-seed{self.seed}"

    @property
    def scores_path(self) -> Path:
        return self.folder / "result.json"

    @property
    def scores(self) -> dict[str, Any]:
        return json.loads(self.scores_path.read_bytes())

    def finish(self) -> None:
        records, clock = _Records(self.records, self.steps), _Clock()
        if not ((info := load_run_info(self.folder)) and info.finished):
            tfpointseg.train(
                records, self.folder, self.config, epochs=self.epochs, seed=self.seed, callbacks=[clock]
            )
        segmenter, dataset = tfpointseg.Segmenter(self.folder), Dataset.from_dict(records.manifest.dataset)
        scores = segmenter.evaluate(dataset) | {
            "steps": load_run_info(self.folder).steps,
            "processor_seconds_a_step": np.median(np.diff(clock.times)) if len(clock.times) > 1 else None,
        }
        if self.moves:
            scores["moved"] = _largest_change(segmenter, dataset, self.moves)
        write_scores(scores, self.scores_path)


def _largest_change(segmenter: tfpointseg.Segmenter, dataset: Dataset, moves: int) -> float:
    file, names = dataset.files("val")[0], segmenter.model.spec.features
    scene = next(file.chunks(names, file.info.points))
    cloud = {"labels": scene.codes, **dict(zip(names, scene.features.T, strict=True))}
    still, *moved = (
        segmenter.evaluate(cloud | {"xyz": scene.xyz + _MOVE * number / moves})["miou"]
        for number in range(moves + 1)
    )
    return max(abs(score - still) for score in moved)


def paper_config(model: str, batch_size: int | None) -> TrainingConfig:
    config = TrainingConfig.load(f"{model}-paper")
    recipe = config.recipe.model_copy(update={"batch_size": batch_size or config.recipe.batch_size})
    return config.model_copy(update={"recipe": recipe})


def finish_all(runs: Sequence[Run]) -> None:
    for run in runs:
        if run.scores_path.exists():
            continue
        print(f"Running {run.folder}", file=sys.stderr, flush=True)
        # A process each, so that traced graphs do not pile up over hundreds of runs.
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), tune_for_training) as process:
            process.submit(run.finish).result()


def records_of(dataset: Dataset, work: Path) -> Path:
    """Built once for each definition of a dataset."""
    digest = hashlib.sha256(json.dumps(dataset.to_dict()).encode()).hexdigest()
    folder = work / "records" / f"{dataset.schema.name}-{digest[:12]}"
    if not (folder / "manifest.json").exists():
        tfpointseg.build_records(dataset, folder)
    return folder
