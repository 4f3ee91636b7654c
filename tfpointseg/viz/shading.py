"""Light and shade on a terrain."""

import numpy as np

_SUN = (-0.5, 0.5, 0.5**0.5)  # From the north-west, 45 degrees up, as maps have it.
_EXAGGERATION = 1.5
_AMBIENT = 0.2


def hillshade(heights: np.ndarray, cell: float) -> np.ndarray:
    """From 0 to 1, for heights indexed by x and then y; NaN where they are."""
    east, north = np.gradient(heights * _EXAGGERATION, cell)
    upright = 1 / np.sqrt(1 + east**2 + north**2)
    sunlit = ((_SUN[2] - _SUN[0] * east - _SUN[1] * north) * upright).clip(0, 1)
    # Light from the sky keeps the shape of slopes that face away.
    return (1 - _AMBIENT) * sunlit + _AMBIENT * upright
