"""The points that no model may see, besides those that their file withholds."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from tfpointseg.datasets.areas import AreaSplit
from tfpointseg.io.point_file import NOISE_CODES, Chunk


def withhold_noise(chunk: Chunk, but: Collection[int] = ()) -> Chunk:
    """Withholds the points already coded as noise, `but` for those with these codes."""
    if chunk.noise is None:
        return chunk
    if (shown := [code for code in NOISE_CODES if code in but]) and chunk.codes is not None:
        return _withhold(chunk, chunk.noise & ~np.isin(chunk.codes, shown))
    return _withhold(chunk, chunk.noise)


def restrict_to_split(chunk: Chunk, areas: AreaSplit | None, split: str) -> Chunk:
    """Withholds the points of other splits, so that they do not even serve as a margin."""
    return chunk if areas is None else _withhold(chunk, ~areas.selects(split, chunk.xyz))


def _withhold(chunk: Chunk, rows: np.ndarray) -> Chunk:
    return replace(chunk, withheld=rows if chunk.withheld is None else rows | chunk.withheld)
