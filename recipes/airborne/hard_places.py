"""Most of a scan is easy. The places where a model blunders are cut out, to be learned more often."""

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

import numpy as np
from scipy.spatial import KDTree

from recipes.airborne.surveys import UNKNOWN
from recipes.bundling import Scan, feature_table
from tfpointseg.inference.window_labeller import LocalLabeller
from tfpointseg.tiling.columns import lowest_in_columns
from tfpointseg.tiling.window import COLUMN

if TYPE_CHECKING:
    from tfpointseg.datasets import DataSpec
    from tfpointseg.models import SegmentationModel

_CROPS_A_PLACE = 2
_COPIES = 2
# Square metres. Fewer are noise at the edges of things.
_LEAST_BLUNDERS = 40
_CANDIDATES = 200
# To confuse classes within one of these is no blunder.
_ALIKE = (
    ("ground", "water", "low vegetation"),
    ("other", "low vegetation", "medium vegetation", "high vegetation"),
)


def with_hard_places(scans: Iterable[Scan], model: "SegmentationModel") -> Iterator[Scan]:
    labeller, spec = LocalLabeller(model), model.spec
    harmless = _harmless(spec)
    for scene, codes in scans:
        yield scene, codes
        labels = spec.class_indices(codes, "a training scan")
        called, _ = labeller(scene.xyz, feature_table(scene, spec))
        # By area, since one false ground point spoils more terrain under a canopy than in the open.
        blunders = np.unique(np.floor(scene.xyz[(labels >= 0) & ~harmless[labels, called], :2]), axis=0)
        if len(blunders) < _LEAST_BLUNDERS:
            continue
        voxels = scene.xyz[_firsts(scene.xyz / spec.voxel_size), :2]
        count = min(_CROPS_A_PLACE * model.window.points, len(voxels))
        centres = blunders[:: len(blunders) // _CANDIDATES + 1]
        radius = np.sqrt(np.prod(np.ptp(voxels, axis=0)) * count / len(voxels) / np.pi)
        near = KDTree(blunders).query_ball_point(centres, radius / 2, return_length=True)
        if near.max() >= _LEAST_BLUNDERS:
            centre = centres[near.argmax()]
            reach = np.sort(np.hypot(*(voxels - centre).T))[count - 1]
            yield from [_place((scene, codes), centre, reach, COLUMN * spec.voxel_size)] * _COPIES


def _harmless(spec: "DataSpec") -> np.ndarray:
    """`[labels, classes]`"""
    groups = np.array([np.isin(spec.class_names, names) for names in _ALIKE])
    return spec.membership @ (groups.T @ groups | np.eye(len(spec.classes), dtype=bool)) > 0


def _place(scan: Scan, centre: np.ndarray, radius: float, column: float) -> Scan:
    """A disc, and around it the lowest point of each column, unlabelled, as context."""
    scene, codes = scan
    inside = np.hypot(*(scene.xyz[:, :2] - centre).T) <= radius
    kept = inside.copy()
    kept[lowest_in_columns(scene.xyz, column)] = True
    return scene[kept], np.where(inside, codes, UNKNOWN)[kept]


def _firsts(places: np.ndarray) -> np.ndarray:
    """The first row in each unit cell."""
    cells = np.floor(places - np.floor(places.min(axis=0))).astype(int)
    return np.unique(np.ravel_multi_index(tuple(cells.T), cells.max(axis=0) + 1), return_index=True)[1]
