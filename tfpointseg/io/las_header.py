"""A LAS file's header and records: checked against the file, and kept as bytes for an exact copy."""

import io
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import laspy
import lazrs
import numpy as np
from laspy.vlrs.known import ExtraBytesVlr

from tfpointseg.errors import UserError
from tfpointseg.io.damage import check_point_count, damaged, opened
from tfpointseg.io.fields import unused_name

# The header's size, the offset to the points, the number of VLRs, the point format and the record length.
LAYOUT, LAYOUT_OFFSET = struct.Struct("<HIIBH"), 94
VLR, EVLR = struct.Struct("<2s16sHH32s"), struct.Struct("<2s16sHQ32s")
LASZIP, EXTRA_BYTES = (b"laszip encoded", 22204), (b"LASF_Spec", 4)
CLASSIFICATION = "classification"
UNDESCRIBED = "undescribed bytes"
_SHORTEST_HEADER = 227
_LEGACY_COUNT = slice(107, 111)
_UNCHUNKED, LAYERED = 1, 3


@dataclass(frozen=True)
class Record:
    """A VLR or EVLR: its user and record ids, and where it, its payload and the next one start."""

    key: tuple[bytes, int]
    start: int
    payload: int
    end: int


@dataclass(frozen=True)
class LasHeader:
    """What precedes and follows the points.

    Attributes:
        parsed: laspy's view of the header.
        laz_chunks: The points and bytes of each LAZ chunk.
        no_data: The stored value that means "missing", for the extra fields that have one.
    """

    path: Path
    parsed: laspy.LasHeader
    size: int
    vlrs: list[Record]
    evlrs: list[Record]
    point_format: laspy.PointFormat
    laz_chunks: list[tuple[int, int]] = field(default_factory=list)
    no_data: dict[str, np.generic] = field(default_factory=dict)

    def read(self, start: int, end: int) -> bytes:
        with opened(self.path, start) as stream:
            return stream.read(end - start)

    def payloads(self, key: tuple[bytes, int]) -> list[bytes]:
        return [self.read(each.payload, each.end) for each in (*self.vlrs, *self.evlrs) if each.key == key]


@contextmanager
def decoding(path: Path) -> Iterator[None]:
    """Reports what laspy and lazrs raise on bad bytes as damage."""
    try:
        yield
    except UserError:
        raise
    except BaseException as error:
        expected = (
            laspy.LaspyException,
            lazrs.LazrsError,
            ValueError,
            LookupError,
            struct.error,
            OverflowError,
        )
        # A Rust panic arrives as a class that cannot be imported.
        if isinstance(error, expected) or type(error).__name__ == "PanicException":
            raise damaged(path, f"it cannot be decoded ({type(error).__name__}: {error})") from error
        raise


def read_header(path: Path) -> LasHeader:
    with opened(path) as stream, decoding(path):
        file_size = stream.seek(0, io.SEEK_END)
        stream.seek(0)
        head = stream.read(_SHORTEST_HEADER)
        if not b"LASF".startswith(head[:4]):
            raise damaged(path, "it does not start as a LAS or LAZ file does")
        if len(head) < _SHORTEST_HEADER:
            raise damaged(path, "it is cut short within its header")
        size, points_start, vlr_count, format_id, record_size = LAYOUT.unpack_from(head, LAYOUT_OFFSET)
        if not _SHORTEST_HEADER <= size <= points_start <= file_size:
            raise damaged(path, "it is cut short before its first point")
        vlrs = _records(path, stream, VLR, size, vlr_count, points_start)

        # laspy gets the header without its VLRs, which it would interpret more strictly than is needed here.
        stream.seek(0)
        bare = bytearray(stream.read(size))
        LAYOUT.pack_into(bare, LAYOUT_OFFSET, size, size, 0, format_id, record_size)
        parsed = laspy.LasHeader.read_from(io.BytesIO(bare))
        parsed.offset_to_point_data = points_start
        # Some writers of LAS 1.4 set only the older of its two counts.
        parsed.point_count = parsed.point_count or int.from_bytes(head[_LEGACY_COUNT], "little")
        if not (np.isfinite([parsed.scales, parsed.offsets]).all() and parsed.scales.all()):
            raise damaged(path, "its header has a scale of zero, or a scale or offset that is not a number")

        if parsed.number_of_evlrs:
            evlrs = _records(
                path, stream, EVLR, parsed.start_of_first_evlr, parsed.number_of_evlrs, file_size
            )
        elif (
            parsed.global_encoding.waveform_data_packets_internal
            and parsed.start_of_waveform_data_packet_record
        ):
            evlrs = _records(path, stream, EVLR, parsed.start_of_waveform_data_packet_record, 1, file_size)
        else:
            evlrs = []
        header = LasHeader(path, parsed, size, vlrs, evlrs, laspy.PointFormat(parsed.point_format.id))
        _add_extra_fields(header, record_size)

        points_end = evlrs[0].start if evlrs else file_size
        if parsed.are_points_compressed:
            header.laz_chunks.extend(_laz_chunks(header, stream, points_end))
        else:
            held, spare = divmod(max(0, points_end - points_start), record_size)
            # Some writers pad the end, but whole records that the header leaves out are lost points.
            padded = spare and 0 < parsed.point_count < held
            check_point_count(path, parsed.point_count, parsed.point_count if padded else held)
        return header


def compressor_of(laszip: bytes) -> int:
    return int.from_bytes(laszip[:2], "little")


def _records(
    path: Path, stream: BinaryIO, form: struct.Struct, start: int, count: int, end: int
) -> list[Record]:
    records = []
    for index in range(count):
        fits = start + form.size * (count - index) <= end
        if fits:
            stream.seek(start)
            _, user, number, length, _ = form.unpack(stream.read(form.size))
            records.append(
                Record((user.split(b"\0")[0], number), start, start + form.size, start + form.size + length)
            )
            start = records[-1].end
        if not fits or start > end:
            raise damaged(
                path, "its header claims more variable-length records than it holds, so it is cut short"
            )
    return records


def _add_extra_fields(header: LasHeader, record_size: int) -> None:
    """Some writers spread the descriptions of the extra bytes over several VLRs, or leave some out."""
    point_format = header.point_format
    descriptions = ExtraBytesVlr()
    if point_format.size < record_size:
        descriptions.parse_record_data(b"".join(header.payloads(EXTRA_BYTES)))
    for description in descriptions.extra_bytes_structs:
        description.description = b""
        description.name = description.name.decode(errors="ignore").encode()
    for description, extra in zip(
        descriptions.extra_bytes_structs, descriptions.type_of_extra_dims(), strict=True
    ):
        extra.name = unused_name(extra.name or "extra", point_format.dimension_names)
        if description.data_type == 0:  # Opaque bytes, whose length is where the flags would be.
            extra.scales = extra.offsets = None
        elif description.no_data is not None:
            header.no_data[extra.name] = description.no_data[0]
        point_format.add_extra_dimension(extra)
    if point_format.size > record_size:
        raise damaged(header.path, "it describes more extra bytes than its points have")
    if spare := record_size - point_format.size:
        point_format.add_extra_dimension(
            laspy.ExtraBytesParams(UNDESCRIBED, f"{spare}u1" if spare > 1 else "u1")
        )


def _laz_chunks(header: LasHeader, stream: BinaryIO, points_end: int) -> list[tuple[int, int]]:
    """Checks the chunk table before lazrs sizes its buffers by it."""
    path, claimed, start = header.path, header.parsed.point_count, header.parsed.offset_to_point_data
    if not (payloads := header.payloads(LASZIP)):
        raise damaged(path, "it is compressed but has no LASzip record")
    laszip = lazrs.LazVlr(payloads[0])
    record_size = header.point_format.size
    if laszip.item_size() != record_size:
        raise damaged(path, "its header and its LASzip record disagree on the size of a point")
    if compressor_of(payloads[0]) == _UNCHUNKED or (claimed == 0 and points_end - start < 8 + record_size):
        return []

    def integer(offset: int, length: int) -> int:
        stream.seek(offset)
        return int.from_bytes(stream.read(length), "little", signed=True)

    table = integer(start, 8)
    if table == -1:  # A writer that could not seek put the offset at the very end.
        table = integer(path.stat().st_size - 8, 8)
    if not start + 8 <= table <= points_end - 8 or not 0 <= integer(table + 4, 4) <= table - start:
        raise damaged(path, "it is cut short: the table that ends a LAZ file is missing")
    stream.seek(start)
    chunks = lazrs.read_chunk_table(stream, laszip)
    if sum(length for _, length in chunks) > table - start - 8:
        raise damaged(path, "its chunk table claims more than it holds")
    chunks = [chunk for chunk in chunks if chunk[1] > record_size]
    if chunks and not laszip.uses_variable_size_chunks():
        # The table gives the last chunk, too, the full number of points.
        length = chunks.pop()[1]
        last_start = start + 8 + sum(length for _, length in chunks)
        if compressor_of(payloads[0]) == LAYERED:
            last = integer(last_start + record_size, 4)
        else:
            last = min(max(claimed - len(chunks) * laszip.chunk_size(), 1), laszip.chunk_size())
            # These chunks do not count their points. A header that contradicts itself earns a check.
            if claimed != header.parsed.number_of_points_by_return.sum():
                data = header.read(last_start, last_start + length)
                if not _decodes(data, payloads[0], last) or _decodes(data[:-8], payloads[0], last):
                    raise damaged(path, f"its header claims {claimed:,} points, which is not what it holds")
        chunks.append((last, length))
    check_point_count(path, claimed, sum(points for points, _ in chunks))
    return chunks


def _decodes(chunk: bytes, laszip: bytes, points: int) -> bool:
    records = np.empty(points * lazrs.LazVlr(laszip).item_size(), np.uint8)
    try:
        lazrs.decompress_points_with_chunk_table(chunk, laszip, records, [(points, len(chunk))])
    except lazrs.LazrsError:
        return False
    return True
