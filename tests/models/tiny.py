"""Constructor arguments of a very small form of each model and each of its variants."""

from tests.scenes import TINY_WINDOW

_LEVELS = {
    "window": TINY_WINDOW,
    "stem": 8,
    "ratios": (0.25, 0.5),
    "radii": (2.5, 5),
    "neighbors": 12,
    "up_widths": ((16,), (12, 12)),
}
_POINTNET2 = {**_LEVELS, "down_widths": ((8, 12), (16,))}
_POINTSIFT = {**_POINTNET2, "module_radii": (2.5, 6), "down_depths": (1, 0), "up_depths": (0, 2)}
_ADCONVNET = {**_LEVELS, "widths": (12, 16), "hidden_offset_levels": 1}

TINY = {
    "sitenet": {
        "window": TINY_WINDOW,
        "widths": (8, 12),
        "depths": (1, 1),
        "neighbors": 8,
        "point_width": 8,
        "context_width": 6,
    },
    "gridnet": {"window": TINY_WINDOW, "widths": (8, 12), "depths": (1, 1), "neighbors": 8},
    "pointnet2": {**_POINTNET2, "head": (10,), "dropout": 0.2},
    "pointsift": {**_POINTSIFT, "residual": True},
    "adconvnet_sagc": _ADCONVNET,
}
VARIANTS = {
    "sitenet, surfaces": {**TINY["sitenet"], "surfaces": (4, 2)},
    "sitenet, roof consensus": {**TINY["sitenet"], "roof_consensus": True},
    "pointsift, ball": {**_POINTSIFT, "module": "ball"},
    "adconvnet_sagc, mean": {**_ADCONVNET, "aggregation": "mean"},
    "adconvnet_sagc, neither": {**_ADCONVNET, "aggregation": "set_abstraction", "sagc": False},
}
