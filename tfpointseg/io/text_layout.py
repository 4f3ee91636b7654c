"""Working out a text file's delimiter, header and columns from its first lines."""

import csv
import re
from codecs import BOM_UTF8
from pathlib import Path

import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.damage import opened
from tfpointseg.io.fields import AXES, Fields, is_known, plain, role_of
from tfpointseg.io.formats import check_is_text
from tfpointseg.io.options import ReadOptions
from tfpointseg.io.text_columns import NAMING_ADVICE, name_columns
from tfpointseg.io.text_rows import CONTROL_BYTE, NOT_A_ROW, POINT_COUNT, TextRows

SAMPLE_BYTES = 1 << 16
SAMPLE_LINES = 100
DELIMITERS = ";|\t, "
_SKIPPED = re.compile(f"{NOT_A_ROW}|{POINT_COUNT}")
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)


def read_layout(path: Path, options: ReadOptions, skip_damaged_lines: bool) -> tuple[bytes, bool, TextRows]:
    """Returns the bytes before the rows, whether their last line is a header, and the rows."""
    with opened(path) as stream:
        head = stream.read(SAMPLE_BYTES)
    check_is_text(path, head)
    raw = head.splitlines(keepends=True)[: -1 if len(head) == SAMPLE_BYTES else None]
    lines = [line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in raw]
    kept = [(index, line) for index, line in enumerate(lines) if not _SKIPPED.match(line)]
    # A file without points may still have a header in a comment.
    filled = dict(kept[:SAMPLE_LINES] or enumerate(lines[:1]))
    header, delimiter = _find_header(filled) or (None, _find_delimiter(path, list(filled.values())))
    table = {index: _split(line, delimiter) for index, line in filled.items()}

    # Titles are skipped. A line with two numbers in it is a row, however broken.
    first_row = next((index for index, row in table.items() if _numbers(row) >= 2), len(lines))
    titles = [index for index in table if index < first_row and not re.search(CONTROL_BYTE, lines[index])]
    start = header + 1 if header is not None else max(titles, default=-1) + 1
    sample = [
        row for index, row in table.items() if index >= start and not re.search(CONTROL_BYTE, lines[index])
    ]
    widths = [len(row) for row in sample] or [len(table[start - 1])]
    width = max(widths, key=widths.count)
    columns = list(zip(*(row for row in sample if len(row) == width), strict=True))
    if header is None and titles and sum(map(bool, table[start - 1])) == sum(map(bool, table[first_row])):
        header = start - 1
    names = [] if header is None else _names(lines[header], delimiter)
    while len(columns) > max(len(names), 3) and not any(columns[-1]):
        columns.pop()
    count_lines = any(re.match(POINT_COUNT, line) for line in lines[start:first_row])

    for index in range(start, first_row) if header is None else ():
        words = _names(lines[index], delimiter)
        if len(words) == len(columns) and _comment_is_header(lines[index], words, options):
            header, start, names = index, index + 1, words
    if not _names_axes(names):
        if names and not options.columns:
            raise FileError(
                path, f"has no columns x, y and z in its header ({', '.join(names)}).{NAMING_ADVICE}"
            )
        values = np.array([[_value(cell) for cell in column] for column in columns]).T
        names = list(name_columns(path, values, options, count_lines and path.suffix.lower() == ".pts"))
    elif columns and len(names) != len(columns):
        raise FileError(
            path,
            f"has {len(names)} names in its header but {len(columns)} columns on line {first_row + 1}. "
            "Give each column one name, and use the same delimiter throughout.",
        )

    numbers = {
        name: list(filter(_NUMBER.fullmatch, cells)) for name, cells in zip(names, columns, strict=False)
    }
    needed = _unique_roles(path, names, options)
    commas, points = (sum(mark in cell for cells in numbers.values() for cell in cells) for mark in ",.")
    preamble = b"".join(raw[:start]) or (BOM_UTF8 if head.startswith(BOM_UTF8) else b"")
    rows = TextRows(
        path,
        start=len(preamble),
        first_line=start + 1,
        names=tuple(names),
        dtypes={
            name: np.dtype(np.float64) for name in names if name and (name in needed or numbers.get(name))
        },
        spare_cells=max(0, width - len(names)),
        delimiter=delimiter,
        decimal_point="," if delimiter != "," and commas > points else ".",
        count_lines=count_lines,
        skip_damaged_lines=skip_damaged_lines,
    )
    return preamble, header is not None, rows


def _find_header(lines: dict[int, str]) -> tuple[int, str] | None:
    """The last line above the numbers that names the axes, and its delimiter."""
    found = None
    for index, line in lines.items():
        if any(3 <= _numbers(cells := _split(line, each)) == len(cells) for each in DELIMITERS):
            break
        found = next(((index, each) for each in DELIMITERS if _names_axes(_names(line, each))), found)
    return found


def _find_delimiter(path: Path, lines: list[str]) -> str:
    """The one that finds the most numbers."""
    # Tabs that line columns up leave empty cells between them.
    delimiters = DELIMITERS.replace("\t", "") if all("\t\t" in line for line in lines) else DELIMITERS
    found = {
        each: sum(n for line in lines if (n := _numbers(_split(line, each))) >= 3) for each in delimiters
    }
    if not any(found.values()):
        raise FileError(
            path,
            "has no line with three numbers near its start, so it is not a point cloud in text. "
            "Separate x, y and z by spaces, tabs, commas or semicolons, with no thousands separator.",
        )
    return max(found, key=found.__getitem__)


def _comment_is_header(line: str, words: list[str], options: ReadOptions) -> bool:
    """CloudCompare and NumPy write the header as a comment, but prose can mention x, y and z too."""
    if not _names_axes(words):
        return False
    if all(map(is_known, words)) or line.startswith("//X"):
        return True
    return not options.columns and set(map(role_of, words[:3])) == set(AXES)


def _unique_roles(path: Path, names: list[str], options: ReadOptions) -> tuple[str | None, ...]:
    """Returns the names of the coordinates and the class, each of which must be unique."""
    fields = Fields.among(names, options.label)
    for name in filter(None, (*fields.xyz, fields.label)):
        if sum(plain(other) == plain(name) for other in names) > 1:
            raise FileError(path, f"has two columns named {name!r}. Rename one.")
    return (*fields.xyz, fields.label)


def _split(line: str, delimiter: str) -> list[str]:
    line = " ".join(line.split()) if delimiter == " " else line
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]


def _numbers(cells: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in cells)


def _value(cell: str) -> float:
    return float(cell.replace(",", ".")) if _NUMBER.fullmatch(cell) else np.nan


def _names(line: str, delimiter: str) -> list[str]:
    # A unit in brackets belongs to the name before it.
    return _split(re.sub(r" +(?=[(\[])", "", line.lstrip("#/% ").rstrip(" " + delimiter)), delimiter)


def _names_axes(names: list[str]) -> bool:
    if any(name.endswith(":") for name in names):  # As in "Columns: x y z", which is prose.
        return False
    roles = set(map(role_of, names))
    return roles >= set(AXES) or roles >= {"longitude", "z"}
