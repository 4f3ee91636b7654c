"""HDF5: a table of points, a dataset for each field, or PointNet's stack of blocks."""

import math
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import h5py
import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.array_layout import Layout, Source, main_array, read_layout
from tfpointseg.io.batches import Columns, LabelQueue, rebatch_columns
from tfpointseg.io.damage import damaged, opened
from tfpointseg.io.field_file import Edit, FieldFile
from tfpointseg.io.point_file import CHUNK_SIZE, Chunk
from tfpointseg.paths import copy_file, in_bucket

_BLANK_VALUES = 3_000_000


@dataclass(frozen=True)
class _Group:
    """The group that holds the points. `taken` holds every name in it."""

    name: str
    layout: Layout
    taken: tuple[str, ...]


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
    def _group(self) -> _Group:
        with self._opened() as file:
            groups = [file]
            file.visititems(lambda _, item: groups.append(item) if isinstance(item, h5py.Group) else None)
            clouds = [cloud for group in groups if (cloud := self._cloud_in(group))]
        if len(clouds) != 1:
            found = (
                f"has points in {len(clouds)} groups" if clouds else "has no points that can be recognised"
            )
            raise FileError(
                self.path,
                f"{found}. Store one cloud, as datasets x, y and z or as an [n, 3] dataset named xyz.",
            )
        return clouds[0]

    def _cloud_in(self, group: h5py.Group) -> _Group | None:
        # Data kept in other files is left alone: writing the copy would change those files.
        items = {
            name: group[name] for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)
        }
        datasets = {
            name: item
            for name, item in items.items()
            if isinstance(item, h5py.Dataset) and item.ndim and not item.is_virtual and not item.external
        }
        if (main := main_array(datasets)) is None:
            return None
        layout = read_layout(self.path, datasets, main, self.options)
        if not _is_written(datasets[main]):
            raise damaged(
                self.path, f"it claims {math.prod(layout.shape):,} points, but not all were written"
            )
        return _Group(group.name, layout, tuple(group))

    @property
    def _layout(self) -> Layout:
        return self._group.layout

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        return self._layout.dtypes

    def field_names(self) -> Iterable[str]:
        return [*self.dtypes, *self._group.taken]

    def read_columns(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        return rebatch_columns(self._read_slices({name: self._layout.sources[name] for name in names}), size)

    def _read_slices(self, sources: dict[str, Source]) -> Iterator[Columns]:
        with self._opened() as file:
            group = file[self._group.name]
            for rows in self._layout.slices():
                values = {name: group[name][rows] for name in {source.array for source in sources.values()}}
                yield {name: each.view(values[each.array]).ravel() for name, each in sources.items()}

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
            group = file[self._group.name]
            for name, dtype in edit.added.items():
                group.create_dataset(name, layout.shape, dtype)
                sources[name] = Source(name, dtype)
            for rows in layout.slices():
                shape = (rows.stop - rows.start, *layout.shape[1:])
                for name, values in edit.values(labels.take(math.prod(shape))).items():
                    dataset = group[sources[name].array]
                    block = dataset[rows]
                    sources[name].view(block)[:] = values.reshape(shape)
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
