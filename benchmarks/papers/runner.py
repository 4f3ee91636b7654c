"""Trains variants of a model with equal numbers of steps, and scores each on every point of the val split."""

import argparse
import hashlib
import json
import statistics
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import tfpointseg
from tfpointseg.cli.tables import print_table
from tfpointseg.datasets import Dataset
from tfpointseg.inference.evaluation import evaluate_files
from tfpointseg.inference.truth import Truth
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.records.augmentation import Augmentation
from tfpointseg.training.config import Recipe, TrainingConfig
from tfpointseg.training.runs import load_run_info

# The settings of the tables in docs/papers.md, which must not drift with the default recipe.
RECIPE = Recipe(
    optimizer="adamw",
    learning_rate=8e-3,
    augmentation=Augmentation(
        stretch=0,
        jitter=0,
        hills=0,
        strays=0,
        roofs=0,
        cliffs=0,
        feature_noise=0,
        feature_dropout=0.1,
        thinning=0.1,
    ),
)


def argument_parser(
    description: str | None, records: bool = True, seeds: bool = True
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    if records:
        parser.add_argument("records", help="a folder that `tfpointseg build` wrote")
    if seeds:
        parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1])
    return parser


def mean_and_each(values: Sequence[float]) -> str:
    return f"{statistics.mean(values):.3f} ({', '.join(f'{value:.3f}' for value in values)})"


def compare(description: str | None, model: str, variants: Mapping[str, dict[str, Any]]) -> None:
    """Runs a command that prints a row for each variant: the options that it changes in the small preset."""
    parser = argument_parser(description)
    parser.add_argument("--epochs", type=int, default=15)
    parser.add_argument("--keep", type=Path, help="keep the runs here, and reuse those that have finished")
    arguments = parser.parse_args()

    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        for name, options in variants.items():
            config = TrainingConfig(model=model, options=options, recipe=RECIPE)
            results = [
                _result(arguments.records, config, arguments.epochs, seed, arguments.keep or Path(scratch))
                for seed in arguments.seeds
            ]
            scores = [
                mean_and_each([result[key] for result in results]) for key in ("miou", "overall_accuracy")
            ]
            rows.append([name, f"{results[0]['weights']:,}", str(results[0]["steps"]), *scores])
    print_table(["variant", "weights", "steps", "mIoU (each seed)", "accuracy (each seed)"], rows)


def _result(source: str, config: TrainingConfig, epochs: int, seed: int, folder: Path) -> dict[str, Any]:
    options = {**tfpointseg.models.MODELS[config.model].presets[config.preset], **config.options}
    identity = repr((source, config.model, sorted(options.items()), config.recipe, epochs, seed))
    path = folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.json"
    if not path.exists():
        records = tfpointseg.Records(source)
        # Without a val split, training does not stop to validate after each epoch.
        records.manifest = records.manifest.model_copy(
            update={"splits": {"train": records.manifest.splits["train"]}}
        )
        run = path.with_suffix("")
        model = tfpointseg.train(records, run, config, epochs=epochs, seed=seed)
        dataset = Dataset.from_dict(records.manifest.dataset)
        scores = evaluate_files(LocalLabeller(model), dataset.files("val"), truth=Truth.of_val(dataset))
        facts = {"identity": identity, "weights": model.count_params(), "steps": load_run_info(run).steps}
        path.write_text(json.dumps({**facts, **scores}), encoding="utf-8")
    return json.loads(path.read_bytes())
