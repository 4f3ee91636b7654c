"""Rows of fixed size, as binary PLY and PCD store them."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tfpointseg.io.batches import Columns, LabelQueue
from tfpointseg.io.damage import damaged, opened
from tfpointseg.io.field_file import Edit

# Bounds the memory that very wide rows take.
COPY_BYTES = 16 << 20


@dataclass(frozen=True)
class BinaryRows:
    """`count` records from byte `start`. They are read, not mapped: mapped pages count as resident."""

    path: Path
    start: int
    count: int
    record: np.dtype
    byte_order: str = "<"

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        return scalar_dtypes(self.record)

    def read(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        with opened(self.path, self.start) as stream:
            for records in self._records(stream, size):
                yield {name: records[name] for name in names}

    def copy(self, output: BinaryIO, edit: Edit, labels: LabelQueue) -> None:
        with opened(self.path, self.start) as stream:
            for records in self._records(stream, max(1, COPY_BYTES // self.record.itemsize)):
                output.write(edited(records, edit, labels, self.byte_order).view(np.uint8).data)
            shutil.copyfileobj(stream, output)

    def _records(self, stream: BinaryIO, size: int) -> Iterator[np.ndarray]:
        for first in range(0, self.count, size):
            wanted = min(size, self.count - first)
            records = np.empty(wanted, self.record)
            if stream.readinto(records.view(np.uint8)) < records.nbytes:  # type: ignore[attr-defined]
                raise damaged(self.path, "it is cut short")
            yield records


def scalar_dtypes(record: np.dtype) -> dict[str, np.dtype]:
    return {name: record[name] for name in record.names or () if record[name].kind in "iuf"}


def edited(records: np.ndarray, edit: Edit, labels: LabelQueue, byte_order: str = "<") -> np.ndarray:
    """The records with their labels. They are changed in place unless a field is added."""
    records = widened(
        records, {name: np.dtype(byte_order + dtype.str[1:]) for name, dtype in edit.added.items()}
    )
    for name, values in edit.values(labels.take(len(records))).items():
        records[name] = values
    return records


def widened(records: np.ndarray, added: dict[str, np.dtype]) -> np.ndarray:
    """The same records, byte for byte, followed by unset fields."""
    if not added:
        return records
    own = [(name, records.dtype[name]) for name in records.dtype.names or ()]
    wide = np.empty(len(records), [*own, *added.items()])
    raw = np.dtype((np.void, records.itemsize))
    np.ndarray(len(records), raw, wide.data, strides=wide.strides)[:] = records.view(raw)
    return wide
