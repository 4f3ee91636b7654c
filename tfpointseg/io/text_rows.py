"""Rows of delimited text, as in XYZ and CSV files and in ASCII PLY and PCD."""

import logging
import re
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

from tfpointseg.errors import FileError
from tfpointseg.io.batches import Columns, LabelQueue, rebatch_columns
from tfpointseg.io.damage import check_point_count
from tfpointseg.io.field_file import Edit
from tfpointseg.io.text_lines import Lines, read_lines, single_spaced

logger = logging.getLogger(__name__)

# Python's `re` and Arrow's RE2 both read these. A spreadsheet's `#N/A` or `#VALUE!` starts no comment.
NOT_A_ROW = r'^[\s,;|"\x1a]*(#|//|%|$)'
SPREADSHEET_ERROR = r'^[\s"]*#(N/A|[A-Z/0]+[!?])'
POINT_COUNT = r"^\s*\d{1,18}\s*$"
CONTROL_BYTE = r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f]"
_FLOAT = pa.float64()


@dataclass(frozen=True)
class TextRows:
    """The lines of a file from byte `start`, which is on line `first_line`.

    Attributes:
        dtypes: The declared type of each column that holds numbers.
        spare_cells: The empty cells after the named ones, which a trailing delimiter makes.
        delimiter: A space stands for any run of spaces and tabs.
        count: The number of rows that the header claims.
        more_follows: Whether other things, such as a mesh's faces, come after `count` rows.
        count_lines: Whether a line with one integer announces that many rows, as in PTS.
    """

    path: Path
    start: int
    first_line: int
    names: tuple[str, ...]
    dtypes: dict[str, np.dtype]
    spare_cells: int = 0
    delimiter: str = " "
    decimal_point: str = "."
    count: int | None = None
    more_follows: bool = False
    count_lines: bool = False
    skip_damaged_lines: bool = False

    def read(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        return rebatch_columns(
            (self._parse(*block, names) for block in self._blocks() if len(block[1])), size
        )

    def copy(self, output: BinaryIO, edit: Edit, labels: LabelQueue) -> None:
        for lines, rows in self._blocks():
            starts, ends = lines.cell_edges(self.delimiter)
            firsts = np.searchsorted(starts, lines.offsets[rows])
            lasts = firsts + len(self.names) - 1
            if (np.append(ends, np.inf).take(lasts, mode="clip") > lines.offsets[rows + 1]).any():
                self._parse(lines, rows, list(self.dtypes)[:1])
                raise FileError(self.path, f"has an unpaired quote after line {lines.first}. Remove it.")
            edits = []
            for name, values in edit.values(labels.take(len(rows))).items():
                text = self._spell(values)
                if name in edit.added:
                    edits.append(
                        (ends[lasts], ends[lasts], pc.binary_join_element_wise("", text, self.delimiter))
                    )
                else:
                    cells = firsts + self.names.index(name)
                    edits.append((*lines.trimmed(starts[cells], ends[cells]), text))
            output.write(lines.replaced(edits).data)

    def _blocks(self) -> Iterator[tuple[Lines, np.ndarray]]:
        """Yields every line, with the indices of those that are points."""
        held = announced = 0
        for lines in read_lines(self.path, self.start, self.first_line):
            is_row = np.ones(len(lines), bool)
            initials = lines.octets[lines.offsets[:-1]]
            if not (((initials >= ord("0")) & (initials <= ord("9"))) | (initials == ord("-"))).all():
                is_row = ~lines.matching(NOT_A_ROW) | lines.matching(SPREADSHEET_ERROR)
            if self.count_lines:
                counts = np.flatnonzero(lines.matching(POINT_COUNT))
                announced += sum(int(line) for line in lines.array.take(counts).to_pylist())
                is_row[counts] = False
            if self.skip_damaged_lines:
                for index in np.flatnonzero(is_row & lines.matching(CONTROL_BYTE)):
                    is_row[index] = False
                    _report_skipped(self.path, lines.first + index)
            rows = np.flatnonzero(is_row)
            if self.more_follows and self.count is not None:
                rows = rows[: self.count - held]
            held += len(rows)
            yield lines, rows
        check_point_count(self.path, max(announced, held) if self.count is None else self.count, held)

    def _parse(self, lines: Lines, rows: np.ndarray, names: Sequence[str]) -> Columns:
        if columns := self._try_parse(lines, rows, names):
            return columns
        bad = rows[
            [bisect_left(rows, True, key=lambda row: not self._try_parse(lines, rows[rows <= row], names))]
        ]
        text = lines.select(bad).tobytes().decode(errors="replace").strip("\r\n")
        if re.search(CONTROL_BYTE, text):
            cause = "holds a control byte"
        elif not self._try_parse(lines, bad, names, pa.binary()):
            cause = f"does not have the {len(self.names)} columns of the rest"
        else:
            name = next(name for name in names if not self._try_parse(lines, bad, [name]))
            cause = (
                f"has no number in column {name!r} (like 1234{self.decimal_point}5, no thousands separator)"
            )
        raise FileError(self.path, f"line {lines.first + bad[0]} {cause}: {text[:120]!r}. Mend or remove it.")

    def _try_parse(
        self, lines: Lines, rows: np.ndarray, names: Sequence[str], kind: pa.DataType = _FLOAT
    ) -> Columns | None:
        data = single_spaced(lines.select(rows)) if self.delimiter == " " else lines.select(rows)
        keys = {name: str(self.names.index(name)) for name in names}
        try:
            table = csv.read_csv(
                pa.BufferReader(pa.py_buffer(data)),
                csv.ReadOptions(column_names=list(map(str, range(len(self.names) + self.spare_cells)))),
                csv.ParseOptions(delimiter=self.delimiter),
                csv.ConvertOptions(
                    column_types=dict.fromkeys(keys.values(), kind),
                    include_columns=list(keys.values()),
                    null_values=[*csv.ConvertOptions().null_values, " "],
                    decimal_point=self.decimal_point,
                ),
            )
        except pa.ArrowInvalid:
            return None
        return (
            {name: table[key].to_numpy() for name, key in keys.items()} if len(table) == len(rows) else None
        )

    def _spell(self, values: np.ndarray) -> pa.Array:
        if values.dtype.kind != "f":
            return pa.array(values).cast(pa.string())
        decimals = pa.array(values, mask=~np.isfinite(values)).cast(pa.decimal128(18, 3))
        return pc.replace_substring(decimals.cast(pa.string()), ".", self.decimal_point).fill_null("nan")


@lru_cache(maxsize=1024)
def _report_skipped(path: Path, line: int) -> None:
    """Says it once, though a file is read several times."""
    logger.warning("%s: skipped line %d, which holds a control byte.", path, line)
