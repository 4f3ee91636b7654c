"""Replacing the classes of a LAZ file without decoding or encoding its other fields.

In point formats 6 to 10, a LAZ chunk holds its first point raw, its point count, the size of each layer,
and the layers. The coding of the class layer depends only on the classes, the return numbers and the scanner
channel. So a skeleton with just those fields compresses to the layer that the whole points would give.
Each extra byte has a layer of its own that depends on less still, so new fields are added the same way.
"""

import io
from collections.abc import Iterator
from typing import BinaryIO

import laspy
import lazrs
import numpy as np

from tfpointseg.io.batches import LabelQueue
from tfpointseg.io.damage import damaged, opened
from tfpointseg.io.field_file import FLOAT_DTYPE, Edit
from tfpointseg.io.las_header import LASZIP, LAYERED, LasHeader, compressor_of, decoding
from tfpointseg.io.point_file import CHUNK_SIZE, Labels

_POINT_LAYERS, _CLASS_LAYER = 9, 2
_LAYERS_BY_FORMAT = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}
_SKELETON = laspy.PointFormat(6)
_RETURNS_BYTE, _CHANNEL_BYTE, _CLASS_BYTE = 14, 15, 16
_CHANNEL_BITS = 0b0011_0000
# In the LASzip record: a count, and then the type, size and version of each part of a point.
ITEMS = 32
_SPECIAL_EVLRS = 16


def new_laszip(point_format: laspy.PointFormat, added: int = 0) -> bytearray:
    """The LASzip record that lazrs gives points with `added` more extra bytes."""
    return bytearray(
        lazrs.LazVlr.new_for_compression(point_format.id, point_format.num_extra_bytes + added).record_data()
    )


def can_splice(header: LasHeader) -> bool:
    if not header.laz_chunks or max(points for points, _ in header.laz_chunks) > CHUNK_SIZE:
        return False
    laszip = header.payloads(LASZIP)[0]
    return compressor_of(laszip) == LAYERED and laszip[ITEMS:] == new_laszip(header.point_format)[ITEMS:]


def spliced_laszip(header: LasHeader, added: int) -> bytes:
    """The LASzip record of a spliced copy. It locates no spatial index, since none is copied."""
    own = header.payloads(LASZIP)[0][:_SPECIAL_EVLRS]
    return own.ljust(ITEMS, b"\xff") + new_laszip(header.point_format, added)[ITEMS:]


def splice_labels(header: LasHeader, output: BinaryIO, edit: Edit, labels: LabelQueue) -> None:
    """Writes the chunks and their table."""
    point_format, start, added = header.point_format, output.tell(), edit.added_bytes
    layer_count = _LAYERS_BY_FORMAT[point_format.id] + point_format.num_extra_bytes
    table = []
    output.write(bytes(8))
    with opened(header.path, header.parsed.offset_to_point_data + 8) as stream:
        for batch in _batches(header.laz_chunks):
            data = stream.read(sum(length for _, length in batch))
            skeleton = _skeleton(header, data, batch, labels.take(sum(points for points, _ in batch)), edit)
            offset = 0
            for (points, length), small in zip(batch, _compress(skeleton, batch), strict=True):
                first, layers = _split(data[offset : offset + length], point_format.size, layer_count)
                if len(first) + 4 + sum(4 + len(layer) for layer in layers) != length:
                    raise damaged(header.path, "the layers of a chunk do not add up to its size")
                new_first, new_layers = _split(small, _SKELETON.size + added, _POINT_LAYERS + added)
                first[_CLASS_BYTE], layers[_CLASS_LAYER] = new_first[_CLASS_BYTE], new_layers[_CLASS_LAYER]
                first += new_first[_SKELETON.size :]
                layers += new_layers[_POINT_LAYERS:]
                sizes = np.array([points, *map(len, layers)], "<u4").tobytes()
                table.append((points, output.write(b"".join([first, sizes, *layers]))))
                offset += length
    table_start = output.tell()
    lazrs.write_chunk_table(output, table, lazrs.LazVlr(spliced_laszip(header, added)))
    output.seek(start)
    output.write(table_start.to_bytes(8, "little"))


def _batches(chunks: list[tuple[int, int]]) -> Iterator[list[tuple[int, int]]]:
    batch, points = [], 0
    for chunk in chunks:
        batch.append(chunk)
        points += chunk[0]
        if points >= CHUNK_SIZE // 2:
            yield batch
            batch, points = [], 0
    if batch:
        yield batch


def _skeleton(
    header: LasHeader, data: bytes, batch: list[tuple[int, int]], labels: Labels, edit: Edit
) -> np.ndarray:
    records = np.empty((len(labels.codes), header.point_format.size), np.uint8)
    with decoding(header.path):
        laszip, first_layer = header.payloads(LASZIP)[0], laspy.DecompressionSelection.base().to_lazrs()
        lazrs.decompress_points_with_chunk_table(data, laszip, records.ravel(), batch, first_layer)
    skeleton = np.zeros((len(records), _SKELETON.size + edit.added_bytes), np.uint8)
    skeleton[:, _RETURNS_BYTE] = records[:, _RETURNS_BYTE]
    skeleton[:, _CHANNEL_BYTE] = records[:, _CHANNEL_BYTE] & _CHANNEL_BITS
    skeleton[:, _CLASS_BYTE] = labels.codes
    values = edit.values(labels)
    for column, name in enumerate(edit.added):
        skeleton[:, _SKELETON.size :].view(FLOAT_DTYPE)[:, column] = values[name]
    return skeleton


def _compress(skeleton: np.ndarray, batch: list[tuple[int, int]]) -> list[bytes]:
    """One compressed chunk for each of the batch's."""
    laszip = lazrs.LazVlr.new_for_compression(_SKELETON.id, skeleton.shape[1] - _SKELETON.size, True)
    stream = io.BytesIO()
    compressor = lazrs.ParLasZipCompressor(stream, laszip)
    ends = np.cumsum([points for points, _ in batch])
    compressor.compress_chunks([part.ravel() for part in np.split(skeleton, ends[:-1])])
    compressor.done()
    stream.seek(0)
    lengths = [length for _, length in lazrs.read_chunk_table(stream, laszip)]
    stream.seek(8)
    return [stream.read(length) for length in lengths[: len(batch)]]


def _split(chunk: bytes, point_size: int, layers: int) -> tuple[bytearray, list[bytes]]:
    """A chunk's first point, and its layers."""
    sizes = np.frombuffer(chunk, "<u4", layers, point_size + 4)
    ends = point_size + 4 + sizes.nbytes + np.cumsum(sizes, dtype=np.int64)
    return bytearray(chunk[:point_size]), [
        chunk[end - size : end] for size, end in zip(sizes, ends, strict=True)
    ]
