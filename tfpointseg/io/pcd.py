"""The Point Cloud Library's PCD. pypcd4 parses the header; ASCII and binary points stream."""

import struct
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np
from pypcd4 import Encoding, MetaData

from tfpointseg.errors import FileError
from tfpointseg.io.batches import Columns, LabelQueue, rebatch_columns
from tfpointseg.io.binary_rows import BinaryRows, scalar_dtypes
from tfpointseg.io.damage import check_point_count, damaged, opened
from tfpointseg.io.field_file import Edit
from tfpointseg.io.fields import COLOURS, plain
from tfpointseg.io.row_file import MAX_HEADER_BYTES, RowFile, Rows, line_end

# Compressed PCD is one block, which cannot be streamed.
MAX_UNPACKED_BYTES = 256 << 20
_MAX_VALUES_A_POINT = 10_000
_SIZES = struct.Struct("<II")
_SHIFTS = dict(zip(COLOURS, (16, 8, 0), strict=True))
# PCL pads binary files to a whole page.
_PAGE_BYTES = 1 << 16


class PcdFile(RowFile):
    @cached_property
    def _header(self) -> list[bytes]:
        lines: list[bytes] = []
        with opened(self.path) as stream:
            while stream.tell() < MAX_HEADER_BYTES and (line := stream.readline(MAX_HEADER_BYTES)):
                lines.append(line)
                if line.startswith(b"DATA"):
                    return lines
        raise damaged(self.path, "it has no whole PCD header")

    @cached_property
    def _metadata(self) -> MetaData:
        try:
            metadata = MetaData.parse_header([line.decode(errors="replace").strip() for line in self._header])
            if len(metadata.fields) != len(metadata.size) or sum(metadata.count) > _MAX_VALUES_A_POINT:
                raise ValueError("FIELDS, SIZE and COUNT disagree")
            metadata.build_dtype()
        except (ValueError, LookupError) as error:
            cause = " ".join(str(error).split())[:150]
            raise damaged(self.path, f"its header is not that of PCD 0.7 ({cause})") from error
        return metadata

    @cached_property
    def _rows(self) -> Rows:
        """Checks the header against the file. A compressed file's rows only describe it."""
        count, record = self._metadata.points, self._metadata.build_dtype()
        start = sum(map(len, self._header))
        available = self.path.stat().st_size - start
        if self._metadata.data == Encoding.ASCII:
            from tfpointseg.io.text_rows import TextRows

            dtypes = scalar_dtypes(record)
            return TextRows(self.path, start, len(self._header) + 1, tuple(dtypes), dtypes, count=count)
        if self._metadata.data == Encoding.BINARY:
            size = count * record.itemsize
            padded = size <= available and not self._bytes(start + size, _PAGE_BYTES).strip(b"\0\r\n")
            check_point_count(self.path, count, count if padded else available // record.itemsize)
        elif count:
            packed, unpacked = _SIZES.unpack(self._bytes(start, _SIZES.size).ljust(_SIZES.size))
            if _SIZES.size + packed > available:
                raise damaged(self.path, "it is cut short")
            check_point_count(self.path, count, unpacked // record.itemsize)
            if unpacked > MAX_UNPACKED_BYTES:
                raise FileError(
                    self.path,
                    f"unpacks to {unpacked >> 20} MiB, past the limit of {MAX_UNPACKED_BYTES >> 20} for "
                    "compressed PCD. Save it as binary PCD, PLY or LAZ, which have no limit.",
                )
        return BinaryRows(self.path, start, count, record)

    @property
    def rows(self) -> Rows:
        return self._rows

    @property
    def _is_compressed(self) -> bool:
        return self._metadata.data not in (Encoding.ASCII, Encoding.BINARY)

    @cached_property
    def _packed_colour(self) -> str | None:
        own = self.rows.dtypes
        packed = (name for name in own if plain(name) in ("rgb", "rgba") and own[name].itemsize == 4)
        return None if "red" in own else next(packed, None)

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        # pypcd4 gives padding a name that starts with `#`, and the parts of a vector names of their own.
        scalars = {name for name in self._metadata.fields if not name.startswith("#")} - {self._packed_colour}
        dtypes = {name: dtype for name, dtype in self.rows.dtypes.items() if name in scalars}
        return dtypes | dict.fromkeys(COLOURS if self._packed_colour else (), np.dtype(np.uint8))

    def read_columns(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        packed = self._packed_colour
        sources = list({packed if packed and name in COLOURS else name for name in names})
        if self._is_compressed:
            block = self._unpack()
            batches = rebatch_columns([{name: self._column(block, name) for name in sources}], size)
        else:
            batches = self.rows.read(sources, size)
        for columns in batches:
            if packed and packed in columns:
                bits = _colour_bits(columns[packed])
                columns |= {name: (bits >> shift).astype(np.uint8) for name, shift in _SHIFTS.items()}
            yield columns

    def write_header(self, output: BinaryIO, added: dict[str, np.dtype]) -> None:
        declarations = _declarations(added)
        for line in self._header:
            if words := declarations.get(line.partition(b" ")[0].decode(errors="replace").lower()):
                line = line.rstrip() + "".join(f" {word}" for word in words).encode() + line_end(line)
            output.write(line)

    def write_copy(self, output: Path, edit: Edit, labels: LabelQueue) -> None:
        if not self._is_compressed:
            return super().write_copy(output, edit, labels)
        block = self._unpack()
        for name, values in edit.values(labels.take(self._metadata.points)).items():
            if name in edit.added:
                block += values.astype(edit.added[name]).tobytes()
            else:
                self._column(block, name)[:] = values
        # Noise grows a little under LZF.
        packed = lzf.compress(bytes(block), len(block) + len(block) // 16 + 64) if block else b""
        with output.open("wb") as file:
            self.write_header(file, edit.added)
            file.writelines([_SIZES.pack(len(packed), len(block)), packed])

    def _unpack(self) -> bytearray:
        """A compressed file's points. pypcd4 would permute the values of a field whose COUNT is above 1."""
        start, size = (
            sum(map(len, self._header)),
            self._metadata.points * self._metadata.build_dtype().itemsize,
        )
        if not size:
            return bytearray()
        packed, _ = _SIZES.unpack(self._bytes(start, _SIZES.size))
        with suppress(ValueError):
            if len(block := lzf.decompress(self._bytes(start + _SIZES.size, packed), size) or b"") == size:
                return bytearray(block)
        raise damaged(self.path, "its points cannot be unpacked")

    def _column(self, block: bytearray, name: str) -> np.ndarray:
        """The block holds one whole field after another."""
        fields = self._metadata.build_dtype().fields
        assert fields is not None
        dtype, offset, *_ = fields[name]
        return np.frombuffer(block, dtype, self._metadata.points, offset * self._metadata.points)

    def _bytes(self, start: int, length: int) -> bytes:
        with opened(self.path, start) as stream:
            return stream.read(length)


def _declarations(added: dict[str, np.dtype]) -> dict[str, tuple[object, ...]]:
    return {
        "fields": tuple("_".join(name.split()) for name in added),
        "size": tuple(dtype.itemsize for dtype in added.values()),
        "type": tuple(dtype.kind.upper() for dtype in added.values()),
        "count": (1,) * len(added),
    }


def _colour_bits(packed: np.ndarray) -> np.ndarray:
    """Colour is packed into 32 bits, which ASCII files spell either as an integer or as a float."""
    if packed.itemsize == 4:
        return packed.view(np.uint32)
    with np.errstate(invalid="ignore", over="ignore"):
        integers = packed.astype(np.int64)
        return np.where(integers == packed, integers, packed.astype(np.float32).view(np.uint32))
