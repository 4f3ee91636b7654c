"""Simulated points with their truth, and the stray points that real scans have."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tfpointseg.atomic import atomic_path
from tfpointseg.simulation.kinds import NPM3D, Kind, asprs_codes
from tfpointseg.simulation.world import World

_CRS = "EPSG:32631"
_CORNER = (500_000.0, 5_400_000.0, 120.0)


@dataclass
class Scene:
    """Points, with each pulse's returns together and in order.

    Attributes:
        xyz: `[n, 3]`, in metres.
        kinds: The `Kind` of each point.
        heights: Above the true terrain.
        origins: `[n, 3]`: where the scanner was.
        features: Those of `intensity`, `return_number` and `number_of_returns` that the sensor records.
    """

    xyz: np.ndarray
    kinds: np.ndarray
    heights: np.ndarray
    origins: np.ndarray
    features: dict[str, np.ndarray]

    @property
    def asprs(self) -> np.ndarray:
        return asprs_codes(self.kinds, self.heights)

    @property
    def npm3d(self) -> np.ndarray:
        return NPM3D[self.kinds]

    def __getitem__(self, rows: np.ndarray) -> "Scene":
        features = {name: values[rows] for name, values in self.features.items()}
        return Scene(self.xyz[rows], self.kinds[rows], self.heights[rows], self.origins[rows], features)

    def write(self, path: Path | str, codes: np.ndarray | None = None) -> None:
        """Writes LAS or LAZ in UTM, classified by `codes` or else as ASPRS, with the kinds as user data."""
        import laspy  # Slow to import, and only LAS files need it.
        import pyproj

        header = laspy.LasHeader(point_format=6)
        header.scales, header.offsets = np.full(3, 0.001), np.array(_CORNER)
        header.system_identifier = "simulated by tfpointseg"
        header.add_crs(pyproj.CRS(_CRS))
        scan = laspy.LasData(header)
        scan.x, scan.y, scan.z = (self.xyz + _CORNER).T
        scan.classification, scan.user_data = self.asprs if codes is None else codes, self.kinds
        single = dict.fromkeys(("return_number", "number_of_returns"), np.ones_like(self.kinds))
        for name, values in (single | self.features).items():
            scan[name] = values
        with atomic_path(Path(path)) as partial:
            scan.write(partial)


def strays(world: World, xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Low noise, birds and clouds for `[n, 3]` points: the row that each copies, its place and kind."""
    dice, found = world.dice, [(np.zeros(0, int), np.zeros((0, 3)), np.zeros(0, np.uint8))]
    for sort, chance in {"scattered": 0.45, "mirrored": 0.15, "birds": 0.3, "cloud": 0.2}.items():
        if not (len(xyz) and dice.chance(chance)):
            continue
        share = dice.scale(*{"birds": (1e-4, 0.003), "cloud": (0.002, 0.06)}.get(sort, (1e-4, 0.03)))
        rows = dice.integers(len(xyz), size=int(len(xyz) * share) + 1)
        points = xyz[rows] + dice.normal(0, world.spacing / 2, (len(rows), 3))
        if sort in ("mirrored", "cloud"):
            cluster = dice.integers(count := dice.pick(1, 3, 12), size=len(rows)) % len(rows)
            spread = dice.scale(2, 15) if sort == "cloud" else dice.scale(0.3, 3)
            points = points[cluster] + dice.normal(0, spread, points.shape)
            rise = dice.scale(1.5, 20, count)[cluster] + dice.normal(0, dice.scale(0.03, 0.3), len(rows))
        else:
            rise = dice.scale(0.5, dice.pick(2, 3, 8, 40), len(rows))
        if low := sort in ("scattered", "mirrored"):
            points[:, 2] = world.height(*points[:, :2].T) - np.maximum(rise, 0.5)
        else:
            points[:, 2] = xyz[:, 2].max() + dice.scale(5, 150) + rise * dice.uniform(2, 10)
        kinds = np.full(len(rows), Kind.LOW_NOISE if low else Kind.HIGH_NOISE, np.uint8)
        inside = ((points >= xyz.min(axis=0)) & (points <= xyz.max(axis=0)))[:, :2].all(axis=1)
        found.append((rows[inside], points[inside], kinds[inside]))
    rows, points, kinds = (np.concatenate(column) for column in zip(*found, strict=True))
    return rows, points, kinds
