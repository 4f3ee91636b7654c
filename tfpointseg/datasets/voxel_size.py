"""The voxel size that suits a dataset's point spacing."""

from collections.abc import Sequence
from statistics import median

from tfpointseg.datasets.layouts import LAYOUTS
from tfpointseg.datasets.schema import Schema
from tfpointseg.errors import UserError

_SPACINGS_PER_VOXEL = 1.15
_SCANNER_NOISE = 0.03
_MOST_SPACINGS_PER_VOXEL = 1.5  # The scanners that are so dense have less noise.
_SMALLEST_VOXEL_SIZE = 0.04
# Any finer, a tile holds a hundred points or fewer. Any coarser, a voxel swallows thousands.
_FINEST_SHARE_OF_SPACING = 0.1
_COARSEST_MULTIPLE_OF_DEFAULT = 50


def choose_voxel_size(spacings: Sequence[float], schema: Schema | None = None) -> float:
    """A voxel size in metres, to two digits, from the spacing of each training file that has one.

    A voxel a little wider than the spacing and the noise keeps nearly all detail and evens out the density.
    On very dense scans a floor keeps whole objects within a model's view.
    """
    if not len(spacings):
        raise UserError(
            "No training file has the 1,000 distinct points needed to measure the point spacing. "
            "Set `voxel_size` in the dataset file, in metres."
        )
    layout = LAYOUTS.get(schema.layout or "") if schema else None
    smallest = layout.smallest_voxel_size if layout else _SMALLEST_VOXEL_SIZE
    spacing = median(spacings)
    size = min(_SPACINGS_PER_VOXEL * spacing + _SCANNER_NOISE, _MOST_SPACINGS_PER_VOXEL * spacing)
    return max(smallest, float(f"{size:.2g}"))


def check_voxel_size(voxel_size: float, limits: Sequence[Sequence[float]]) -> None:
    """Refuses a size that suits no file, given the least and the most that each one's spacing can be."""
    if not limits:
        return
    finest, coarsest = min(low for low, _ in limits), max(high for _, high in limits)
    too_small = voxel_size < _FINEST_SHARE_OF_SPACING * finest
    if too_small or voxel_size > _COARSEST_MULTIPLE_OF_DEFAULT * choose_voxel_size([coarsest]):
        raise UserError(
            f"`voxel_size` {voxel_size:g} is far too {'small' if too_small else 'large'} for points about "
            f"{median(high for _, high in limits):.2g} m apart. It is in metres. Correct it or `units`, or "
            "delete it from the dataset file to have it chosen."
        )
