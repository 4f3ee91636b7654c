"""Tells scans from the files that come with them: readmes, indexes, control points, rasters, arrays."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from tfpointseg.errors import FileError
from tfpointseg.io.numpy_files import NpyFile, NpzFile

# Only scans have the first, any points the second, and any text the third.
_SCANNER_SUFFIXES = {".pts", ".xyzrgb", ".xyzi"}
_POINT_SUFFIXES = {*_SCANNER_SUFFIXES, ".xyz"}
TEXT_SUFFIXES = {*_POINT_SUFFIXES, ".txt", ".csv", ".tsv", ".asc"}
START_BYTES = 32_768
_NUMPY_READERS = {".npy": NpyFile, ".npz": NpzFile}

_FEWEST_ROWS = 200
_CELL = re.compile(rb'[^\s,;|"]+')
_NUMBER = re.compile(rb"[-+]?(\d+\.?\d*|\.\d+)(e[-+]?\d+)?|nan")
_RASTER_OR_INDEX = re.compile(rb"\bn(cols|rows)\s+\d|(\bx_?min|\bmin_?x)\b[^\d]*$")
_TILE_NAME = re.compile(rb"\.(la[sz]|ply|pcd|xyz)\b")
_SCANNER_FIELD = re.compile(rb'intensity|class|\bred\b|\w[\s,;"]+label')
# Three columns that are no coordinates, as in `color.npy` beside `coord.npy`.
_ATTRIBUTE_NAME = re.compile(r"(^|[\W_])(colou?rs?|rgb|normals?)$", re.IGNORECASE)
_CONTROL_NAME = re.compile(r"control|gcp|check_?point", re.IGNORECASE)


class _Table(NamedTuple):
    """Rows of numbers. Tiles of one delivery have the same `form`: their suffix and number of columns."""

    form: tuple[str, int]
    short: bool
    surely_scan: bool


def side_files(paths: Sequence[Path]) -> set[Path]:
    """Those of `paths` that hold no scan, judged by their start. Never all: a reader explains better."""
    tables = {path: _read_table(path) for path in paths if path.suffix.lower() in TEXT_SUFFIXES}
    tables |= {path: _read_array(path) for path in paths if path.suffix.lower() in _NUMPY_READERS}
    side = {path for path, table in tables.items() if table is None}
    forms = {table.form for table in tables.values() if table and not table.short}
    if forms or len(tables) < len(paths):
        # A short table is control points, unless it looks like a tile from the edge of the area.
        short = {path: it.form for path, it in tables.items() if it and it.short and not it.surely_scan}
        side |= {path for path, form in short.items() if form not in forms or _CONTROL_NAME.search(path.name)}
    return side if len(side) < len(paths) else set()


def _read_table(path: Path) -> _Table | None:
    """None for any other text. What may be a damaged scan counts as a table, for its reader to refuse."""
    suffix = path.suffix.lower()
    damaged = _Table((suffix, 0), short=True, surely_scan=True)
    try:
        with path.open("rb") as file:
            start = file.read(START_BYTES)
    except OSError:
        return damaged
    if bytes(4) in start:
        return damaged

    # Without its zero bytes, UTF-16 reads as ASCII.
    lines = [line for line in start.replace(b"\0", b"").lower().splitlines() if line.strip()]
    if lines and _RASTER_OR_INDEX.search(lines[0]):
        return None
    whole = len(start) < START_BYTES
    last = lines[-_FEWEST_ROWS:] if whole else lines[-_FEWEST_ROWS - 1 : -1]
    widths = [width for width in map(_count_columns, last) if width]
    if 2 * len(widths) < len(last) or not widths:
        return damaged if suffix in _POINT_SUFFIXES else None
    short = whole and len(lines) < _FEWEST_ROWS
    surely_scan = suffix in _SCANNER_SUFFIXES or bool(_SCANNER_FIELD.search(lines[0]))
    return _Table((suffix, widths[-1]), short, surely_scan)


def _read_array(path: Path) -> _Table | None:
    """None for a NumPy file of anything but points, such as labels or weights."""
    suffix = path.suffix.lower()
    file = _NUMPY_READERS[suffix](path)
    try:
        if file.main is None:
            return None
    except (FileError, OSError):
        return _Table((suffix, 0), short=True, surely_scan=True)
    rows, *columns = file.arrays[file.main].shape
    named = not columns or len(file.arrays) > 1
    if not named and columns == [3] and _ATTRIBUTE_NAME.search(path.stem):
        return None
    return _Table((suffix, sum(columns)), rows < _FEWEST_ROWS, named)


def _count_columns(line: bytes) -> int:
    """0 unless the line could be a point."""
    cells = _CELL.findall(line)
    numbers = sum(1 for cell in cells if _NUMBER.fullmatch(cell))
    return len(cells) if numbers >= max(3, len(cells) / 2) and not _TILE_NAME.search(line) else 0
