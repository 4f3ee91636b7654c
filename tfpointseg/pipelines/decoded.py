"""Keeps the chunks of a file whose spacing is measured, since decoding it again would take far longer."""

import io
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tfpointseg.io import Chunk
from tfpointseg.paths import as_path, creating

CHUNK_SIZE = 500_000


class DecodedChunk(NamedTuple):
    """A file of one NumPy array after another, and the `Chunk` field that each is."""

    address: str
    fields: list[str]


def save_chunk(chunk: Chunk, path: Path) -> DecodedChunk:
    arrays = {name: array for name, array in vars(replace(chunk, records=None)).items() if array is not None}
    with creating(path) as file:
        for array in arrays.values():
            np.lib.format.write_array(file, array, allow_pickle=False)
    return DecodedChunk(str(path), list(arrays))


def load_chunks(saved: list[DecodedChunk]) -> Iterator[Chunk]:
    for address, fields in saved:
        with io.BytesIO(as_path(address).read_bytes()) as file:
            yield Chunk(**{name: np.lib.format.read_array(file, allow_pickle=False) for name in fields})
