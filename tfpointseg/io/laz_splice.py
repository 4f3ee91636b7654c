"""Replacing the classes of a LAZ file without decoding or encoding its other fields.

In point formats 6 to 10, a LAZ chunk holds its first point raw, its point count, the size of each layer,
and the layers. The coding of the class layer depends only on the classes, the return numbers and the scanner
channel. So a skeleton with just those fields compresses to the layer that the whole points would give.
"""

import io
from collections.abc import Iterator
from typing import BinaryIO

import laspy
import lazrs
import numpy as np

from tfpointseg.io.batches import LabelQueue
from tfpointseg.io.damage import damaged, opened
from tfpointseg.io.las_header import LASZIP, LAYERED, LasHeader, compressor_of, decoding
from tfpointseg.io.point_file import CHUNK_SIZE

_POINT_LAYERS, _CLASS_LAYER = 9, 2
_LAYERS_BY_FORMAT = {6: 9, 7: 10, 8: 11, 9: 10, 10: 12}
_SKELETON = laspy.PointFormat(6)
_RETURNS_BYTE, _CHANNEL_BYTE, _CLASS_BYTE = 14, 15, 16
_CHANNEL_BITS = 0b0011_0000
_FIRST_ITEM_VERSION, _SPECIAL_EVLRS = slice(38, 40), slice(16, 32)


def spliced_laszip(header: LasHeader) -> bytes | None:
    """The LASzip record of a spliced copy, or None if the file's chunks do not allow one."""
    if not header.laz_chunks or max(points for points, _ in header.laz_chunks) > CHUNK_SIZE:
        return None
    laszip = bytearray(header.payloads(LASZIP)[0])
    ours = bytes(lazrs.LazVlr.new_for_compression(_SKELETON.id, 0).record_data())
    if compressor_of(bytes(laszip)) != LAYERED or laszip[_FIRST_ITEM_VERSION] != ours[_FIRST_ITEM_VERSION]:
        return None
    # These would locate a spatial index, which is not copied.
    laszip[_SPECIAL_EVLRS] = b"\xff" * 16
    return bytes(laszip)


def splice_classes(header: LasHeader, output: BinaryIO, laszip: bytes, labels: LabelQueue) -> None:
    point_format, start = header.point_format, output.tell()
    layers = _LAYERS_BY_FORMAT[point_format.id] + point_format.num_extra_bytes
    table = []
    output.write(bytes(8))
    with opened(header.path, header.parsed.offset_to_point_data + 8) as stream:
        for batch in _batches(header.laz_chunks):
            data = stream.read(sum(length for _, length in batch))
            codes = labels.take(sum(points for points, _ in batch)).codes
            skeletons = _compress(_skeleton(header, laszip, data, batch, codes), batch)
            offset = 0
            for (points, length), skeleton in zip(batch, skeletons, strict=True):
                own = _split(data[offset : offset + length], point_format.size, layers)
                if sum(map(len, own)) + 4 * layers != length:
                    raise damaged(header.path, "the layers of a chunk do not add up to its size")
                new = _split(skeleton, _SKELETON.size, _POINT_LAYERS)
                own[0][_CLASS_BYTE] = new[0][_CLASS_BYTE]
                own[1 + _CLASS_LAYER] = new[1 + _CLASS_LAYER]
                sizes = np.array([len(layer) for layer in own[1:]], "<u4").tobytes()
                table.append((points, output.write(b"".join([own[0], sizes, *own[1:]]))))
                offset += length
    table_start = output.tell()
    lazrs.write_chunk_table(output, table, lazrs.LazVlr(laszip))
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
    header: LasHeader, laszip: bytes, data: bytes, batch: list[tuple[int, int]], codes: np.ndarray
) -> np.ndarray:
    records = np.empty((len(codes), header.point_format.size), np.uint8)
    with decoding(header.path):
        first_layer = laspy.DecompressionSelection.base().to_lazrs()
        lazrs.decompress_points_with_chunk_table(data, laszip, records.ravel(), batch, first_layer)
    skeleton = np.zeros((len(codes), _SKELETON.size), np.uint8)
    skeleton[:, _RETURNS_BYTE] = records[:, _RETURNS_BYTE]
    skeleton[:, _CHANNEL_BYTE] = records[:, _CHANNEL_BYTE] & _CHANNEL_BITS
    skeleton[:, _CLASS_BYTE] = codes
    return skeleton


def _compress(skeleton: np.ndarray, batch: list[tuple[int, int]]) -> list[bytes]:
    """One compressed chunk for each of the batch's."""
    laszip = lazrs.LazVlr.new_for_compression(_SKELETON.id, 0, True)
    stream = io.BytesIO()
    compressor = lazrs.ParLasZipCompressor(stream, laszip)
    ends = np.cumsum([points for points, _ in batch])
    compressor.compress_chunks([part.ravel() for part in np.split(skeleton, ends[:-1])])
    compressor.done()
    stream.seek(0)
    lengths = [length for _, length in lazrs.read_chunk_table(stream, laszip)]
    stream.seek(8)
    return [stream.read(length) for length in lengths[: len(batch)]]


def _split(chunk: bytes, point_size: int, layers: int) -> list[bytearray]:
    """A chunk's first point with its count, and then each layer."""
    sizes_start = point_size + 4
    sizes = np.frombuffer(chunk, "<u4", layers, sizes_start)
    ends = sizes_start + sizes.nbytes + np.cumsum(sizes, dtype=np.int64)
    return [
        bytearray(chunk[:sizes_start]),
        *(bytearray(chunk[end - size : end]) for size, end in zip(sizes, ends, strict=True)),
    ]
