"""An oblique image of coloured points: a depth buffer, then shading from depth alone (eye-dome lighting)."""

import numpy as np
from scipy import ndimage
from scipy.spatial import KDTree

_ELEVATION = np.radians(36)
_ELEVATION_OVER_WALLS = np.radians(66)
_TURN_FROM_BROADSIDE = np.radians(28)
_LARGEST_IMAGE = np.array([3000, 1900])
_PROBES = 20_000
_DOT_PIXELS = (3, 17)
_DARKEST_SHADE = 0.42
_SUN = np.array([0.48, 0.36, 0.8])


def main_body(xyz: np.ndarray) -> np.ndarray:
    """bool `[n]`: all but the strays, which would shrink the scene to a speck."""
    low, high = np.quantile(xyz, (0.02, 0.98), axis=0)
    margin = 0.5 * (high - low).max()
    return ((xyz >= low - margin) & (xyz <= high + margin)).all(axis=1)


def camera_axes(xyz: np.ndarray, is_room: bool = False) -> np.ndarray:
    """Rows right, up and forward, for a view across the scene's length from its lower side."""
    centred = xyz - xyz.mean(axis=0)
    covariance = centred.T @ centred
    across = np.linalg.eigh(covariance[:2, :2])[1][:, 0]
    if across @ covariance[:2, 2] < 0:
        across = -across
    azimuth = np.arctan2(across[1], across[0]) + _TURN_FROM_BROADSIDE
    level = np.array([np.cos(azimuth), np.sin(azimuth), 0])
    elevation = _ELEVATION_OVER_WALLS if is_room else _ELEVATION
    forward = level * np.cos(elevation) - [0, 0, np.sin(elevation)]
    right = np.array([level[1], -level[0], 0])
    return np.array([right, np.cross(right, forward), forward])


def render(xyz: np.ndarray, colours: np.ndarray, is_room: bool = False) -> np.ndarray:
    """Turns points `[n, 3]` and their colours `[n, 3]`, from 0 to 1, into a uint8 RGB image on white."""
    seen = (xyz - xyz.mean(axis=0)) @ camera_axes(xyz, is_room).T
    seen -= seen.min(axis=0)
    seen /= max((seen[:, :2].max(axis=0) / _LARGEST_IMAGE).max(), 1e-9)  # now in pixels
    dot = _dot_size(seen)
    columns, rows = (seen[:, :2] + 2 * dot).astype(int).T
    shape = (rows.max() + 2 * dot + 1, columns.max() + 2 * dot + 1)

    # Each pixel takes the depth rank of the nearest dot over it.
    by_depth = seen[:, 2].argsort()
    ranks = np.full(shape, len(xyz), np.int32)
    np.minimum.at(ranks, (rows[by_depth], columns[by_depth]), np.arange(len(xyz), dtype=np.int32))
    ranks = ndimage.minimum_filter(ranks, size=dot)[::-1]

    depth = np.append(seen[by_depth, 2], np.inf).astype(np.float32)[ranks]
    image = np.vstack([colours[by_depth], [1, 1, 1]]).astype(np.float32)[ranks]
    return (image * (255 * _shade(depth, dot))[..., None]).astype(np.uint8)


def surface_light(xyz: np.ndarray) -> np.ndarray:
    """From 0 to 1, how squarely each point's surface faces a fixed sun; this suits any view."""
    neighbours = KDTree(xyz, balanced_tree=False).query(xyz, k=range(1, min(10, len(xyz)) + 1), workers=-1)[1]
    patches = xyz.astype(np.float32)[neighbours]
    patches -= patches.mean(axis=1, keepdims=True)
    normals = np.linalg.eigh(patches.transpose(0, 2, 1) @ patches)[1][:, :, 0]
    return np.abs(normals @ _SUN).clip(max=1)


def _dot_size(seen: np.ndarray) -> int:
    """Wide enough, in pixels, to close most surfaces."""
    probes = seen[:: max(1, len(seen) // _PROBES)]
    gaps = KDTree(seen, balanced_tree=False).query(probes, k=[min(5, len(seen))])[0]
    return int(np.clip(round(np.quantile(gaps, 0.88)), *_DOT_PIXELS))


def _shade(depth: np.ndarray, dot: int) -> np.ndarray:
    """Darkens each pixel by how far its neighbours stand in front of it; a plane stays evenly lit."""
    filled = np.isfinite(depth)
    depth = np.where(filled, depth, depth[filled].max() + 100 * dot)
    shadow = np.zeros_like(depth)
    for reach in (dot // 2 + 1, dot + 1, 3 * dot):
        for axis in (0, 1):
            for step in (-reach, reach):
                shadow += ((depth - np.roll(depth, step, axis)) / (8 * reach)).clip(0, 1)
    return np.where(filled, _DARKEST_SHADE + (1 - _DARKEST_SHADE) * np.exp(-shadow / 4), np.float32(1))
