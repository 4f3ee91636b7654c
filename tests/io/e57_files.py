"""E57 files of any content, written by libE57Format itself."""

import numpy as np
from pye57 import libe57

from tests.io.helpers import xyz_of


def station(xyz, **elements):
    return {f"cartesian{axis}": values for axis, values in zip("XYZ", xyz.T, strict=True)} | elements


def write_records(path, records):
    return write_e57(path, station(xyz_of(records)))


def write_e57(path, *stations, crs=None):
    """In a station, arrays are the points' elements, and numbers go by their path, as `pose/rotation/w`."""
    file = libe57.ImageFile(str(path), "w")
    file.extensionsAdd("", libe57.E57_V1_0_URI)
    for prefix in ("las", "nor"):
        file.extensionsAdd(prefix, f"urn:{prefix}")
    root = file.root()
    root.set("formatName", libe57.StringNode(file, "ASTM E57 3D Imaging Data File"))
    if crs is not None:
        root.set("coordinateMetadata", libe57.StringNode(file, crs))
    root.set("data3D", data := libe57.VectorNode(file, True))
    for each in stations:
        data.append(node := libe57.StructureNode(file))
        arrays = {name: values for name, values in each.items() if isinstance(values, np.ndarray)}
        for name in each.keys() - arrays:
            *parents, leaf = name.split("/")
            parent = node
            for part in parents:
                if not parent.isDefined(part):
                    parent.set(part, libe57.StructureNode(file))
                parent = parent[part]
            parent.set(leaf, libe57.FloatNode(file, float(each[name])))
        _write_points(file, node, arrays)
    file.close()
    return path


def _write_points(file, node, arrays):
    prototype = libe57.StructureNode(file)
    for name, values in arrays.items():
        if values.dtype.kind == "f":
            prototype.set(name, libe57.FloatNode(file))
        else:
            limits = np.iinfo(values.dtype)
            prototype.set(name, libe57.IntegerNode(file, 0, int(limits.min), int(limits.max)))
    node.set("points", points := libe57.CompressedVectorNode(file, prototype, libe57.VectorNode(file, True)))
    count = len(next(iter(arrays.values())))
    doubles = {name: np.append(values.astype(float), 0) for name, values in arrays.items()}
    buffers = libe57.VectorSourceDestBuffer()
    for name, values in doubles.items():
        buffers.append(libe57.SourceDestBuffer(file, name, values, count + 1, True, True))
    writer = points.writer(buffers)
    writer.write(count)
    writer.close()
