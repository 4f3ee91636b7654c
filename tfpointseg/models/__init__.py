"""The networks, and the table that names them."""

from typing import Any

from tfpointseg.datasets import DataSpec
from tfpointseg.errors import UserError
from tfpointseg.models.adconvnet_sagc import ADConvnetSAGC
from tfpointseg.models.gridnet import GridNet
from tfpointseg.models.network_model import from_network
from tfpointseg.models.pointnet2 import PointNet2
from tfpointseg.models.pointsift import PointSIFTNet
from tfpointseg.models.segmentation_model import SegmentationModel
from tfpointseg.models.sitenet import SiteNet

MODELS: dict[str, type[SegmentationModel]] = {
    "sitenet": SiteNet,
    "gridnet": GridNet,
    "pointsift": PointSIFTNet,
    "adconvnet_sagc": ADConvnetSAGC,
    "pointnet2": PointNet2,
}


def name_of(kind: type[SegmentationModel]) -> str:
    return next((name for name, known in MODELS.items() if known is kind), kind.__name__)


def model_class(name: str | type[SegmentationModel]) -> type[SegmentationModel]:
    if isinstance(name, type) and issubclass(name, SegmentationModel):
        return name
    if not isinstance(name, str) or name not in MODELS:
        raise UserError(f"There is no model {name!r}. Choose one of: {', '.join(MODELS)}.")
    return MODELS[name]


def create(
    name: str | type[SegmentationModel], spec: DataSpec, preset: str = "small", **options: Any
) -> SegmentationModel:
    """A new, built model.

    Args:
        name: A key of `MODELS`, or a subclass of `SegmentationModel`.
        spec: The classes, features and voxel size; usually `Records(...).spec`.
        preset: A named size. `"small"` learns in minutes on a CPU.
        options: Constructor arguments that replace the preset's.
    """
    kind = model_class(name)
    name, presets = name_of(kind), kind.presets
    if preset not in presets:
        raise UserError(f"{name} has no preset {preset!r}. Choose one of: {', '.join(presets)}.")
    try:
        model = kind(spec, **{**presets[preset], **options})
    except (TypeError, ValueError) as error:
        raise UserError(f"The options {options} do not suit {name}: {error}") from error
    model.build()
    return model


__all__ = [
    "MODELS",
    "ADConvnetSAGC",
    "GridNet",
    "PointNet2",
    "PointSIFTNet",
    "SegmentationModel",
    "SiteNet",
    "create",
    "from_network",
    "model_class",
    "name_of",
]
