"""Simulated laser scans, for trying the package without a download."""

from pathlib import Path

import numpy as np

from tfpointseg.atomic import atomic_path
from tfpointseg.datasets.layouts import npm3d
from tfpointseg.errors import FileError
from tfpointseg.simulation.scanner import scan
from tfpointseg.simulation.street import make_street
from tfpointseg.simulation.survey import simulate_survey

__all__ = ["simulate_npm3d", "simulate_survey"]

_COMMENT = "simulated by tfpointseg; not Paris-Lille-3D"
_TEST_SHARE_OF_LENGTH = 0.6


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
        _write_street(path, driven, has_labels, np.random.default_rng([seed, index]))


def _write_street(path: Path, length: float, has_labels: bool, rng: np.random.Generator) -> None:
    result = scan(make_street(length, rng), length, rng)
    # Any heading, a gentle slope, and somewhere else each time.
    heading, slope = rng.uniform(0, 2 * np.pi), rng.uniform(-0.02, 0.02)
    cos, sin = np.cos(heading), np.sin(heading)
    axes, shift = np.array([[cos, sin, slope], [-sin, cos, 0], [0, 0, 1]]), rng.uniform(0, (500, 500, 50))

    def placed(points: np.ndarray, suffix: str) -> dict[str, np.ndarray]:
        columns = (points @ axes + shift).astype("<f4").T
        return {axis + suffix: column for axis, column in zip("xyz", columns, strict=True)}

    fields = placed(result.xyz, "")
    if not has_labels:
        fields |= placed(result.origins, "_origin") | {"GPS_time": result.times}
    fields["reflectance"] = np.rint(result.reflectance * 255).astype("u1")
    if has_labels:
        fields["class"] = result.codes.astype("<i4")
    vertices = np.rec.fromarrays(
        list(fields.values()), [(name, column.dtype) for name, column in fields.items()]
    )
    header = [
        "ply",
        "format binary_little_endian 1.0",
        f"comment {_COMMENT}",
        f"element vertex {len(vertices)}",
    ]
    header += [f"property {column.dtype.name} {name}" for name, column in fields.items()]
    with atomic_path(path) as partial:
        partial.write_bytes("\n".join([*header, "end_header\n"]).encode() + vertices.tobytes())
