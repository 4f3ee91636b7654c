"""Tiny generated data in the layouts of S3DIS and NPM3D: `python -m benchmarks.papers.stand_in DIR`."""

import argparse
from pathlib import Path

import numpy as np

from tfpointseg.simulation import simulate_npm3d

# Two opposite corners of each surface, in metres.
SURFACES = {
    "floor": ((0, 0, 0), (1, 1, 0)),
    "ceiling": ((0, 0, 1), (1, 1, 1)),
    "wall": ((0, 0, 0), (0, 1, 1)),
    "table": ((0.3, 0.3, 0.4), (0.9, 0.9, 0.4)),
}


def write_rooms(folder: Path) -> None:
    rng = np.random.default_rng(0)
    for area in range(1, 7):
        objects = folder / f"Area_{area}/stand_in_1/Annotations"
        objects.mkdir(parents=True)
        for name, corners in SURFACES.items():
            points = np.c_[rng.uniform(*corners, (150, 3)), rng.integers(0, 256, (150, 3))]
            np.savetxt(objects / f"{name}_1.txt", points, "%.3f %.3f %.3f %d %d %d")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="a new folder")
    root = parser.parse_args().folder
    if root.exists():
        parser.error(f"{root} exists. Name a new folder, so that no real data gets mixed with these.")
    write_rooms(root / "s3dis")
    simulate_npm3d(root / "npm3d", length=4)
