"""PointSIFT, Table 1: `python -m benchmarks.papers.coverage RECORDS`.

The share of each level's points whose features reach the next level, in the paper-size network. It depends
only on the searches, so nothing is trained.
"""

import numpy as np

import tfpointseg
from benchmarks.papers.arguments import argument_parser
from benchmarks.papers.centres import crops
from benchmarks.papers.verdicts import mean_and_each
from tfpointseg import ops
from tfpointseg.cli.tables import print_table
from tfpointseg.layers import Cloud, subset
from tfpointseg.models import PointSIFTNet


def shares(model: PointSIFTNet, cloud: Cloud) -> list[tuple[float, float]]:
    """For each level, the share that set abstraction reads, and the share that it reads through a module."""
    result = []
    for down, ratio, module in zip(model.downs, model.ratios, model.down_modules, strict=False):
        coarse = subset(cloud, model.sample(cloud, ratio))
        drawn = ops.ball_query(*cloud, *coarse, down.neighbors, down.radius).numpy()
        reached = direct = np.unique(drawn[drawn >= 0])
        octants = ops.octant_search(*cloud, module.radius).numpy()
        for _ in range(module.depth):
            reached = np.unique(octants[reached])
        result.append((len(direct) / len(octants), len(reached) / len(octants)))
        cloud = coarse
    return result


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    records = tfpointseg.Records(arguments.records)
    model = tfpointseg.models.create("pointsift", records.spec, "paper")
    measured = [shares(model, crops(records, model, seed)) for seed in arguments.seeds]
    sizes = model.window.points * np.cumprod([1, *model.ratios[:-1]])
    print_table(
        ["points", "set abstraction alone", "with PointSIFT"],
        (
            [f"{size:.0f}", *map(mean_and_each, level)]
            for size, level in zip(sizes, np.transpose(measured, (1, 2, 0)), strict=True)
        ),
    )


if __name__ == "__main__":
    main()
