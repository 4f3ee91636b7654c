"""Copying a LAS or LAZ file with new classes. Its header and records are copied as bytes, never rebuilt."""

import struct
from typing import BinaryIO

import laspy
import lazrs
import numpy as np
from laspy.vlrs.known import ExtraBytesStruct

from tfpointseg.errors import FileError
from tfpointseg.io.batches import LabelQueue
from tfpointseg.io.binary_rows import COPY_BYTES, widened
from tfpointseg.io.damage import opened
from tfpointseg.io.field_file import Edit
from tfpointseg.io.las_header import (
    CLASSIFICATION,
    EXTRA_BYTES,
    LASZIP,
    LAYOUT,
    LAYOUT_OFFSET,
    UNDESCRIBED,
    VLR,
    LasHeader,
)
from tfpointseg.io.las_points import read_points
from tfpointseg.io.laz_splice import ITEMS, can_splice, new_laszip, splice_labels, spliced_laszip
from tfpointseg.io.point_file import CHUNK_SIZE

_WAVEFORM_OFFSET, _EVLR_OFFSET, _COUNT_OFFSET = 227, 235, 247
_BATCH = CHUNK_SIZE // 2
_FLOAT32 = 9
_WAVEPACKET13 = 9
# COPC's index points into the compressed bytes, which change.
_COPC = b"copc"


def write_las(header: LasHeader, output: BinaryIO, edit: Edit, labels: LabelQueue) -> None:
    point_format = header.point_format
    added = edit.added_bytes
    replaced = {EXTRA_BYTES: _descriptions(header, edit)} if added else {}
    laszip = None
    spliced = edit.label == CLASSIFICATION and (edit.height_is_new or not edit.height) and can_splice(header)
    if header.parsed.are_points_compressed:
        laszip = replaced[LASZIP] = spliced_laszip(header, added) if spliced else _laszip(header, added)
    _write_header(header, output, replaced, point_format.size + added)
    if spliced:
        splice_labels(header, output, edit, labels)
    else:
        _write_points(header, output, laszip, edit, labels)
    _write_evlrs(header, output, set(replaced))


def corrupts_wave_packets(header: LasHeader, field: str) -> bool:
    """Whether rewriting `field` would: lazrs 0.8 garbles them where the scanner channel changes.

    Splicing never encodes them.
    """
    if not header.parsed.are_points_compressed or header.point_format.id not in (9, 10):
        return False
    if field == CLASSIFICATION and can_splice(header):
        return False
    batches = read_points(header, CHUNK_SIZE, ["scanner_channel"])
    return len({channel for points in batches for channel in np.unique(points["scanner_channel"])}) > 1


def _laszip(header: LasHeader, added: int) -> bytes:
    """lazrs marks wave packets of formats 4 and 5 as version 2, but codes them as LASzip's version 1."""
    laszip = new_laszip(header.point_format, added)
    items = np.frombuffer(laszip, "<u2", offset=ITEMS + 2).reshape(-1, 3)
    items[items[:, 0] == _WAVEPACKET13, 2] = 1
    return bytes(laszip)


def _write_header(
    header: LasHeader, output: BinaryIO, replaced: dict[tuple[bytes, int], bytes], record_size: int
) -> None:
    pending, vlrs = dict(replaced), []
    for record in header.vlrs:
        if record.key in pending:
            reserved, user, number, _, text = VLR.unpack(header.read(record.start, record.payload))
            payload = pending.pop(record.key)
            vlrs.append(VLR.pack(reserved, user, number, len(payload), text) + payload)
        elif record.key not in replaced and record.key[0] != _COPC:
            vlrs.append(header.read(record.start, record.end))
    vlrs += [VLR.pack(b"", *key, len(payload), b"") + payload for key, payload in pending.items()]
    gap = header.read(header.vlrs[-1].end if header.vlrs else header.size, header.parsed.offset_to_point_data)

    head = bytearray(header.read(0, header.size))
    size, _, _, format_id, _ = LAYOUT.unpack_from(head, LAYOUT_OFFSET)
    points_start = size + sum(map(len, vlrs)) + len(gap)
    LAYOUT.pack_into(head, LAYOUT_OFFSET, size, points_start, len(vlrs), format_id, record_size)
    if header.parsed.version.minor >= 4:  # Other readers see no points where only the legacy count is set.
        struct.pack_into("<Q", head, _COUNT_OFFSET, header.parsed.point_count)
    output.writelines([head, *vlrs, gap])


def _descriptions(header: LasHeader, edit: Edit) -> bytes:
    """The descriptions of the extra bytes in one record, with the added fields last."""
    extra = {field.name: field.num_bits // 8 for field in header.point_format.extra_dimensions}
    described = b"".join(header.payloads(EXTRA_BYTES)) if extra else b""
    spare = extra.get(UNDESCRIBED, 0)
    # Readers mistake the length of a longer opaque field for flags.
    for first in range(0, spare, 7):
        described += bytes(ExtraBytesStruct(f"undescribed_{first}".encode(), (0, min(7, spare - first))))
    for name in edit.added:
        meaning = b"Height above the ground" if name == edit.height else b"Probability of the class"
        description = ExtraBytesStruct(name.encode(), (0, 0), meaning)
        description.data_type = _FLOAT32
        described += bytes(description)
    if len(described) > np.iinfo(np.uint16).max:
        raise FileError(header.path, "has no room for another extra field. Leave confidence and height out.")
    return described


def _write_points(
    header: LasHeader, output: BinaryIO, laszip: bytes | None, edit: Edit, labels: LabelQueue
) -> None:
    compressor = lazrs.ParLasZipCompressor(output, lazrs.LazVlr(laszip)) if laszip else None
    if compressor:
        compressor.reserve_offset_to_chunk_table()
    count, point_format, unread = header.parsed.point_count, header.point_format, read_points(header, _BATCH)
    for first in range(0, count, _BATCH):
        batch = labels.take(min(_BATCH, count - first))
        if batch.records is None:
            points = next(unread)
        else:
            points = laspy.PackedPointRecord(batch.records.copy().view(point_format.dtype()), point_format)
        values = edit.values(batch)
        points[edit.label] = values.pop(edit.label)
        records = widened(points.array, edit.added)
        for name, column in values.items():
            records[name] = column
        if compressor:
            compressor.compress_many(records.view(np.uint8))
        else:
            output.write(records.view(np.uint8).data)
    if compressor:
        compressor.done()


def _write_evlrs(header: LasHeader, output: BinaryIO, replaced: set[tuple[bytes, int]]) -> None:
    moved = {}
    output.seek(0, 2)
    with opened(header.path) as stream:
        for record in header.evlrs:
            if record.key[0] != _COPC and record.key not in replaced:
                moved[record.start] = output.tell()
                stream.seek(record.start)
                while block := stream.read(min(COPY_BYTES, record.end - stream.tell())):
                    output.write(block)
    if waveforms := moved.get(header.parsed.start_of_waveform_data_packet_record):
        output.seek(_WAVEFORM_OFFSET)
        output.write(struct.pack("<Q", waveforms))
    if header.parsed.number_of_evlrs:
        output.seek(_EVLR_OFFSET)
        output.write(struct.pack("<QI", min(moved.values(), default=0), len(moved)))
