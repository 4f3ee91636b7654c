"""Toronto-3D (Tan et al., 2020): a coloured mobile laser scan of one avenue, in four parts."""

from pathlib import Path

from tfpointseg.datasets.layouts.base import Layout, Splits, numbered
from tfpointseg.datasets.schema import Schema
from tfpointseg.io.fields import COLOURS


def _official_splits(root: Path) -> Splits:
    return {"train": [root / f"L00{part}.ply" for part in (1, 3, 4)], "val": [root / "L002.ply"]}


LAYOUT = Layout(
    schema=Schema(
        name="toronto3d",
        layout="toronto3d",
        classes=numbered("road, marking, natural, building, utility line, pole, car, fence", first=1),
        ignore=(0,),
        features=("intensity", *COLOURS),
    ),
    source="https://github.com/WeikaiTan/Toronto-3D",
    tree="{L001,L002,L003,L004}.ply",
    official_splits=_official_splits,
    smallest_voxel_size=0.06,
)
