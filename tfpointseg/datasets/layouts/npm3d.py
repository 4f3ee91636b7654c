"""Paris-Lille-3D (Roynard et al., 2018): mobile laser scans of streets."""

from pathlib import Path

from tfpointseg.datasets.layouts.base import Layout, Splits, Submission, numbered
from tfpointseg.datasets.schema import Schema

_CLASSES = "ground, building, pole, bollard, trash can, barrier, pedestrian, car, natural"


def _official_splits(root: Path) -> Splits:
    labelled, unlabelled = root / "training_10_classes", root / "test_10_classes"
    return {
        "train": [labelled / f"{name}.ply" for name in ("Lille1_1", "Lille1_2", "Paris")],
        "val": [labelled / "Lille2.ply"],
        "test": [unlabelled / f"{name}.ply" for name in ("ajaccio_2", "ajaccio_57", "dijon_9")],
    }


LAYOUT = Layout(
    schema=Schema(
        name="npm3d",
        layout="npm3d",
        classes=numbered(_CLASSES, first=1),
        ignore=(0,),
        features=("intensity",),
    ),
    source="https://npm3d.fr/paris-lille-3d",
    tree="training_10_classes/{Lille1_1,Lille1_2,Lille2,Paris}.ply\n"
    "test_10_classes/{ajaccio_2,ajaccio_57,dijon_9}.ply  (optional)",
    official_splits=_official_splits,
    smallest_voxel_size=0.08,
    submission=Submission(lambda file: Path(f"{file.path.stem}.txt")),
    # These carry no CRS, though they come from four cities, so their coordinates may meet by chance.
    whole_scenes=frozenset(path.name for paths in _official_splits(Path()).values() for path in paths),
)
