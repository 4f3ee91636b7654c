"""XYZ, PTS, CSV and other delimited text."""

from collections.abc import Iterable
from functools import cached_property
from pathlib import Path
from typing import BinaryIO

import numpy as np

from tfpointseg.io.options import ReadOptions
from tfpointseg.io.row_file import RowFile
from tfpointseg.io.text_columns import NAMING_ADVICE
from tfpointseg.io.text_layout import read_layout
from tfpointseg.io.text_rows import TextRows


class TextFile(RowFile):
    """One point a line. A labelled copy keeps every byte but those of the class.

    Args:
        skip_damaged_lines: Leave out lines that hold a control byte, with a warning in place of an error.
    """

    naming_advice = NAMING_ADVICE

    def __init__(
        self, path: Path | str, options: ReadOptions | None = None, skip_damaged_lines: bool = False
    ) -> None:
        super().__init__(path, options)
        self.skip_damaged_lines = skip_damaged_lines

    @cached_property
    def _layout(self) -> tuple[bytes, bool, TextRows]:
        return read_layout(self.path, self.options, self.skip_damaged_lines)

    @property
    def rows(self) -> TextRows:
        return self._layout[2]

    @property
    def has_header(self) -> bool:
        return self._layout[1]

    def field_names(self) -> Iterable[str]:
        return self.rows.names

    def holds_floats(self, name: str) -> bool:
        return True

    def unnamed_columns(self, confidence: bool, height: bool = False) -> tuple[str, ...]:
        return () if self.has_header else (*self.rows.names, *self.edit(confidence, height).added)

    def write_header(self, output: BinaryIO, added: dict[str, np.dtype]) -> None:
        preamble, delimiter = self._layout[0], self.rows.delimiter
        names = preamble.rstrip(b"\r\n \t" + delimiter.encode())
        more = "".join(delimiter + name for name in added) if self.has_header else ""
        output.writelines([names, more.encode(), preamble[len(names) :]])
