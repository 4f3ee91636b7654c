"""Working out a text file's delimiter, header and columns from its first lines."""

import csv
import re
from codecs import BOM_UTF8
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path

import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.damage import opened
from tfpointseg.io.fields import AXES, Fields, plain, role_of
from tfpointseg.io.options import ReadOptions
from tfpointseg.io.text_columns import NAMING_ADVICE, name_columns
from tfpointseg.io.text_rows import BLANKS, CONTROL_BYTE, NOT_A_ROW, POINT_COUNT, SPREADSHEET_ERROR, TextRows

SAMPLE_BYTES = 1 << 16
SAMPLE_ROWS = 100
DELIMITERS = ";|\t, "
_NUMBER = re.compile(r"[-+]?((\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?|nan|inf(inity)?)", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class TextLayout:
    """The lines before the rows, the index of the one that names the columns, and the rows."""

    preamble: list[bytes]
    header: int | None
    rows: TextRows


def read_layout(path: Path, options: ReadOptions, skip_damaged_lines: bool) -> TextLayout:
    with opened(path) as stream:
        head = stream.read(SAMPLE_BYTES)
    if head.count(0) > len(head) // 16:
        raise FileError(
            path, "is not plain text. Save it as UTF-8 text (not UTF-16), or as LAS, PLY, PCD or HDF5."
        )
    raw = head.splitlines(keepends=True)[: -1 if len(head) == SAMPLE_BYTES else None]
    lines = [line.decode("utf-8-sig", "replace").rstrip("\r\n") for line in raw]
    filled = [index for index, line in enumerate(lines) if _is_filled(line)]
    sound = [index for index in filled if not re.search(CONTROL_BYTE, lines[index])]

    header, delimiter = _find_header(lines, sound) or _find_rows(path, lines, sound)
    first = 0 if header is None else header + 1
    if header is None:
        # Titles are skipped. A line with two numbers in it is a row, however broken.
        titles_end = next((index for index in filled if _numbers(lines[index], delimiter) >= 2), 0)
        if titles := [index for index in sound if index < titles_end]:
            first = titles[-1] + 1
            title, row = (_split(lines[index], delimiter) for index in (titles[-1], titles_end))
            if sum(map(bool, title)) == sum(map(bool, row)):
                header = titles[-1]
    sample = [_split(lines[index], delimiter) for index in sound if index >= first][:SAMPLE_ROWS]
    first_row = next((index for index in filled if index >= first), len(lines))
    count_lines = any(re.match(POINT_COUNT, line) for line in lines[first:first_row])

    names = _header_names(lines[header], delimiter) if header is not None else []
    widths = [len(row) for row in sample] or [len(names)]
    width = max(widths, key=widths.count)
    sample = [row for row in sample if len(row) == width]
    columns = list(zip(*sample, strict=True))
    while names and not names[-1]:
        names.pop()
    while len(columns) > max(len(names), 3) and not any(columns[-1]):
        columns.pop()
    if not _names_axes(names):
        values = np.array([[_value(cell) for cell in column] for column in columns]).T
        if names and not options.columns:
            raise FileError(
                path, f"has no columns x, y and z in its header ({', '.join(names)}).{NAMING_ADVICE}"
            )
        names = list(name_columns(path, values, options, count_lines and path.suffix.lower() == ".pts"))
    elif sample and len(names) != len(columns):
        raise FileError(
            path,
            f"has {len(names)} names in its header but {len(columns)} columns on line {first_row + 1}. "
            "Give each column one name, and use the same delimiter throughout.",
        )

    named = _check_names(path, names, options)
    numeric = {
        name: cells
        for name, cells in zip_longest(names, columns, fillvalue=())
        if name and (name in named or any(_NUMBER.fullmatch(cell) for cell in cells))
    }
    cells = [cell for column in numeric.values() for cell in column if _NUMBER.fullmatch(cell)]
    commas, points = (sum(mark in cell for cell in cells) for mark in ",.")
    preamble = raw[:first] or ([BOM_UTF8] if head.startswith(BOM_UTF8) else [])
    rows = TextRows(
        path,
        start=sum(map(len, preamble)),
        first_line=first + 1,
        names=tuple(names),
        width=width,
        numeric=tuple((str(name), np.dtype(np.float64)) for name in numeric),
        delimiter=delimiter,
        decimal_point="," if delimiter != "," and commas > points else ".",
        count_lines=count_lines,
        skip_damaged_lines=skip_damaged_lines,
    )
    return TextLayout(preamble, header, rows)


def _check_names(path: Path, names: list[str], options: ReadOptions) -> tuple[str | None, ...]:
    """Returns the names of the coordinates and the class, each of which must be unique."""
    fields = Fields.among(names, options.label)
    named = (*fields.xyz, fields.label)
    for name in filter(None, named):
        if sum(plain(other) == plain(name) for other in names) > 1:
            raise FileError(path, f"has two columns named {name!r}. Rename one.")
    return named


def _find_header(lines: list[str], sound: list[int]) -> tuple[int, str] | None:
    """The line that names the axes, and its delimiter. CloudCompare and NumPy write it as a comment."""
    found = None
    for index, line in enumerate(lines[: sound[:SAMPLE_ROWS][-1] + 1] if sound else lines):
        if re.match(r"\s*[-+.\d]", line):
            continue
        for delimiter in DELIMITERS:
            if not _names_axes(names := _header_names(line, delimiter)):
                continue
            below = next((_split(lines[row], delimiter) for row in sound if row > index), names)
            if len(below) == len(names) and (below is names or any(map(_NUMBER.fullmatch, below))):
                return index, delimiter
            if index in sound and (found is None or found[0] < index):
                found = index, delimiter
    return found


def _find_rows(path: Path, lines: list[str], sound: list[int]) -> tuple[None, str]:
    """The delimiter that finds the most numbers in a file without a header."""
    rows = [lines[index] for index in sound[:SAMPLE_ROWS]]
    # Tabs that line columns up leave empty cells between them.
    delimiters = DELIMITERS.replace("\t", "") if all("\t\t" in row for row in rows) else DELIMITERS
    found = {each: [_numbers(row, each) for row in rows] for each in delimiters}
    delimiter = max(found, key=lambda each: sum(count for count in found[each] if count >= 3))
    if max(found[delimiter], default=0) < 3:
        raise FileError(
            path,
            "has no line with three numbers near its start, so it is not a point cloud in text. "
            "Separate x, y and z by spaces, tabs, commas or semicolons, with no thousands separator.",
        )
    return None, delimiter


def _is_filled(line: str) -> bool:
    if re.match(POINT_COUNT, line):
        return False
    return not re.match(NOT_A_ROW, line) or bool(re.match(SPREADSHEET_ERROR, line))


def _split(line: str, delimiter: str) -> list[str]:
    if delimiter == " ":
        line = " ".join(line.split())
    return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]


def _numbers(line: str, delimiter: str) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in _split(line, delimiter))


def _value(cell: str) -> float:
    return float(cell.replace(",", ".")) if cell not in BLANKS and _NUMBER.fullmatch(cell) else np.nan


def _header_names(line: str, delimiter: str) -> list[str]:
    # A unit in brackets belongs to the name before it.
    return _split(re.sub(r" +(?=[(\[])", "", line.lstrip("#/% ")), delimiter)


def _names_axes(names: list[str]) -> bool:
    roles = {role_of(name) for name in names}
    return roles >= set(AXES) or roles >= {"longitude", "z"}
