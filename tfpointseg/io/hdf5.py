"""HDF5: a table of points, a dataset for each field, or PointNet's stack of blocks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path, PurePosixPath

import h5py
import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.batches import Columns, LabelQueue, rebatch_columns
from tfpointseg.io.binary_rows import scalar_dtypes
from tfpointseg.io.damage import damaged, opened
from tfpointseg.io.field_file import Edit, FieldFile
from tfpointseg.io.fields import AXES, COLOURS, Fields, plain, role_of
from tfpointseg.io.point_file import CHUNK_SIZE, Chunk
from tfpointseg.io.text_columns import name_columns
from tfpointseg.paths import copy_file, in_bucket

_TABLES = ("xyz", "points", "coords", "coord", "coordinates", "pos", "positions", "vertices", "data")
_TRIPLES = dict.fromkeys(("rgb", "color", "colors", "colour", "colours"), COLOURS)
_POINTNET = (*AXES, *COLOURS, "room_x", "room_y", "room_z")
# The points of a block are read together.
MAX_BLOCK_POINTS = 10_000_000
_BLANK_VALUES = 3_000_000


@dataclass(frozen=True)
class _Source:
    """Where a field is: a dataset and, within it, a column's index or a member's name."""

    dataset: str
    dtype: np.dtype
    part: int | str | None = None


@dataclass(frozen=True)
class _Layout:
    """`shape` is `(points,)` or `(blocks, points)`; `taken` holds every name in the points' group."""

    group: PurePosixPath
    shape: tuple[int, ...]
    sources: dict[str, _Source]
    taken: tuple[str, ...]

    def slices(self) -> Iterator[slice]:
        step = max(1, CHUNK_SIZE // max(1, math.prod(self.shape[1:])))
        return (slice(first, min(first + step, self.shape[0])) for first in range(0, self.shape[0], step))


class Hdf5File(FieldFile):
    """Each block of a stack is a scene of its own."""

    @contextmanager
    def _opened(self) -> Iterator[h5py.File]:
        try:
            with (
                opened(self.path) as stream,
                h5py.File(stream if in_bucket(self.path) else self.path, "r", locking=False) as file,
            ):
                yield file
        except (OSError, RuntimeError, KeyError) as error:
            raise damaged(self.path, f"HDF5 cannot read it ({error})") from error

    @cached_property
    def _layout(self) -> _Layout:
        with self._opened() as file:
            groups = [file]
            file.visititems(lambda _, item: groups.append(item) if isinstance(item, h5py.Group) else None)
            layouts = [layout for group in groups if (layout := self._layout_of(group))]
        if len(layouts) != 1:
            found = (
                f"has points in {len(layouts)} groups" if layouts else "has no points that can be recognised"
            )
            raise FileError(
                self.path,
                f"{found}. Store one cloud, as datasets x, y and z or as an [n, 3] dataset named xyz.",
            )
        return layouts[0]

    def _layout_of(self, group: h5py.Group) -> _Layout | None:
        # Data kept in other files is left alone: writing the copy would change those files.
        items = {
            name: group[name] for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)
        }
        datasets = {
            name: item
            for name, item in items.items()
            if isinstance(item, h5py.Dataset) and item.ndim and not item.is_virtual and not item.external
        }
        shape, sources = self._coordinates(datasets)
        if not shape:
            return None
        if math.prod(shape[1:]) > MAX_BLOCK_POINTS:
            raise FileError(
                self.path, f"has blocks of over {MAX_BLOCK_POINTS:,} points. Store them as [n, 3]."
            )
        used = {source.dataset for source in sources.values()}
        for name, dataset in datasets.items():
            if dataset.name in used:
                if not _is_written(dataset):
                    raise damaged(
                        self.path, f"it claims {math.prod(shape):,} points, but not all were written"
                    )
            elif dataset.dtype.kind in "iuf" and dataset.shape == shape:
                sources[name] = _Source(dataset.name, dataset.dtype)
            elif dataset.dtype.kind in "iuf" and dataset.shape == (*shape, 1):
                sources[name] = _Source(dataset.name, dataset.dtype, 0)
            elif dataset.dtype.kind in "iuf" and dataset.shape == (*shape, 3) and plain(name) in _TRIPLES:
                sources |= _columns(dataset, _TRIPLES[plain(name)])
        return _Layout(PurePosixPath(group.name), shape, sources, tuple(group))

    def _coordinates(self, datasets: dict[str, h5py.Dataset]) -> tuple[tuple[int, ...], dict[str, _Source]]:
        """The shape of the cloud, and the fields of the dataset that holds x."""
        for name, dataset in datasets.items():
            members = scalar_dtypes(dataset.dtype)
            if dataset.ndim == 1 and len(Fields.among(members).xyz) == 3:
                return dataset.shape, {each: _Source(dataset.name, members[each], each) for each in members}
            if dataset.ndim == 1 and dataset.dtype.kind in "iuf" and role_of(name) in ("x", "longitude"):
                return dataset.shape, {name: _Source(dataset.name, dataset.dtype)}
        by_name = {plain(name): dataset for name, dataset in datasets.items()}
        for table in (by_name[name] for name in _TABLES if name in by_name):
            if table.dtype.kind not in "iuf" or table.ndim not in (2, 3) or not 3 <= table.shape[-1] <= 1000:
                continue
            if table.ndim == 3 and table.shape[-1] == 9 and len(self.options.columns or ()) != 9:
                return table.shape[:-1], _columns(table, _POINTNET)
            sample = table[(slice(100),) * (table.ndim - 1)].reshape(-1, table.shape[-1])
            return table.shape[:-1], _columns(table, name_columns(self.path, sample, self.options))
        return (), {}

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        return {name: source.dtype for name, source in self._layout.sources.items()}

    def field_names(self) -> Iterable[str]:
        return [*self.dtypes, *self._layout.taken]

    def read_columns(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        return rebatch_columns(self._read_slices({name: self._layout.sources[name] for name in names}), size)

    def _read_slices(self, sources: dict[str, _Source]) -> Iterator[Columns]:
        with self._opened() as file:
            for rows in self._layout.slices():
                values = {name: file[name][rows] for name in {source.dataset for source in sources.values()}}
                yield {name: _part(values[each.dataset], each).ravel() for name, each in sources.items()}

    def chunks(self, features: Sequence[str] = (), size: int = CHUNK_SIZE) -> Iterator[Chunk]:
        for index, chunk in enumerate(super().chunks(features, size)):
            if len(self._layout.shape) == 2:
                chunk = replace(chunk, scene=(index * size + np.arange(len(chunk))) // self._layout.shape[1])
            yield chunk

    def write_copy(self, output: Path, edit: Edit, labels: LabelQueue) -> None:
        layout = self._layout
        sources = dict(layout.sources)
        copy_file(self.path, output)
        with h5py.File(output, "r+", locking=False) as file:
            for name, dtype in edit.added.items():
                sources[name] = _Source(
                    file.create_dataset(str(layout.group / name), layout.shape, dtype).name, dtype
                )
            for rows in layout.slices():
                shape = (rows.stop - rows.start, *layout.shape[1:])
                for name, values in edit.values(labels.take(math.prod(shape))).items():
                    dataset = file[sources[name].dataset]
                    block = dataset[rows]
                    _part(block, sources[name])[:] = values.reshape(shape)
                    dataset[rows] = block


def _is_written(dataset: h5py.Dataset) -> bool:
    """HDF5 reads what was never written as the fill value, however much of it a small file claims."""
    if dataset.chunks:
        return dataset.id.get_num_chunks() >= math.prod(
            math.ceil(length / chunk) for length, chunk in zip(dataset.shape, dataset.chunks, strict=True)
        )
    # Unchunked storage is claimed whole at the first write, so only a long blank end shows the rest.
    rows = math.ceil(_BLANK_VALUES / max(1, math.prod(dataset.shape[1:])))
    if len(dataset) > rows and (dataset[-rows:] == dataset.fillvalue).all():
        return False
    return bool(dataset.id.get_storage_size() or not dataset.size)


def _columns(dataset: h5py.Dataset, names: Sequence[str]) -> dict[str, _Source]:
    return {name: _Source(dataset.name, dataset.dtype, column) for column, name in enumerate(names) if name}


def _part(values: np.ndarray, source: _Source) -> np.ndarray:
    if source.part is None:
        return values
    return values[source.part] if isinstance(source.part, str) else values[..., source.part]
