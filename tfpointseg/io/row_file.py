"""Formats that are a header followed by rows: text, PLY and PCD."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO, Protocol

import numpy as np

from tfpointseg.io.batches import Columns, LabelQueue
from tfpointseg.io.field_file import Edit, FieldFile

# A header that has not ended by here never will.
MAX_HEADER_BYTES = 1 << 20


class Rows(Protocol):
    """Everything in a file from its first point on."""

    @property
    def dtypes(self) -> dict[str, np.dtype]: ...

    def read(self, names: Sequence[str], size: int) -> Iterator[Columns]: ...

    def copy(self, output: BinaryIO, edit: Edit, labels: LabelQueue) -> None: ...


class RowFile(FieldFile):
    @property
    @abstractmethod
    def rows(self) -> Rows: ...

    @abstractmethod
    def write_header(self, output: BinaryIO, added: dict[str, np.dtype]) -> None:
        """Copies what precedes the rows, declaring the added fields."""

    @property
    def dtypes(self) -> dict[str, np.dtype]:
        return self.rows.dtypes

    def read_columns(self, names: Sequence[str], size: int) -> Iterator[Columns]:
        return self.rows.read(names, size)

    def write_copy(self, output: Path, edit: Edit, labels: LabelQueue) -> None:
        with output.open("wb") as stream:
            self.write_header(stream, edit.added)
            self.rows.copy(stream, edit, labels)


def line_end(line: bytes) -> bytes:
    return line[len(line.rstrip(b"\r\n")) :]
