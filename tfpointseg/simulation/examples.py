"""Small, easy datasets, for trying the package without a download."""

from pathlib import Path

import numpy as np

from tfpointseg.atomic import atomic_path
from tfpointseg.datasets.layouts import npm3d
from tfpointseg.errors import FileError
from tfpointseg.simulation.landscapes import make_village
from tfpointseg.simulation.platforms import bend, drive, flight, scan
from tfpointseg.simulation.sensor import Sensor
from tfpointseg.simulation.street import make_street
from tfpointseg.simulation.world import Dice, World

_COMMENT = "simulated by tfpointseg; not Paris-Lille-3D"
_TEST_SHARE_OF_LENGTH = 0.6
_SPEED = 6.0


def simulate_npm3d(folder: Path | str, seed: int = 0, length: float = 70.0) -> None:
    """Writes seven simulated streets under NPM3D's file names, with its fields and classes.

    Args:
        folder: The dataset's root. Real scans that are already there are never replaced.
        seed: The same seed gives the same files.
        length: Of each labelled street, in metres; a metre takes about 5,000 points.
    """
    splits = npm3d.LAYOUT.official_splits(Path(folder))
    labelled = {path: split != "test" for split, paths in splits.items() for path in paths}
    for path in filter(Path.exists, labelled):
        with path.open("rb") as file:
            if _COMMENT.encode() not in file.read(1024):
                raise FileError(path, "exists and is not simulated. Choose another folder.")
    for index, (path, has_labels) in enumerate(labelled.items()):
        driven = length if has_labels else length * _TEST_SHARE_OF_LENGTH
        _write_street(path, driven, has_labels, Dice(seed, index))


def _write_street(path: Path, length: float, has_labels: bool, dice: Dice) -> None:
    world = World(dice, max(length + 10, 50), 0.05)
    make_street(world, length, busy=True)
    sensor = Sensor(noise=0.012, footprint=0.02, most_returns=1, reach=30)
    scene = scan(world, sensor, drive(world, length, 110, crossed=True), (length, 50))
    scene = scene[scene.origins[:, 0].argsort(kind="stable")]
    times, shift = (scene.origins[:, 0] + length) / _SPEED, dice.uniform(0, (500, 500, 50))
    bend(dice, scene, length, steepest=0.02)

    def placed(points: np.ndarray, suffix: str) -> dict[str, np.ndarray]:
        return dict(zip((axis + suffix for axis in "xyz"), (points + shift).astype("<f4").T, strict=True))

    fields = placed(scene.xyz, "")
    if not has_labels:
        fields |= placed(scene.origins, "_origin") | {"GPS_time": times}
    intensity = scene.features["intensity"]
    fields["reflectance"] = (intensity / intensity.max(initial=1) * 255).astype("u1")
    if has_labels:
        fields["class"] = scene.npm3d.astype("<i4")
    vertices = np.rec.fromarrays(list(fields.values()), [(name, it.dtype) for name, it in fields.items()])
    header = ["ply", "format binary_little_endian 1.0", f"comment {_COMMENT}", f"element vertex {len(times)}"]
    header += [f"property {column.dtype.name} {name}" for name, column in fields.items()]
    with atomic_path(path) as partial:
        partial.write_bytes("\n".join([*header, "end_header\n"]).encode() + vertices.tobytes())


def simulate_survey(folder: Path | str, seed: int = 0, side: float = 120.0) -> None:
    """Writes a square survey of a village as four labelled LAZ tiles, `simulated_<column>_<row>.laz`.

    Its classes are 1 other (cars and poles), 2 ground, 3 to 5 vegetation, 6 building and 14 wire conductor.

    Args:
        folder: Where the tiles go.
        seed: The same seed gives the same points.
        side: Of the survey, in metres; a square metre takes about 12 points.
    """
    world = World(Dice(seed), side, 0.3)
    make_village(world)
    scene = scan(world, Sensor(), flight(world, side, 10), (side, side))
    scene.xyz[:, :2] += side / 2
    for column, row in np.ndindex(2, 2):
        tile = scene[((scene.xyz[:, :2] >= side / 2) == (column, row)).all(axis=1)]
        tile.write(Path(folder, f"simulated_{column}_{row}.laz"))
