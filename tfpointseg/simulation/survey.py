"""A simulated airborne survey of a village: vertical pulses, several returns each, and ASPRS codes."""

from pathlib import Path

import numpy as np

from tfpointseg.atomic import atomic_path

OTHER, GROUND, LOW_VEGETATION, MEDIUM_VEGETATION, HIGH_VEGETATION, BUILDING = range(1, 7)
WIRE = 14

_CRS = "EPSG:32631"
_CORNER = (500_000.0, 5_400_000.0, 120.0)
_PULSES_PER_SQUARE_METRE = 10
_LOT = 20.0
_VEGETATION_TOPS = (0.5, 1.5)  # of the low and the medium
_RANGE_NOISE = 0.02
_MOST_RETURNS = 5
_BRIGHTNESS = {OTHER: 700, GROUND: 1100, BUILDING: 1000, WIRE: 200}
_LEAF_BRIGHTNESS = 800


def simulate_survey(folder: Path | str, seed: int = 0, side: float = 120.0) -> None:
    """Writes a square survey as four labelled LAZ tiles, `simulated_<column>_<row>.laz`.

    Its classes are 1 other (cars), 2 ground, 3 to 5 vegetation, 6 building and 14 wire conductor.

    Args:
        folder: Where the tiles go.
        seed: The same seed gives the same points.
        side: Of the survey, in metres; a square metre takes about 12 points.
    """
    import laspy  # Slow to import, and only LAS files need it.
    import pyproj

    xyz, fields = _Village(side, np.random.default_rng(seed)).returns()
    for column, row in np.ndindex(2, 2):
        inside = ((xyz[:, :2] >= side / 2) == (column, row)).all(axis=1)
        header = laspy.LasHeader(point_format=6)
        header.scales, header.offsets = np.full(3, 0.01), np.array(_CORNER)
        header.system_identifier = "simulated by tfpointseg"
        header.add_crs(pyproj.CRS(_CRS))
        tile = laspy.LasData(header)
        tile.x, tile.y, tile.z = (xyz[inside] + _CORNER).T
        for name, values in fields.items():
            tile[name] = values[inside]
        with atomic_path(Path(folder, f"simulated_{column}_{row}.laz")) as partial:
            tile.write(partial)


class _Village:
    """Collects what each pulse meets. Heights are above the terrain."""

    def __init__(self, side: float, rng: np.random.Generator) -> None:
        self.rng, self.between = rng, rng.uniform
        self.xy = rng.uniform(0, side, (round(_PULSES_PER_SQUARE_METRE * side**2), 2))
        self.hits: list[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]] = []
        self.hit(np.arange(len(self.xy)), 0.0, GROUND)
        for column, row in np.ndindex(*[max(1, round(side / _LOT))] * 2):
            self.lot(_LOT * np.array([column, row]), has_house=(column + row) % 3 > 0)
        for y in np.arange(_LOT, side, 2 * _LOT):
            self.power_line(y)

    def hit(
        self, pulses: np.ndarray, heights: np.ndarray | float, codes: np.ndarray | int, stops: float = 1
    ) -> None:
        """Adds an echo to each of `pulses`, which ends there with the chance `stops`."""
        stopped = self.rng.random(len(pulses)) < stops
        self.hits.append((pulses, np.full(len(pulses), heights), np.full(len(pulses), codes), stopped))

    def lot(self, corner: np.ndarray, has_house: bool) -> None:
        if has_house:
            size = self.between((8, 6), (12, 8))
            self.box(
                corner + self.between(8, 10, 2), size, self.between(3, 7), self.between(0.3, 0.9), BUILDING
            )
            self.box(corner + self.between((4, 1.5), (12, 2.5)), np.array([4.3, 1.8]), 1.2, 0.3, OTHER)
        for _ in range(1 if has_house else 4):
            centre = corner + (self.between((17, 6), (18, 14)) if has_house else self.between(5, 15, 2))
            radius = self.between(1.5, 2.3) if has_house else self.between(2.5, 4)
            self.plant(centre, radius, self.between(2.5, 4) * radius, self.between(1, 1.4) * radius)
        for top in (0.45, 0.45, 1.3, 1.4):
            self.plant(corner + self.between((1, 16), (19, 18)), self.between(1, 2), top, top / 2)

    def box(self, centre: np.ndarray, size: np.ndarray, eaves: float, pitch: float, code: int) -> None:
        """A block whose top rises to a ridge along its length."""
        turn = self.between(-0.25, 0.25)
        offsets = np.abs((self.xy - centre) @ [[np.cos(turn), -np.sin(turn)], [np.sin(turn), np.cos(turn)]])
        pulses = np.flatnonzero((offsets < size / 2).all(axis=1))
        self.hit(pulses, eaves + pitch * (size[1] / 2 - offsets[pulses, 1]), code)

    def plant(self, centre: np.ndarray, radius: float, top: float, half_depth: float) -> None:
        """An ellipsoid of leaves, in which a pulse echoes up to twice."""
        squared = ((self.xy - centre) ** 2).sum(axis=1) / radius**2
        pulses = np.flatnonzero(squared < 1)
        half_chord = half_depth * np.sqrt(1 - squared[pulses])
        travelled = np.zeros(len(pulses))
        for free_path in (0.25, 1.0):
            travelled += self.rng.exponential(free_path * half_depth, len(pulses))
            inside = travelled < 2 * half_chord
            heights = (top - half_depth + half_chord - travelled)[inside]
            codes = LOW_VEGETATION + np.searchsorted(_VEGETATION_TOPS, heights)
            # A bush swallows the pulse, and a crown may let it through.
            self.hit(pulses[inside], heights, codes, stops=0.45 if top > _VEGETATION_TOPS[1] else 1)

    def power_line(self, y: float) -> None:
        for across in (-1, 0, 1):
            pulses = np.flatnonzero(np.abs(self.xy[:, 1] - y - across) < 0.1)
            along_span = self.xy[pulses, 0] / _LOT % 2 - 1
            self.hit(pulses, 9 + 1.5 * along_span**2, WIRE, stops=0)

    def returns(self) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """The coordinates and LAS fields of the echoes, each pulse's from the top down."""
        columns = [np.concatenate(column) for column in zip(*self.hits, strict=True)]
        order = np.lexsort((-columns[1], columns[0]))
        pulses, heights, codes, stopped = (column[order] for column in columns)
        firsts, stops_before = np.searchsorted(pulses, pulses), np.cumsum(stopped) - stopped
        numbers = np.arange(len(pulses)) - firsts + 1
        seen = (stops_before == stops_before[firsts]) & (numbers <= _MOST_RETURNS)
        pulses, heights, codes, numbers = (column[seen] for column in (pulses, heights, codes, numbers))

        x, y = self.xy[pulses].T
        z = 0.02 * x + 1.2 * np.sin(y / 30) + heights + self.rng.normal(0, _RANGE_NOISE, len(pulses))
        counts = np.bincount(pulses)[pulses]
        brightness = np.select(
            [codes == code for code in _BRIGHTNESS], list(_BRIGHTNESS.values()), _LEAF_BRIGHTNESS
        )
        return np.column_stack([x, y, z]), {
            "intensity": (brightness / counts * self.rng.lognormal(0, 0.2, len(pulses))).astype(np.uint16),
            "return_number": numbers,
            "number_of_returns": counts,
            "classification": codes,
        }
