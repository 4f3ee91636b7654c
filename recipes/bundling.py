"""What the bundled models' recipes share: stretches of training, each on scans of its own."""

import argparse
import logging
import shutil
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tfpointseg
from tfpointseg.cli import process
from tfpointseg.datasets import Schema
from tfpointseg.simulation import Scene

Scan = tuple[Scene, np.ndarray]
# Voxels. A sparse scan needs a tile this wide to fill a crop.
_TILE_EXTENT = 384


class Stretch(NamedTuple):
    """A run of training on scans of its own.

    Attributes:
        settings: They replace those of the config's recipe.
        enrich: Adds scans, given the start model.
        after: The numbers of the stretches whose mean is the start model, if not the one before alone.
    """

    seeds: range
    epochs: int
    settings: dict[str, float]
    enrich: Callable[[Iterator[Scan], "tfpointseg.models.SegmentationModel"], Iterator[Scan]] | None = None
    after: tuple[int, ...] = ()


def command_line(description: str | None) -> argparse.ArgumentParser:
    logging.basicConfig(level=logging.INFO)
    process.tune()
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("work", type=Path, help="for the records and the runs; an interrupted recipe goes on")
    parser.add_argument("--output", type=Path, required=True, help="the .keras file to write")
    return parser


def train_in_stretches(
    recipe: Path,
    scans: Callable[[range], Iterator[Scan]],
    stretches: Sequence[Stretch],
    work: Path,
    averaged: int = 1,
) -> "tfpointseg.models.SegmentationModel":
    """`recipe` holds `dataset.yaml` and `config.yaml`. Stretches are numbered from 1.

    The result has the mean weights of the last `averaged` stretches, which evens out their chance errors.
    """
    from tfpointseg.training.runs import load_run_info

    config = tfpointseg.TrainingConfig.load(str(recipe / "config.yaml"))
    runs: list[Path] = []
    for number, stretch in enumerate(stretches, 1):
        records, run = work / f"records-{number}", work / f"run-{number}"
        if not ((info := load_run_info(run)) and info.finished):
            start = runs[-1] if runs else None
            if stretch.after:
                start = work / f"start-{number}.keras"
                _mean_of([runs[earlier - 1] for earlier in stretch.after]).save(start)
            if not (records / "manifest.json").exists():
                drawn = scans(stretch.seeds)
                if stretch.enrich and start:
                    drawn = stretch.enrich(drawn, tfpointseg.load_model(start))
                build(recipe, drawn, records)
            own = config.model_copy(update={"recipe": config.recipe.model_copy(update=stretch.settings)})
            tfpointseg.train(records, run, own, epochs=stretch.epochs, seed=number, start_from=start)
        runs.append(run)
    return _mean_of(runs[-averaged:])


def _mean_of(runs: Sequence[Path]) -> "tfpointseg.models.SegmentationModel":
    models = [tfpointseg.load_model(run) for run in runs]
    weights = zip(*(model.get_weights() for model in models), strict=True)
    models[-1].set_weights([np.mean(values, axis=0) for values in weights])
    return models[-1]


def save(model: "tfpointseg.models.SegmentationModel", path: Path, spacing: tuple[float, float]) -> None:
    """Saves it for users' files, which unlike the training scans adjoin and hold any codes."""
    settings = {"scenes": "auto", "any_of": {}, "ignore_others": True, "spacing": spacing}
    model.spec = model.spec.model_copy(update=settings | {"optional_features": model.spec.features})
    model.save(path)


def feature_table(scene: Scene, spec: Schema) -> np.ndarray:
    """As a model takes them, with NaN for those that the sensor lacks."""
    missing = np.full(len(scene.xyz), np.nan)
    return np.column_stack([scene.features.get(name, missing) for name in spec.features]).astype(np.float32)


def build(recipe: Path, scans: Iterator[Scan], records: Path) -> None:
    folder = records.with_suffix(".scans")
    folder.mkdir(parents=True, exist_ok=True)
    for number, (scene, codes) in enumerate(scans):
        scene.write(folder / f"{number}.las", codes)
    tfpointseg.build_records(recipe / "dataset.yaml", records, input_folder=folder, tile_extent=_TILE_EXTENT)
    shutil.rmtree(folder)
