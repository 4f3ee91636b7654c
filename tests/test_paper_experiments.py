import math
from dataclasses import replace
from itertools import product
from pathlib import Path

import pytest

from benchmarks.papers import tables
from benchmarks.papers.claims import TABLES, Claim, Table
from benchmarks.papers.runner import Run, finish_all
from benchmarks.papers.sheet import Sheet, Trial
from benchmarks.papers.verdicts import BETTER, FAILS, HOLDS, LEVEL, UNKNOWN, Difference, overall, verdict
from tests import scenes
from tests.models.tiny import TINY
from tfpointseg import models
from tfpointseg.datasets import load_dataset
from tfpointseg.training.config import Recipe, TrainingConfig


def test_the_spread_is_students_for_equal_variances():
    # A deviation of 0.01 on each side, and the tables' 2.776 for four degrees of freedom.
    expected = (0.1, 2.776 * 0.01 * math.sqrt(2 / 3))
    assert Difference.of([0.79, 0.8, 0.81], [0.69, 0.7, 0.71]) == pytest.approx(expected, rel=1e-3)
    assert Difference.of([0.8, 0.81], [0.1, 0.11]).spread == math.inf


@pytest.mark.parametrize(
    ("means", "claimed", "expected"),
    [
        ([-0.05, 0.02, 0.03], BETTER, HOLDS),
        ([0.05, -0.02, -0.03], BETTER, FAILS),
        ([0.02, -0.02], BETTER, UNKNOWN),
        ([0.02, 0.004], BETTER, UNKNOWN),
        ([0.5], BETTER, UNKNOWN),
        ([0.004, -0.004], LEVEL, HOLDS),
        ([0.008, 0.0], LEVEL, UNKNOWN),
        ([0.02, 0.02], LEVEL, FAILS),
        ([0.02, -0.02], LEVEL, UNKNOWN),
    ],
)
def test_a_verdict_needs_the_two_largest_budgets_to_agree(means, claimed, expected):
    assert verdict([Difference(mean, 0.005) for mean in means], claimed) == expected


def test_datasets_that_disagree_give_no_verdict():
    assert [overall([HOLDS, other]) for other in (HOLDS, UNKNOWN, FAILS)] == [HOLDS, HOLDS, UNKNOWN]


def test_a_stored_sheet_gives_each_difference_and_its_verdict_without_training(
    town_dataset, tmp_path, monkeypatch, capsys
):
    sheet, data = Sheet(tmp_path / "scores.csv"), load_dataset(town_dataset).schema.name
    for (name, mean), steps, seed in product({"a, wide": 0.7, "b": 0.8}.items(), (20, 40), range(3)):
        sheet.add(Trial(data, name, steps, seed), mean + 0.01 * (seed - 1), 0)
    monkeypatch.setitem(TABLES, "own", Table(dict.fromkeys(["a, wide", "b"]), [Claim("a, wide", "b")]))
    paths = [town_dataset, "--work", tmp_path / "work", "--scores", tmp_path / "scores.csv"]
    monkeypatch.setattr("sys.argv", ["tables", *map(str, paths), "--tables", "own", "--steps", "20", "40"])
    monkeypatch.setenv("COLUMNS", "200")
    tables.main()
    printed = " ".join(capsys.readouterr().out.split())
    assert f"a, wide beats b {data} -0.100 ± 0.023 -0.100 ± 0.023 {FAILS}" in printed
    assert not (tmp_path / "work").exists()


def test_a_variants_name_means_one_config_in_all_tables():
    named = {name: config for table in TABLES.values() for name, config in table.variants.items()}
    assert all(named[name] == config for table in TABLES.values() for name, config in table.variants.items())


@pytest.mark.parametrize("table", TABLES.values(), ids=TABLES)
def test_every_variant_can_be_made_and_every_claim_names_two(table):
    for config in table.variants.values():
        kind = models.MODELS[config.model]
        kind(scenes.SPEC, **kind.presets[config.preset] | config.options)
    assert all({claim.first, claim.second} <= table.variants.keys() for claim in table.claims)


@pytest.mark.slow
def test_a_run_is_trained_once_for_its_settings(town_records, tmp_path):
    config = TrainingConfig(
        model="adconvnet_sagc", options=TINY["adconvnet_sagc"], recipe=Recipe(optimizer="sgd")
    )
    run = Run(tmp_path, Path(town_records.folder), config, seed=0, steps=21, moves=1)
    others = [
        replace(run, seed=1),
        replace(run, steps=22),
        replace(run, config=TrainingConfig(model=config.model)),
    ]
    assert len({it.folder for it in (run, *others)}) == 4

    run.finish()
    first, saved = run.scores, (run.folder / "model.keras").stat().st_mtime_ns
    assert first["steps"] == 21
    run.scores_path.unlink()  # As if stopped while scoring.
    finish_all([run])
    assert (run.scores["confusion"], run.scores["moved"]) == (first["confusion"], first["moved"])
    assert (run.folder / "model.keras").stat().st_mtime_ns == saved

    scored = run.scores_path.stat().st_mtime_ns
    finish_all([run])
    assert run.scores_path.stat().st_mtime_ns == scored
