"""Which of the named arrays in an HDF5 group or a NumPy file hold the points, and where each field is."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.fields import AXES, COLOURS, Fields, plain, role_of
from tfpointseg.io.options import ReadOptions
from tfpointseg.io.point_file import CHUNK_SIZE
from tfpointseg.io.text_columns import name_columns

TABLES = ("xyz", "points", "coords", "coord", "coordinates", "pos", "positions", "vertices", "data")
COLOUR_TABLES = ("rgb", "color", "colors", "colour", "colours")
_POINTNET = (*AXES, *COLOURS, "room_x", "room_y", "room_z")
# The points of a block are read together.
MAX_BLOCK_POINTS = 10_000_000


class Array(Protocol):
    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype: ...

    def __getitem__(self, rows: tuple[slice, ...], /) -> np.ndarray: ...


@dataclass(frozen=True)
class Source:
    """Where a field is: an array and, within it, a member's name, a column's index, or both."""

    array: str
    dtype: np.dtype
    member: str | None = None
    column: int | None = None

    def view(self, values: np.ndarray) -> np.ndarray:
        values = values if self.member is None else values[self.member]
        return values if self.column is None else values[..., self.column]


@dataclass(frozen=True)
class Layout:
    """`shape` is `(points,)` or `(blocks, points)`. `main` is the array that holds x."""

    main: str
    shape: tuple[int, ...]
    sources: dict[str, Source]

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        return {name: source.dtype for name, source in self.sources.items()}

    def slices(self) -> Iterator[slice]:
        step = max(1, CHUNK_SIZE // max(1, math.prod(self.shape[1:])))
        return (slice(first, min(first + step, self.shape[0])) for first in range(0, self.shape[0], step))


def is_table(array: Array) -> bool:
    return array.dtype.kind in "iuf" and len(array.shape) in (2, 3) and 3 <= array.shape[-1] <= 1000


def main_array(arrays: Mapping[str, Array]) -> str | None:
    """The one that holds x, by its name or those of its members."""
    for name, array in arrays.items():
        if len(array.shape) == 1 and len(Fields.among(_members(name, array.dtype)).xyz) == 3:
            return name
        if len(array.shape) == 1 and array.dtype.kind in "iuf" and role_of(name) in ("x", "longitude"):
            return name
    tables = {plain(name): name for name, array in arrays.items() if is_table(array)}
    return next((tables[name] for name in TABLES if name in tables), None)


def read_layout(path: Path, arrays: Mapping[str, Array], main: str, options: ReadOptions) -> Layout:
    """The fields of `main`, and of the arrays beside it that have a value for each point."""
    table = arrays[main]
    shape = table.shape[:-1] or table.shape
    if math.prod(shape[1:]) > MAX_BLOCK_POINTS:
        raise FileError(path, f"has blocks of over {MAX_BLOCK_POINTS:,} points. Store them as [n, 3].")
    if len(table.shape) == 1:
        sources = _members(main, table.dtype) or {main: Source(main, table.dtype)}
    elif len(table.shape) == 3 and table.shape[-1] == 9 and len(options.columns or ()) != 9:
        sources = _columns(main, table.dtype, _POINTNET)
    else:
        sample = table[(slice(100),) * len(shape)].reshape(-1, table.shape[-1])
        sources = _columns(main, table.dtype, name_columns(path, sample, options))
    for name, array in arrays.items():
        if name != main and array.shape[: len(shape)] == shape:
            sources |= _fields(name, None, array.dtype, array.shape[len(shape) :])
    return Layout(main, shape, sources)


def _members(array: str, record: np.dtype) -> dict[str, Source]:
    sources: dict[str, Source] = {}
    for name in record.names or ():
        if record[name].shape == (3,) and record[name].base.kind in "iuf" and plain(name) in TABLES:
            sources = _columns(array, record[name].base, AXES, name) | sources
        else:
            sources |= _fields(array, name, record[name].base, record[name].shape)
    return sources


def _fields(array: str, member: str | None, dtype: np.dtype, each: tuple[int, ...]) -> dict[str, Source]:
    """Those of an array, or of its member, in which a point has values of shape `each`."""
    name = member or array
    if dtype.kind in "iuf" and each in ((), (1,)):
        return {name: Source(array, dtype, member, 0 if each else None)}
    if dtype.kind in "iuf" and each == (3,) and plain(name) in COLOUR_TABLES:
        return _columns(array, dtype, COLOURS, member)
    return {}


def _columns(
    array: str, dtype: np.dtype, names: Sequence[str], member: str | None = None
) -> dict[str, Source]:
    return {name: Source(array, dtype, member, column) for column, name in enumerate(names) if name}
