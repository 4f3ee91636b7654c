"""The variants of each table, and what is claimed of them."""

from typing import Any, NamedTuple

from benchmarks.papers.verdicts import BETTER, LEVEL
from tfpointseg.training.config import Recipe, TrainingConfig


class Claim(NamedTuple):
    """The mIoU of `first` less that of `second` lies within `claimed`."""

    first: str
    second: str
    claimed: tuple[float, float] = BETTER

    def __str__(self) -> str:
        return f"{self.first} {'beats' if self.claimed == BETTER else 'is level with'} {self.second}"


class Table(NamedTuple):
    variants: dict[str, TrainingConfig]
    claims: list[Claim]


def _adconvnet(recipe: Recipe | None = None, **options: Any) -> TrainingConfig:
    return TrainingConfig(model="adconvnet_sagc", options=options, recipe=recipe or Recipe())


def _pointsift(**options: Any) -> TrainingConfig:
    """As in Table 2: three steps down, and modules of three units on the two middle levels."""
    network = {
        "stem": 32,
        "ratios": (1 / 8, 1 / 4, 1 / 4),
        "radii": (2.5, 5, 10),
        "down_widths": ((32, 32), (48, 64), (64, 128)),
        "up_widths": ((64,), (32,), (32, 32)),
        "module_radii": (2.5, 6.25, 12.5),
        "down_depths": (0, 3, 3),
        "up_depths": (0, 3, 3),
        "residual": False,
    }
    return TrainingConfig(model="pointsift", options=network | options)


_FROZEN = Recipe(frozen_norms=0.3)

TABLES = {
    "octants_or_ball": Table(
        {
            "no module": _pointsift(module="none"),
            "ball": _pointsift(module="ball"),
            "PointSIFT": _pointsift(),
            "residual PointSIFT": _pointsift(residual=True),
        },
        [
            Claim("PointSIFT", "no module"),
            Claim("PointSIFT", "ball"),
            Claim("residual PointSIFT", "PointSIFT"),
        ],
    ),
    "adconvnet_ablations": Table(
        {
            "set abstraction": _adconvnet(aggregation="set_abstraction"),
            "no SAGC": _adconvnet(sagc=False),
            "neither": _adconvnet(aggregation="set_abstraction", sagc=False),
            "constant attention": _adconvnet(aggregation="mean"),
            "full": _adconvnet(),
        },
        [Claim("full", other) for other in ("set abstraction", "no SAGC", "neither", "constant attention")],
    ),
    "neighbor_count": Table(
        {f"k = {k}": _adconvnet(neighbors=k) for k in (16, 64, 128)},
        [Claim("k = 64", "k = 16"), Claim("k = 128", "k = 64", LEVEL)],
    ),
    "key_forms": Table(
        {
            "last layer": _adconvnet(hidden_offset_levels=0),
            "hidden on one level": _adconvnet(hidden_offset_levels=1),
            "hidden on all": _adconvnet(hidden_offset_levels=4),
        },
        [Claim("hidden on one level", "last layer"), Claim("hidden on all", "hidden on one level", LEVEL)],
    ),
    "baseline": Table(
        {"full": _adconvnet(), "pointnet2": TrainingConfig(model="pointnet2")}, [Claim("full", "pointnet2")]
    ),
    "causes": Table(
        {
            "full": _adconvnet(),
            "sampling seed 0": _adconvnet(sampling_seed=0),
            "farthest points": _adconvnet(farthest=True),
            "narrow window": _adconvnet(window={"extent": 80, "margin": 12, "points": 6000}),
            "frozen norms": _adconvnet(_FROZEN),
            "pointnet2, frozen norms": TrainingConfig(model="pointnet2", recipe=_FROZEN),
        },
        [
            *(Claim("full", faulty) for faulty in ("sampling seed 0", "narrow window")),
            *(Claim(mended, "full") for mended in ("farthest points", "frozen norms")),
            Claim("frozen norms", "pointnet2, frozen norms"),
        ],
    ),
}
