"""The Point Cloud Library's PCD: ASCII, binary and compressed."""

import struct
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import lzf
import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.batches import Columns, LabelQueue, rebatch_columns
from tfpointseg.io.binary_rows import BinaryRows, scalar_dtypes
from tfpointseg.io.damage import check_point_count, damaged, opened
from tfpointseg.io.field_file import Edit
from tfpointseg.io.fields import COLOURS, plain, unused_name
from tfpointseg.io.row_file import MAX_HEADER_BYTES, RowFile, Rows, line_end

# Compressed PCD is one block, which cannot be streamed.
MAX_UNPACKED_BYTES = 512 << 20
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
                if _keyword(line) == "DATA":
                    return lines
        raise damaged(self.path, "it has no whole PCD header")

    @cached_property
    def _rows(self) -> Rows:
        entries = {_keyword(line): line.decode(errors="replace").split()[1:] for line in self._header}
        try:
            record, encoding = _record(entries), entries["DATA"][0].lower()
            count = int(np.uint64(entries["POINTS"][0]))
        except (ValueError, LookupError, TypeError, OverflowError) as error:
            raise damaged(self.path, f"its header is not valid ({type(error).__name__}: {error})") from error
        start = sum(map(len, self._header))
        available = self.path.stat().st_size - start

        if encoding == "ascii":
            from tfpointseg.io.text_rows import TextRows

            if record.itemsize > MAX_HEADER_BYTES or 2 * len(record) * count > available + 1:
                raise damaged(self.path, f"its header claims {count:,} points, so it is cut short")
            names = tuple(name for name in record.names or () for _ in np.ndindex(record[name].shape))
            numeric = tuple(scalar_dtypes(record).items())
            return TextRows(self.path, start, len(self._header) + 1, names, len(names), numeric, count=count)
        if encoding == "binary":
            padded = count * record.itemsize <= available and self._is_padding(
                start + count * record.itemsize
            )
            check_point_count(self.path, count, count if padded else available // record.itemsize)
            return BinaryRows(self.path, start, count, record)
        if encoding == "binary_compressed":
            rows = _CompressedRows(self.path, start, count, record)
            rows.check(available)
            return rows
        raise damaged(self.path, f"its header names an unknown encoding, {encoding!r}")

    def _is_padding(self, start: int) -> bool:
        with opened(self.path, start) as stream:
            return not stream.read(_PAGE_BYTES).strip(b"\0\r\n")

    @property
    def rows(self) -> Rows:
        return self._rows

    @cached_property
    def _packed_colour(self) -> str | None:
        own = self.rows.dtypes
        packed = (
            name for name, dtype in own.items() if plain(name) in ("rgb", "rgba") and dtype.itemsize == 4
        )
        return None if "red" in own else next(packed, None)

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        dtypes = {name: dtype for name, dtype in self.rows.dtypes.items() if plain(name)}
        if self._packed_colour:
            del dtypes[self._packed_colour]
            dtypes |= dict.fromkeys(COLOURS, np.dtype(np.uint8))
        return dtypes

    def read_columns(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        packed = self._packed_colour
        sources = [packed if packed and name in COLOURS else name for name in names]
        for columns in self.rows.read(list(dict.fromkeys(sources)), size):
            if packed and packed in columns:
                bits = _colour_bits(columns[packed])
                columns |= {name: (bits >> shift).astype(np.uint8) for name, shift in _SHIFTS.items()}
            yield columns

    def write_header(self, output: BinaryIO, added: dict[str, np.dtype]) -> None:
        words = {
            "FIELDS": ["_".join(name.split()) for name in added],
            "SIZE": [dtype.itemsize for dtype in added.values()],
            "TYPE": [dtype.kind.upper() for dtype in added.values()],
            "COUNT": [1] * len(added),
        }
        for line in self._header:
            if more := words.get(_keyword(line)):
                line = line.rstrip() + "".join(f" {word}" for word in more).encode() + line_end(line)  # type: ignore[attr-defined]
            output.write(line)


@dataclass(frozen=True)
class _CompressedRows:
    """One field after another, compressed together with LZF."""

    path: Path
    start: int
    count: int
    record: np.dtype

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        return scalar_dtypes(self.record)

    def check(self, available: int) -> None:
        if self.count == 0:
            return
        with opened(self.path, self.start) as stream:
            packed, unpacked = _SIZES.unpack(stream.read(_SIZES.size).ljust(_SIZES.size))
        if _SIZES.size + packed > available:
            raise damaged(self.path, "it is cut short")
        check_point_count(self.path, self.count, unpacked // self.record.itemsize)
        if unpacked > MAX_UNPACKED_BYTES:
            raise FileError(
                self.path,
                f"unpacks to {unpacked >> 20} MiB, and compressed PCD is limited to {MAX_UNPACKED_BYTES >> 20}. "
                "Save it as binary PCD, PLY or LAZ, which have no limit.",
            )

    def read(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        columns = self._unpack()
        return rebatch_columns([{name: columns[name] for name in names}], size)

    def copy(self, output: BinaryIO, edit: Edit, labels: LabelQueue) -> None:
        columns, dtypes = self._unpack(), self.dtypes | edit.added
        for name, values in edit.values(labels.take(self.count)).items():
            columns[name] = values.astype(dtypes[name])
        data = b"".join(values.data for values in columns.values())
        # LZF lengthens what it cannot compress by one byte in 32.
        packed = lzf.compress(data, len(data) + len(data) // 16 + 64) if data else b""
        output.writelines([_SIZES.pack(len(packed), len(data)), packed])

    def _unpack(self) -> Columns:
        data, size = b"", self.count * self.record.itemsize
        if size:
            with opened(self.path, self.start) as stream:
                packed, _ = _SIZES.unpack(stream.read(_SIZES.size))
                try:
                    data = lzf.decompress(stream.read(packed), size) or b""
                except ValueError as error:
                    raise damaged(self.path, "its points cannot be unpacked") from error
        if len(data) != size:
            raise damaged(self.path, "its points cannot be unpacked")
        fields = (self.record.fields or {}).items()
        return {
            name: np.frombuffer(data, field[0], self.count, field[1] * self.count) for name, field in fields
        }


def _keyword(line: bytes) -> str:
    return b"".join(line.split()[:1]).decode(errors="replace").upper()


def _record(entries: dict[str, list[str]]) -> np.dtype:
    counts = entries.get("COUNT", ["1"] * len(entries["FIELDS"]))
    fields: dict[str, np.dtype] = {}
    for name, kind, size, count in zip(
        entries["FIELDS"], entries["TYPE"], entries["SIZE"], counts, strict=True
    ):
        dtype = np.dtype("<" + {"F": "f", "I": "i", "U": "u"}[kind.upper()] + str(int(size)))
        # Padding is named `_`, and may come several times.
        name = "_" * (len(fields) + 1) if name == "_" else unused_name(name, fields)
        fields[name] = dtype if int(count) == 1 else np.dtype((dtype, int(count)))
    if not (record := np.dtype(list(fields.items()))).itemsize:
        raise ValueError("no fields")
    return record


def _colour_bits(packed: np.ndarray) -> np.ndarray:
    """Colour is packed into 32 bits, which ASCII files spell either as an integer or as a float."""
    if packed.itemsize == 4:
        return packed.view(np.uint32)
    with np.errstate(invalid="ignore", over="ignore"):
        integers = packed.astype(np.int64)
        return np.where(integers == packed, integers, packed.astype(np.float32).view(np.uint32))
