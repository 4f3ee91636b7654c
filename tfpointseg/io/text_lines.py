"""Blocks of whole lines of text, and where their cells lie, with no Python loop over lines."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tfpointseg.errors import FileError
from tfpointseg.io.damage import opened

BLOCK_BYTES = 4 << 20
SPACE, TAB, LF, CR, QUOTE = b' \t\n\r"'


@dataclass
class Lines:
    """Whole lines with their line ends. `first` is the first one's number in the file."""

    data: bytes
    first: int

    @cached_property
    def octets(self) -> np.ndarray:
        return np.frombuffer(self.data, np.uint8)

    @cached_property
    def offsets(self) -> np.ndarray:
        """Where each line starts, and then where the last one ends."""
        ends = self.octets == LF
        if b"\r" in self.data:
            ends[:-1] |= (self.octets[:-1] == CR) & ~ends[1:]
        ends[-1] = True
        return np.concatenate([[0], np.flatnonzero(ends) + 1])

    @cached_property
    def array(self) -> pa.Array:
        return _pieces(self.data, self.offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def matching(self, pattern: str) -> np.ndarray:
        return pc.match_substring_regex(self.array, pattern).to_numpy(zero_copy_only=False)

    def select(self, rows: np.ndarray) -> np.ndarray:
        """The bytes of the lines with these ascending indices."""
        return self.octets if len(rows) == len(self) else _content(self.array.take(rows))

    def cell_edges(self, delimiter: str) -> tuple[np.ndarray, np.ndarray]:
        """Where every cell of every line starts and ends."""
        data = self.octets
        breaks = (data == SPACE) | (data == TAB) if delimiter == " " else data == ord(delimiter)
        if b'"' in self.data:
            quotes = np.bitwise_xor.accumulate(data == QUOTE)
            breaks &= quotes == np.repeat(
                np.append(False, quotes[self.offsets[1:-1] - 1]), np.diff(self.offsets)
            )
        breaks |= (data == LF) | (data == CR)
        if delimiter == " ":
            edges = np.flatnonzero(np.diff(breaks, prepend=True, append=True))
            return edges[::2], edges[1::2]
        ends = np.append(np.flatnonzero(breaks), len(data))
        return np.append(0, ends[:-1] + 1), ends

    def trimmed(self, starts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The same cells without the spaces and quotes around their values."""
        for edge, look, step in ((starts, 0, 1), (ends, -1, -1)):
            moving = np.arange(len(edge))
            while len(moving := moving[starts[moving] < ends[moving]]):
                moving = moving[np.isin(self.octets[edge[moving] + look], (SPACE, TAB, QUOTE))]
                edge[moving] += step
        return starts, ends

    def replaced(self, edits: list[tuple[np.ndarray, np.ndarray, pa.Array]]) -> np.ndarray:
        """The bytes with spans replaced. Edits go left to right, with a start, end and text a row."""
        spans = np.stack([edge for starts, ends, _ in edits for edge in (starts, ends)], axis=1)
        pieces = _pieces(self.data, np.concatenate([[0], spans.ravel(), [len(self.data)]]))
        order = np.arange(len(pieces))
        order[1::2] = len(pieces) + np.arange(spans.size // 2).reshape(len(edits), -1).T.ravel()
        texts = [text.cast(pa.large_binary()) for _, _, text in edits]
        return _content(pa.concat_arrays([pieces, *texts]).take(order))


def read_lines(path: Path, start: int, first: int) -> Iterator[Lines]:
    """Yields a file from byte `start`, where line `first` begins."""
    with opened(path, start) as stream:
        rest = b""
        while block := stream.read(BLOCK_BYTES):
            data = rest + block
            # A CR at the very end may be half of a CRLF.
            cut = max(data.rfind(b"\n"), data.rfind(b"\r", 0, -1)) + 1
            if len(data) - cut > BLOCK_BYTES:
                raise FileError(path, f"line {first} is megabytes long. Save the file with one point a line.")
            rest = data[cut:]
            if cut:
                yield (lines := Lines(data[:cut], first))
                first += len(lines)
        if rest:
            yield Lines(rest, first)


def single_spaced(data: np.ndarray) -> np.ndarray:
    """The same lines with one space between cells and none around them."""
    if (tabs := data == TAB).any():
        data = np.where(tabs, np.uint8(SPACE), data)
    for side in (slice(None, -2), slice(2, None)):
        padded = np.pad(data, 1, constant_values=LF)[side]
        spare = (data == SPACE) & ((padded == SPACE) | (padded == LF) | (padded == CR))
        if spare.any():
            data = data[~spare]
    return data


def _pieces(data: bytes, offsets: np.ndarray) -> pa.Array:
    buffers = [None, pa.py_buffer(offsets.astype(np.int64, copy=False)), pa.py_buffer(data)]
    return pa.Array.from_buffers(pa.large_binary(), len(offsets) - 1, buffers)


def _content(pieces: pa.Array) -> np.ndarray:
    _, offsets, data = pieces.buffers()
    return np.frombuffer(data, np.uint8, np.frombuffer(offsets, np.int64)[len(pieces)])
