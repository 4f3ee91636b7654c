"""The papers' ablations, with a verdict on each claim. Repeat the command to go on after an interruption.

python -m benchmarks.papers.tables DATASET.yaml... --work DIR
"""

import argparse
from collections.abc import Mapping
from itertools import product
from pathlib import Path

from benchmarks.papers.claims import TABLES, Table
from benchmarks.papers.runner import Run, finish_all, records_of, steps
from benchmarks.papers.sheet import Score, Sheet, Trial
from benchmarks.papers.verdicts import Difference, mean_and_each, overall, verdict
from tfpointseg.cli.tables import print_table
from tfpointseg.datasets import load_dataset

MOVES = 3


def report(
    table: Table, scores: Mapping[Trial, Score], datasets: list[str], budgets: list[int], seeds: list[int]
) -> None:
    def each(data: str, variant: str, budget: int) -> list[Score]:
        return [scores[Trial(data, variant, budget, seed)] for seed in seeds]

    def mious(data: str, variant: str, budget: int) -> list[float]:
        return [it.miou for it in each(data, variant, budget)]

    columns, rows = [f"{budget:,} steps" for budget in budgets], []
    for data, variant in product(datasets, table.variants):
        moved = [it.moved for it in each(data, variant, budgets[-1]) if it.moved is not None]
        cells = (mean_and_each(mious(data, variant, budget)) for budget in budgets)
        rows.append([variant, data, *cells, mean_and_each(moved) if moved else ""])
    print_table(["mIoU (each seed)", "data", *columns, "change when moved"], rows)
    rows = []
    for claim in table.claims:
        verdicts = []
        for data in datasets:
            gains = [
                Difference.of(mious(data, claim.first, budget), mious(data, claim.second, budget))
                for budget in budgets
            ]
            verdicts.append(verdict(gains, claim.claimed))
            rows.append([str(claim), data, *map(str, gains), verdicts[-1]])
        rows.append([str(claim), "all", *[""] * len(budgets), overall(verdicts)])
    print_table(["claim", "data", *columns, "verdict"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("datasets", nargs="+", help="dataset files, or benchmarks' names")
    parser.add_argument("--work", type=Path, required=True, help="for the records and runs")
    parser.add_argument("--scores", type=Path, help="a CSV file to add to; runs that it lists are not made")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--steps", type=steps, nargs="+", default=[1000, 2000, 4000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    work, budgets, seeds = arguments.work, sorted(set(arguments.steps)), sorted(set(arguments.seeds))
    datasets = {dataset.schema.name: dataset for dataset in map(load_dataset, arguments.datasets)}
    if len(datasets) < len(arguments.datasets):
        parser.error("each dataset needs a `name` of its own")

    sheet = Sheet(arguments.scores)
    for name in arguments.tables:
        table = TABLES[name]
        for budget, data, variant, seed in product(budgets, datasets, table.variants, seeds):
            if (trial := Trial(data, variant, budget, seed)) not in sheet.scores:
                records = records_of(datasets[data], work)
                finish_all([run := Run(work, records, table.variants[variant], seed, budget, moves=MOVES)])
                sheet.add(trial, run.scores["miou"], run.scores["moved"])
        print(name)
        report(table, sheet.scores, list(datasets), budgets, seeds)


if __name__ == "__main__":
    main()
