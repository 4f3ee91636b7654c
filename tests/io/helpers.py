"""Small clouds written by other libraries, and shorthands for reading and labelling them."""

import laspy
import numpy as np

from tfpointseg.io import Chunk, Labels, ReadOptions, open_file


def read(path, features=(), size=1000, **options):
    """The whole file as one chunk."""
    file = open_file(path, ReadOptions(**options))
    chunks = list(file.chunks(features, size))
    assert [len(chunk) for chunk in chunks[:-1]] == [size] * (len(chunks) - 1)
    assert sum(map(len, chunks)) == file.info.points
    if not chunks:
        return Chunk(np.empty((0, 3)), np.empty((0, len(features)), np.float32))
    parts = {name: [getattr(chunk, name) for chunk in chunks] for name in vars(chunks[0])}
    return Chunk(**{name: np.concatenate(each) for name, each in parts.items() if each[0] is not None})


def label(path, codes, confidence=None, size=1000, **options):
    """Writes a labelled copy below the file's folder, and returns its path."""
    file = open_file(path, ReadOptions(**options))
    output = path.parent / "out" / file.output_name(path.relative_to(path.parent))
    codes = np.asarray(codes, np.int64)
    sure = None if confidence is None else np.asarray(confidence, np.float32)
    batches = (
        Labels(codes[first : first + size], None if sure is None else sure[first : first + size])
        for first in range(0, len(codes), size)
    )
    file.write_labelled(output, batches, size, confidence=sure is not None)
    return output


def random_las(count=300, point_format=6, version="1.4", extra=()):
    """A cloud in which every bit of every field but the coordinates' high bytes is random."""
    rng = np.random.default_rng(0)
    header = laspy.LasHeader(point_format=point_format, version=version)
    header.scales, header.offsets = [0.01, 0.01, 0.001], [651_000, 5_412_000, 100]
    header.add_extra_dims(list(extra))
    dtype = header.point_format.dtype()
    records = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
    for name in dtype.names:
        if name in "XYZ" or dtype[name].kind == "f":
            records[name] = rng.integers(0, 10_000, count)
        if name in ("wavepacket_offset", "wavepacket_size"):
            records[name] = 0
    return laspy.LasData(header, laspy.PackedPointRecord(records, header.point_format))


def saved(las, path):
    las.write(path)
    return path


def patched(path, offset, data):
    content = bytearray(path.read_bytes())
    content[offset : offset + len(data)] = data
    path.write_bytes(content)
    return path


def vertices(count=50, **fields):
    """Records with float64 survey coordinates, and small whole numbers in `fields` (name=dtype)."""
    rng = np.random.default_rng(1)
    records = np.zeros(count, [("x", "f8"), ("y", "f8"), ("z", "f8"), *fields.items()])
    for name, origin in zip("xyz", (651_000, 5_412_000, 100), strict=True):
        records[name] = origin + rng.integers(0, 5000, count) / 8
    for name in fields:
        records[name] = rng.integers(0, 100, count)
    return records


def xyz_of(records):
    return np.column_stack([records[axis] for axis in "xyz"])
