"""The papers' ablations, with a verdict on each claim. Repeat the command to go on after an interruption.

python -m benchmarks.papers.tables DATASET.yaml... --work DIR
"""

import argparse
from itertools import product
from pathlib import Path

from benchmarks.papers.claims import TABLES, Table
from benchmarks.papers.runner import Run, finish_all, records_of, steps
from benchmarks.papers.verdicts import Difference, mean_and_each, overall, verdict
from tfpointseg.cli.tables import print_table
from tfpointseg.datasets import load_dataset

MOVES = 3

# Each seed's run, by dataset, variant and steps.
Runs = dict[tuple[str, str, int], list[Run]]


def report(table: Table, runs: Runs, datasets: list[str], budgets: list[int]) -> None:
    def scores(*cell: str | int, key: str = "miou") -> list[float]:
        return [run.scores[key] for run in runs[cell]]

    columns = [f"{budget:,} steps" for budget in budgets]
    print_table(
        ["mIoU (each seed)", "data", *columns, "change when moved"],
        (
            [
                variant,
                data,
                *(mean_and_each(scores(data, variant, budget)) for budget in budgets),
                mean_and_each(scores(data, variant, budgets[-1], key="moved")),
            ]
            for data, variant in product(datasets, table.variants)
        ),
    )
    rows = []
    for claim in table.claims:
        verdicts = []
        for data in datasets:
            gains = [
                Difference.of(scores(data, claim.first, budget), scores(data, claim.second, budget))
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
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--steps", type=steps, nargs="+", default=[1000, 2000, 4000])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    arguments = parser.parse_args()
    work, budgets, seeds = arguments.work, sorted(set(arguments.steps)), sorted(set(arguments.seeds))
    datasets = {dataset.schema.name: dataset for dataset in map(load_dataset, arguments.datasets)}
    if len(datasets) < len(arguments.datasets):
        parser.error("each dataset needs a `name` of its own")

    records = {name: records_of(dataset, work) for name, dataset in datasets.items()}
    for name in arguments.tables:
        runs = {
            (data, variant, budget): [
                Run(work, records[data], config, seed, budget, moves=MOVES) for seed in seeds
            ]
            for budget, data, (variant, config) in product(budgets, records, TABLES[name].variants.items())
        }
        finish_all([run for cell in runs.values() for run in cell])
        print(name)
        report(TABLES[name], runs, list(records), budgets)


if __name__ == "__main__":
    main()
