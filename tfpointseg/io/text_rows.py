"""Rows of delimited text, as in XYZ and CSV files and in ASCII PLY and PCD."""

import logging
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from threading import Lock
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tfpointseg.errors import FileError
from tfpointseg.io.batches import Columns, LabelQueue, rebatch_columns
from tfpointseg.io.damage import check_point_count, damaged, opened
from tfpointseg.io.field_file import Edit
from tfpointseg.io.text_lines import Lines, read_lines, single_spaced

logger = logging.getLogger(__name__)

# Python's `re` and Arrow's RE2 both read these.
NOT_A_ROW = r'^[\s,;|"\x1a]*(#|//|%|```|$)'
SPREADSHEET_ERROR = r'^[\s"]*#(N/A|[A-Z/0]+[!?])'
POINT_COUNT = r"^\s*\d{1,18}\s*$"
CONTROL_BYTE = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
BLANKS = (*csv.ConvertOptions().null_values, " ")

SMALL_FILE_BYTES = 16 << 20
CACHE_BYTES = 128 << 20
_parsed: dict[object, list[Columns]] = {}
_parsed_lock = Lock()


@dataclass(frozen=True)
class TextRows:
    """The lines of a file from byte `start`, which is on line `first_line`.

    Attributes:
        names: The columns' names. `width` also counts the empty cell after a trailing delimiter.
        numeric: The name and declared type of each column that holds numbers.
        delimiter: A space stands for any run of spaces and tabs.
        count: The number of rows that the header claims.
        more_follows: Whether other things, such as a mesh's faces, come after `count` rows.
        count_lines: Whether a line with one integer announces that many rows, as in PTS.
    """

    path: Path
    start: int
    first_line: int
    names: tuple[str, ...]
    width: int
    numeric: tuple[tuple[str, np.dtype], ...]
    delimiter: str = " "
    decimal_point: str = "."
    count: int | None = None
    more_follows: bool = False
    count_lines: bool = False
    skip_damaged_lines: bool = False

    @classmethod
    def declared(
        cls,
        path: Path,
        start: int,
        first_line: int,
        dtypes: dict[str, np.dtype],
        count: int,
        more_follows: bool = False,
    ) -> "TextRows":
        """The rows that a PLY or PCD header declares."""
        if 2 * len(dtypes) * count > path.stat().st_size - start + 1:
            raise damaged(path, f"its header claims {count:,} points, so it is cut short")
        numeric = tuple(dtypes.items())
        return cls(
            path,
            start,
            first_line,
            tuple(dtypes),
            len(dtypes),
            numeric,
            count=count,
            more_follows=more_follows,
        )

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        return dict(self.numeric)

    def read(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        blocks = self._cached() or self._parse(names)
        return rebatch_columns(({name: block[name] for name in names} for block in blocks), size)

    def copy(self, output: BinaryIO, edit: Edit, labels: LabelQueue) -> None:
        for lines, rows in self.blocks():
            if not len(rows):
                output.write(lines.data)
                continue
            cells = lines.cells(rows, self.delimiter, self.width)
            if cells is None:
                self._parse_block(lines, rows, list(self.dtypes)[:1])
                raise FileError(self.path, f"has an unpaired quote after line {lines.first}. Remove it.")
            starts, ends = cells
            edits = []
            for name, values in edit.values(labels.take(len(rows))).items():
                text = self._spell(values)
                if name in edit.added:
                    last = ends[:, len(self.names) - 1]
                    edits.append((last, last, pc.binary_join_element_wise("", text, self.delimiter)))
                else:
                    column = self.names.index(name)
                    edits.append((*lines.trimmed(starts[:, column], ends[:, column]), text))
            output.write(lines.replaced(edits).data)

    def blocks(self, report: bool = False) -> Iterator[tuple[Lines, np.ndarray]]:
        """Yields every line, with the indices of those that are points."""
        held = announced = 0
        for lines in read_lines(self.path, self.start, self.first_line):
            is_row = np.ones(len(lines), bool)
            initials = lines.octets[lines.offsets[:-1]]
            if not (((initials >= ord("0")) & (initials <= ord("9"))) | (initials == ord("-"))).all():
                is_row = ~lines.matching(NOT_A_ROW)
                if b"#" in lines.data:
                    is_row |= lines.matching(SPREADSHEET_ERROR)
            if self.count_lines:
                counts = np.flatnonzero(lines.matching(POINT_COUNT))
                announced += sum(int(line) for line in lines.array.take(counts).to_pylist())
                is_row[counts] = False
            if self.skip_damaged_lines and len(lines.data.translate(None, _CONTROL_BYTES)) < len(lines.data):
                broken = np.flatnonzero(is_row & lines.matching(CONTROL_BYTE))
                is_row[broken] = False
                for index in broken if report else ():
                    logger.warning(
                        "%s: skipped line %d, which holds a control byte.", self.path, lines.first + index
                    )
            rows = np.flatnonzero(is_row)
            if self.more_follows and self.count is not None:
                rows = rows[: self.count - held]
            held += len(rows)
            yield lines, rows
        check_point_count(self.path, max(announced, held) if self.count is None else self.count, held)

    def _cached(self) -> list[Columns] | None:
        """All numeric columns of a small file, which would otherwise be parsed for each pass over it."""
        with opened(self.path) as stream:
            if self.path.stat().st_size > SMALL_FILE_BYTES:
                return None
            key = (self, hash(stream.read()))
        blocks = _parsed.get(key)
        if blocks is None:
            # A fault may lie in a column that nobody asks for; reading the wanted ones reports the rest.
            with suppress(FileError):
                blocks = list(self._parse(list(self.dtypes)))
                with _parsed_lock:
                    _parsed[key] = blocks
                    while sum(map(_bytes_in, _parsed.values())) > CACHE_BYTES or len(_parsed) > 256:
                        del _parsed[next(iter(_parsed))]
        return blocks

    def _parse(self, names: Sequence[str]) -> Iterator[Columns]:
        for lines, rows in self.blocks(report=True):
            if len(rows):
                yield self._parse_block(lines, rows, names)

    def _parse_block(self, lines: Lines, rows: np.ndarray, names: Sequence[str]) -> Columns:
        columns = self._try_parse(lines, rows, names)
        if columns is not None:
            return columns
        fails = bisect_left(rows, True, key=lambda row: not self._try_parse(lines, rows[rows <= row], names))
        raise self._bad_line(lines, rows[fails : fails + 1], names)

    def _try_parse(self, lines: Lines, rows: np.ndarray, names: Sequence[str]) -> Columns | None:
        data = lines.select(rows)
        if self.delimiter == " ":
            data = single_spaced(data)
        keys = [str(self.names.index(name)) for name in names]
        try:
            table = csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)),
                csv.ReadOptions(column_names=[str(column) for column in range(self.width)]),
                csv.ParseOptions(delimiter=self.delimiter),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(keys, pa.float64()),
                    include_columns=keys,
                    null_values=BLANKS,
                    decimal_point=self.decimal_point,
                ),
            )
        except pa.ArrowInvalid:
            return None
        if len(table) != len(rows):
            return None
        return {name: table[key].to_numpy() for name, key in zip(names, keys, strict=True)}

    def _bad_line(self, lines: Lines, row: np.ndarray, names: Sequence[str]) -> FileError:
        text = lines.select(row).tobytes().decode(errors="replace").strip("\r\n")
        cells = lines.cells(row, self.delimiter, self.width)
        if re.search(CONTROL_BYTE, text):
            cause = "holds a control byte"
        elif cells is None:
            cause = f"does not have the {len(self.names)} columns of the rest"
        else:
            name = next((name for name in names if not self._try_parse(lines, row, [name])), names[0])
            start, end = (edges[0, self.names.index(name)] for edges in cells)
            value = lines.data[start:end].decode(errors="replace").strip()
            cause = (
                f"has {value[:40]!r} in column {name!r}, which is not a number "
                f"(written like 1234{self.decimal_point}5, with no thousands separator)"
            )
        return FileError(
            self.path, f"line {lines.first + row[0]} {cause}: {text[:120]!r}. Mend or remove it."
        )

    def _spell(self, values: np.ndarray) -> pa.Array:
        if values.dtype.kind != "f":
            return pa.array(values).cast(pa.string())
        thousandths = [f"{step / 1000:.3f}".replace(".", self.decimal_point) for step in range(1001)]
        return pa.array(thousandths).take(np.rint(np.nan_to_num(values).clip(0, 1) * 1000).astype(np.int32))


_CONTROL_BYTES = bytes(byte for byte in range(128) if re.match(CONTROL_BYTE, chr(byte)))


def _bytes_in(blocks: list[Columns]) -> int:
    return sum(values.nbytes for block in blocks for values in block.values())
