"""Choosing a fifth of the data for `val`, so that each class is on both sides where it can be."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np

from tfpointseg.datasets.areas import AreaSplit, Rectangle
from tfpointseg.datasets.inspection import FileSummary
from tfpointseg.errors import UserError

_VAL_SHARE = 0.2
# Large blocks are tried first: near a border, val shares objects with train and flatters.
_BLOCK_COUNTS = (5, 10, 20, 40)
_MOST_CANDIDATES = 5_000
_GAP_BETWEEN_SCENES = 0.25  # of the extent
_MOST_SCENES_TO_MIX = 500
_FAIR_SHARES = (0.04, 0.6)


@dataclass
class Choice:
    """The parts that go to `val`, and the share of each class's points that they hold."""

    parts: np.ndarray
    shares: np.ndarray

    @property
    def on_both_sides(self) -> np.ndarray:
        return (self.shares > 0) & (self.shares < 1 - 1e-9)

    @property
    def merit(self) -> tuple[int, int]:
        """The number of classes on both sides, then the number with a fair share on each."""
        fair = (self.shares >= _FAIR_SHARES[0]) & (self.shares <= _FAIR_SHARES[1])
        return int(self.on_both_sides.sum()), int(fair.sum())


def _best(counts: np.ndarray, candidates: np.ndarray) -> Choice:
    """Given points by part and class, the best of the rows of part numbers."""
    totals = counts.sum(axis=0).clip(min=1)
    choices = (Choice(parts, counts[parts].sum(axis=0) / totals) for parts in candidates)
    return max(choices, key=lambda choice: (*choice.merit, -np.square(choice.shares - _VAL_SHARE).sum()))


def _subsets(parts: int) -> np.ndarray:
    """The ways to hold out a fifth of the parts, or a random choice of them."""
    size = max(1, round(parts * _VAL_SHARE))
    if comb(parts, size) <= _MOST_CANDIDATES:
        return np.array(list(combinations(range(parts), size)))
    return np.sort(np.random.default_rng(0).random((_MOST_CANDIDATES, parts)).argsort()[:, :size])


def split_by_scene(summaries: Sequence[FileSummary], codes: Sequence[int]) -> Choice:
    """Holds out whole rooms or sweeps: consecutive ones if it can, as neighbours often see the same place."""
    counts = np.array([[summary.code_counts[code] for code in codes] for summary in summaries])
    run = max(1, round(len(summaries) * _VAL_SHARE))
    starts = np.arange(0, len(summaries) - run + 1, max(1, run // 20))
    choices = [_best(counts, starts[:, None] + np.arange(run))]
    if len(summaries) <= _MOST_SCENES_TO_MIX:
        choices.append(_best(counts, _subsets(len(summaries))))
    return max(choices, key=lambda choice: choice.merit[0])


def extent_of(summaries: Sequence[FileSummary]) -> np.ndarray:
    """A rectangle of whole metres around the files."""
    corners = np.concatenate([it.file.info.bounds for it in summaries if it.file.info.bounds is not None])
    return np.concatenate([np.floor(corners.min(axis=0)[:2]) - 1, np.ceil(corners.max(axis=0)[:2]) + 1])


def split_by_area(summaries: Sequence[FileSummary], codes: Sequence[int]) -> tuple[AreaSplit, Choice]:
    """Cuts the area into blocks of equally many points, and holds out some. `codes` are ascending."""
    sample = np.concatenate([summary.sample for summary in summaries])
    sample = sample[np.isin(sample["code"], codes)]
    extent = extent_of(summaries)

    options = []
    for count in _BLOCK_COUNTS:
        rectangles, blocks = zip(*_cut(sample, extent, count), strict=True)
        if len(blocks) < 2:
            raise UserError(
                "The labelled points lie at one spot, so no area can be held out. Add more scans."
            )
        counts = np.array(
            [np.bincount(np.searchsorted(codes, it["code"]), it["weight"], len(codes)) for it in blocks]
        )
        choice = _best(counts, _subsets(len(blocks)))
        options.append((AreaSplit(val=tuple(rectangles[part] for part in choice.parts)), choice))
        if min(choice.merit) == len(codes):
            break
    return max(options, key=lambda option: option[1].merit)


def _cut(sample: np.ndarray, box: np.ndarray, count: int) -> Iterator[tuple[Rectangle, np.ndarray]]:
    """Cuts a box in two until there are `count` blocks, or it cannot be cut."""
    axis, border = _find_border(sample, count)
    before = sample["xy"][:, axis] < border
    if count == 1 or before.all() or not before.any():
        yield tuple(box.tolist()), sample
        return
    first_count = int(np.clip(round(count * np.average(before, weights=sample["weight"])), 1, count - 1))
    first, second = box.copy(), box.copy()
    first[2 + axis] = second[axis] = border
    yield from _cut(sample[before], first, first_count)
    yield from _cut(sample[~before], second, count - first_count)


def _find_border(sample: np.ndarray, count: int) -> tuple[int, float]:
    """Across the points' longer side: between separate scenes if there are any, or else near the middle."""
    low, middle, high = np.quantile(
        sample["xy"],
        (0.02, count // 2 / count, 0.98),
        axis=0,
        weights=sample["weight"],
        method="inverted_cdf",
    )
    axis = int((high - low).argmax())
    along = np.sort(sample["xy"][:, axis].clip(low[axis], high[axis]))
    gaps = np.diff(along, append=along[-1])
    between_scenes = gaps.max() > _GAP_BETWEEN_SCENES * (high - low)[axis]
    return axis, round(float(along[gaps.argmax()] + gaps.max() / 2 if between_scenes else middle[axis]), 2)
