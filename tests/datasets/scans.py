"""Small scans, written with the formats' own libraries."""

import laspy
import numpy as np
import pyproj
from plyfile import PlyData, PlyElement


def ground(points, size=50.0, origin=(0, 0, 0), seed=0):
    """Points strewn over a level square."""
    return np.random.default_rng(seed).random((points, 3)) * (size, size, 0.01) + origin


def landscape(kind):
    """200 m of ground at 2 points/m², and something tall on it."""
    rng = np.random.default_rng(0)
    xyz = ground(80_000, 200, origin=(-100, 5_412_000, -10))
    x, z = xyz[:, 0], xyz[:, 2]
    middle = (abs(xyz[:, :2] - (0, 5_412_100)) < 30).all(axis=1)
    crowns = (rng.random(len(z)) < 0.8) * rng.beta(3, 1.5, len(z))
    z += {
        "wood": 22 * crowns * middle,
        "steep rainforest": 50 * crowns + x,
        "cliff": np.clip(8 * x, 0, 500),
        "tower": 150 * middle * np.where(abs(x) > 29, rng.random(len(z)), 1),
        "cloud": (rng.random(len(z)) < 0.4) * rng.normal(150, 5, len(z)),
        "birds and low noise": (rng.random(len(z)) < 0.04) * rng.uniform(-100, 300, len(z)),
    }[kind]
    return xyz


def write_las(path, xyz, codes=2, epsg=2154, **fields):
    header = laspy.LasHeader(point_format=7, version="1.4")
    header.scales, header.offsets = [0.001] * 3, np.floor(xyz.min(axis=0))
    if epsg:
        header.add_crs(pyproj.CRS(epsg))
    las = laspy.LasData(header)
    las.x, las.y, las.z = xyz.T
    for name, values in {"classification": codes, **fields}.items():
        las[name] = np.broadcast_to(values, len(xyz)).copy()
    path.parent.mkdir(parents=True, exist_ok=True)
    las.write(path)
    return path


def write_ply(path, xyz, faces=False, **fields):
    columns = {"x": xyz[:, 0], "y": xyz[:, 1], "z": xyz[:, 2], **fields}
    elements = [PlyElement.describe(np.rec.fromarrays(list(columns.values()), names=list(columns)), "vertex")]
    if faces:
        elements.append(PlyElement.describe(np.array([([0, 1, 2],)], [("vertex_indices", "i4", 3)]), "face"))
    path.parent.mkdir(parents=True, exist_ok=True)
    PlyData(elements).write(path)
    return path


def write_text(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def read_all(file, features=(), size=1_000_000):
    """A file's coordinates, features and codes."""
    chunks = list(file.chunks(features, size))
    assert all(len(chunk) == size for chunk in chunks[:-1])
    codes = None if chunks[0].codes is None else np.concatenate([chunk.codes for chunk in chunks])
    return np.concatenate([it.xyz for it in chunks]), np.concatenate([it.features for it in chunks]), codes
