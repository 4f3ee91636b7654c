"""NumPy's `.npy` and `.npz`. Nothing in them is ever unpickled."""

import shutil
import tempfile
import zipfile
import zlib
from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import cached_property, partial
from pathlib import Path
from typing import IO

import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.array_layout import Layout, Source, is_table, main_array, read_layout
from tfpointseg.io.batches import Columns, LabelQueue, rebatch_columns
from tfpointseg.io.binary_rows import COPY_BYTES
from tfpointseg.io.damage import damaged, opened
from tfpointseg.io.field_file import Edit, FieldFile
from tfpointseg.io.npy_array import NpyArray, write_header, write_rows

_SUFFIX = ".npy"
_FLOAT32_WHOLE = 2**24


class NumpyFile(FieldFile):
    """One cloud: a table `[n, c]`, a structured array, or in `.npz` an array for each field."""

    @property
    @abstractmethod
    def arrays(self) -> dict[str, NpyArray]:
        """By name."""

    @cached_property
    def _usable(self) -> dict[str, NpyArray]:
        """Three dimensions are left out: they may be separate blocks, or the rows of one range image."""
        return {name: it for name, it in self.arrays.items() if len(it.shape) <= 2 and not it.dtype.hasobject}

    @cached_property
    def main(self) -> str | None:
        """The array that holds x: one that is named so, or a table with nothing but its fields beside it."""
        if (named := main_array(self._usable)) is not None:
            return named
        for name, table in self._usable.items():
            others = (it for it in self.arrays.values() if it is not table)
            if is_table(table) and all(it.shape == table.shape[:1] for it in others):
                return name
        return None

    @cached_property
    def _layout(self) -> Layout:
        if self.main is not None:
            return read_layout(self.path, self._usable, self.main, self.options)
        found = ", ".join(f"{name} {_described(array)}".strip() for name, array in self.arrays.items())
        raise FileError(
            self.path,
            f"has no points that can be recognised, only: {found or 'nothing'}. Save numbers of shape "
            "[n, 3] or wider, named xyz if there are other tables, or a structured array with x, y and z.",
        )

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        return self._layout.dtypes

    def field_names(self) -> Iterable[str]:
        return [*self.dtypes, *self.arrays, *(self.arrays[self._layout.main].dtype.names or ())]

    def unnamed_columns(self, confidence: bool, height: bool = False) -> tuple[str, ...]:
        main, sources = self._layout.main, self._layout.sources
        names = {source.column: name for name, source in sources.items() if source.array == main}
        return tuple(names.get(column, "") for column in range(sum(self.arrays[main].shape[1:])))

    def read_columns(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        sources = {name: self._layout.sources[name] for name in names}
        used = list({source.array for source in sources.values()})
        step = min(size, self._rows_at_a_time)
        batches = zip(*(self.arrays[name].batches(step) for name in used), strict=True)
        columns = (
            {name: source.view(batch[used.index(source.array)]) for name, source in sources.items()}
            for batch in batches
        )
        return rebatch_columns(columns, size)

    @property
    def _rows_at_a_time(self) -> int:
        main = self.arrays[self._layout.main]
        return max(1, COPY_BYTES // (main.dtype.itemsize * int(np.prod(main.shape[1:]))))


class NpyFile(NumpyFile):
    """The copy's new fields are further columns, or further members of a structured array."""

    @cached_property
    def arrays(self) -> dict[str, NpyArray]:
        with opened(self.path) as stream:
            size = stream.seek(0, 2)
        return {"": NpyArray.read(self.path, partial(opened, self.path), size)}

    def code_range(self) -> tuple[int, int]:
        if self.fields.label or self.arrays[""].dtype.str[1:] != "f4":
            return super().code_range()
        return -_FLOAT32_WHOLE, _FLOAT32_WHOLE

    def unnamed_columns(self, confidence: bool, height: bool = False) -> tuple[str, ...]:
        own = super().unnamed_columns(confidence)
        return own and (*own, *self.edit(confidence, height).added)

    def write_copy(self, output: Path, edit: Edit, labels: LabelQueue) -> None:
        array, sources = self.arrays[""], dict(self._layout.sources)
        count, *each = array.shape
        dtype = _widened(array.dtype, edit.added)
        for column, name in enumerate(edit.added, sum(each)):
            sources[name] = Source("", dtype, column=column) if each else Source("", dtype[name], name)
        wide = [width + len(edit.added) for width in each]
        own = (..., slice(*each)) if each else list(array.dtype.names or ())
        with output.open("wb") as stream:
            write_header(stream, (count, *wide), dtype)
            for rows in array.batches(self._rows_at_a_time):
                copy = np.zeros((len(rows), *wide), dtype)
                copy[own] = rows
                for name, values in edit.values(labels.take(len(rows))).items():
                    sources[name].view(copy)[:] = values
                write_rows(stream, copy)


class NpzFile(NumpyFile):
    """The copy's new fields are further arrays. Whatever else the archive holds is copied unread."""

    @cached_property
    def arrays(self) -> dict[str, NpyArray]:
        with _archive(self.path) as archive:
            entries = [entry for entry in archive.infolist() if entry.filename.endswith(_SUFFIX)]
        return {
            entry.filename.removesuffix(_SUFFIX): NpyArray.read(
                self.path, partial(_entry, self.path, entry.filename), entry.file_size
            )
            for entry in entries
        }

    def write_copy(self, output: Path, edit: Edit, labels: LabelQueue) -> None:
        with ExitStack() as stack:
            # An archive is written an array at a time, but the labels of all come together.
            changed = self._write_changed(
                lambda: stack.enter_context(tempfile.TemporaryFile(dir=output.parent)), edit, labels
            )
            source = stack.enter_context(_archive(self.path))
            copy = stack.enter_context(zipfile.ZipFile(output, "w"))
            compression = source.getinfo(self._layout.main + _SUFFIX).compress_type
            for name in dict.fromkeys([*source.namelist(), *changed]):
                entry = zipfile.ZipInfo(name)
                entry.compress_type = compression
                with (
                    changed.get(name) or source.open(name) as old,
                    copy.open(entry, "w", force_zip64=True) as new,
                ):
                    shutil.copyfileobj(old, new)

    def _write_changed(
        self, new_file: Callable[[], IO[bytes]], edit: Edit, labels: LabelQueue
    ) -> dict[str, IO[bytes]]:
        """The arrays that the edit sets, by their names in the archive."""
        (count,), step = self._layout.shape, self._rows_at_a_time
        sources = self._layout.sources | {name: Source(name, dtype) for name, dtype in edit.added.items()}
        files: dict[str, IO[bytes]] = {}
        batches: dict[str, Iterator[np.ndarray]] = {}
        for name in dict.fromkeys(sources[field].array for field in edit.values(labels.take(0))):
            files[name] = new_file()
            if old := self.arrays.get(name):
                write_header(files[name], old.shape, old.dtype)
                batches[name] = old.batches(step)
            else:
                write_header(files[name], (count,), edit.added[name])
        for first in range(0, count, step):
            rows = {name: next(each) for name, each in batches.items()}
            for field, values in edit.values(labels.take(min(step, count - first))).items():
                source = sources[field]
                source.view(rows.setdefault(source.array, np.empty(len(values), source.dtype)))[:] = values
            for name, values in rows.items():
                write_rows(files[name], values)
        for file in files.values():
            file.seek(0)
        return {name + _SUFFIX: file for name, file in files.items()}


@contextmanager
def _archive(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with opened(path) as stream, zipfile.ZipFile(stream) as archive:
            if any(entry.flag_bits & 1 for entry in archive.infolist()):
                raise FileError(path, "has a password. Save it without one.")
            if any(entry.header_offset < 0 for entry in archive.infolist()):
                raise zipfile.BadZipFile("an array lies before its start")
            yield archive
    except (zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError) as error:
        raise damaged(path, f"it cannot be unpacked ({error})") from error


@contextmanager
def _entry(path: Path, name: str) -> Iterator[IO[bytes]]:
    with _archive(path) as archive, archive.open(name) as stream:
        yield stream


def _described(array: NpyArray) -> str:
    if array.dtype.hasobject:
        return "pickled objects (never loaded, as that can run code)"
    return f"{list(array.shape)} of {'/'.join(array.dtype.names or [array.dtype.name])}"


def _widened(dtype: np.dtype, added: dict[str, np.dtype]) -> np.dtype:
    """A type that holds the array's values and the added ones."""
    if dtype.names:
        return np.dtype([*((name, dtype[name]) for name in dtype.names), *added.items()]) if added else dtype
    keeps = not added or (dtype.kind == "f" and dtype.itemsize >= 4)
    return dtype if keeps else np.result_type(dtype, *added.values())
