from collections.abc import Sequence
from typing import Any, ClassVar

import keras
import tensorflow as tf

from tfpointseg.layers import Cloud, PointSIFT, SetAbstraction
from tfpointseg.layers.checks import require_same_length
from tfpointseg.models.pointnet2 import PointNet2
from tfpointseg.tiling import Window

MODULES = ("pointsift", "ball", "none")
_BALL_NEIGHBORS = 32


@keras.saving.register_keras_serializable("tfpointseg")
class PointSIFTNet(PointNet2):
    """`PointNet2` with a `PointSIFT` module before each step down and after each step up.

    See Jiang et al., "PointSIFT" (2018), section 3.2.

    Args:
        module_radii: Of the modules' searches on each level but the coarsest, in voxels; finest first.
        down_depths: Units in the module of each of those levels on the way down. Zero leaves it out.
        up_depths: The same on the way up, also finest first.
        residual: Whether a module's output is added to its input. In the paper it replaces the input, and
            the deep chain that results takes far more steps to train.
        module: For the paper's Table 2, `"ball"` makes each module a pointwise layer and a maximum over 32
            points drawn from a ball, and `"none"` leaves all out.
        args, kwargs: Those of `PointNet2`.

    Example:
        `model = tfpointseg.models.create("pointsift", records.spec, preset="paper")`
    """

    presets: ClassVar[dict[str, dict[str, Any]]] = {
        "small": {
            **PointNet2.presets["small"],
            "stem": 16,
            "module_radii": (4, 8, 16, 32),
            "down_depths": (2, 2, 0, 0),
            "up_depths": (0, 0, 0, 0),
            "residual": True,
        },
        "paper": {
            "window": Window(extent=128, margin=16, points=8192),
            "stem": 64,
            "ratios": (1 / 8, 1 / 4, 1 / 4),
            "radii": (2.5, 5, 10),
            "neighbors": 32,
            "down_widths": ((64, 128), (128, 256), (256, 512)),
            "up_widths": ((512, 512), (256, 256), (128, 128)),
            "dropout": 0.5,
            "module_radii": (2.5, 6.25, 12.5),
            "down_depths": (3, 3, 3),
            "up_depths": (3, 3, 3),
        },
    }

    def __init__(
        self,
        *args: Any,
        module_radii: Sequence[float],
        down_depths: Sequence[int],
        up_depths: Sequence[int],
        residual: bool = False,
        module: str = "pointsift",
        **kwargs: Any,
    ) -> None:
        super().__init__(*args, **kwargs)
        require_same_length(
            radii=self.radii, module_radii=module_radii, down_depths=down_depths, up_depths=up_depths
        )
        if module not in MODULES:
            raise ValueError(f"expected module to be one of {', '.join(MODULES)}, got {module!r}")
        self.module_radii = tuple(module_radii)
        self.down_depths = tuple(down_depths)
        self.up_depths = tuple(up_depths)
        self.residual = residual
        self.module = module
        widths = [self.stem, *(layer.units for layer in self.downs)]
        self.down_modules = [*map(self._module, widths, module_radii, down_depths), None]
        self.up_modules = [*map(self._module, [layer.units for layer in self.ups], module_radii, up_depths)]

    def _module(self, width: int, radius: float, depth: int) -> keras.Layer | None:
        if depth == 0 or self.module == "none":
            return None
        if self.module == "ball":
            return SetAbstraction((width,), radius, _BALL_NEIGHBORS, dtype=self.dtype_policy)
        return PointSIFT(radius, depth=depth, dtype=self.dtype_policy)

    def refine(self, module: keras.Layer | None, x: tf.Tensor, cloud: Cloud, training: bool) -> tf.Tensor:
        refined = super().refine(module, x, cloud, training)
        return x + refined if self.residual and module is not None else refined

    def get_config(self) -> dict[str, Any]:
        return {
            **super().get_config(),
            "module_radii": list(self.module_radii),
            "down_depths": list(self.down_depths),
            "up_depths": list(self.up_depths),
            "residual": self.residual,
            "module": self.module,
        }
