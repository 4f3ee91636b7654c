"""The real tiles, with each owner's codes put into ours. Where a code leaves the class open, so do we."""

from pathlib import Path

import laspy
import numpy as np

from tfpointseg.simulation import Scene
from tfpointseg.terrain import Ground, Terrain

# The sets of dataset.yaml.
NEAR_GROUND, PLANT, THING, THING_OR_PLANT, STANDING = range(100, 105)
UNKNOWN, SYNTHETIC = 0, 66
_IGN = {1: THING, 64: THING_OR_PLANT, 65: 7, 67: UNKNOWN}
_FINLAND = {10: 17} | dict.fromkeys((1, 3, 4, 5), STANDING)
# By the start of a file's name. Codes that are not listed mean what ASPRS says.
CODES = {
    "test_data_7705": _IGN,
    "test_data_77060_627760": _IGN,
    "test_semis_": _IGN,
    "las_with_several": _IGN,
    "crop_": _IGN,
    "pont": _IGN,
    "fr-alsace": _IGN,
    "fr-bridge-strips": _IGN,
    "fr-lowland-forest": _IGN,
    "fr-mountain-forest": _IGN,
    "fr-st-barthelemy": {1: THING_OR_PLANT, 5: PLANT},
    "fi-espoo": _FINLAND,
    "nl-": {1: THING_OR_PLANT, 26: 17},
    "nz-steep-bush": dict.fromkeys((3, 4, 5), PLANT),
}
# These sites train nothing, so that the confidence can be fitted to them.
HELD_OUT = {"tile_splitted_": _IGN, "fr-provence-forest": _IGN, "fi-sotkamo": _FINLAND}
# Metres above the terrain. Owners thin their ground, so what lies this close may be ground too.
_THINNED = 0.3


def read_tiles(folder: Path, owners: dict[str, dict[int, int]]) -> dict[str, tuple[Scene, np.ndarray]]:
    """Each tile's points and our codes for them, by its name."""
    files = {path: codes for start, codes in owners.items() for path in sorted(folder.rglob(f"{start}*.laz"))}
    if lacking := [start for start in owners if not any(path.name.startswith(start) for path in files)]:
        raise SystemExit(f"{folder} lacks these tiles: {', '.join(lacking)}")
    return {path.stem: _read(path, codes) for path, codes in files.items()}


def _read(path: Path, meanings: dict[int, int]) -> tuple[Scene, np.ndarray]:
    tile = laspy.read(path)
    tile.points = tile.points[np.array(tile.classification) != SYNTHETIC]
    xyz, theirs = tile.xyz - np.median(tile.xyz, axis=0), np.array(tile.classification)
    codes = np.array([meanings.get(code, code) for code in range(256)], np.uint8)[theirs]
    heights = xyz[:, 2] - Terrain(Ground.of(xyz[np.isin(theirs, (2, 9))])).heights(xyz)

    codes[(codes == 7) & ~(heights < -0.5)] = UNKNOWN
    codes[np.isin(codes, (3, PLANT, THING, THING_OR_PLANT, STANDING)) & (heights < _THINNED)] = NEAR_GROUND
    features = {name: np.array(tile[name]) for name in ("intensity", "return_number", "number_of_returns")}
    return Scene(xyz, np.zeros_like(codes), heights, xyz, features), codes
