"""The rule that turns scores into a verdict on a claim."""

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

HOLDS, FAILS, UNKNOWN = "holds", "does not hold here", "cannot be told"
# Where a claim puts a difference of mIoU.
BETTER, LEVEL = (0.0, math.inf), (-0.01, 0.01)
_LEAST_SEEDS = 3


class Difference(NamedTuple):
    """Of two means over seeds, with half the width of Welch's 95% interval."""

    mean: float
    spread: float

    @classmethod
    def of(cls, first: Sequence[float], second: Sequence[float]) -> "Difference":
        mean = float(np.mean(first) - np.mean(second))
        if min(len(first), len(second)) < _LEAST_SEEDS:
            return cls(mean, math.inf)
        return cls(mean, stats.ttest_ind(first, second, equal_var=False).confidence_interval().high - mean)

    def __str__(self) -> str:
        return f"{self.mean:+.3f} ± {self.spread:.3f}"


def verdict(by_budget: Sequence[Difference], claimed: tuple[float, float]) -> str:
    """At both of the two largest budgets, the interval must lie wholly inside the claim, or outside it."""
    (least, most), last = claimed, [(it.mean - it.spread, it.mean + it.spread) for it in by_budget[-2:]]
    if len(last) < 2:
        return UNKNOWN
    if all(least < low and high < most for low, high in last):
        return HOLDS
    if all(high < least for _, high in last) or all(low > most for low, _ in last):
        return FAILS
    return UNKNOWN


def overall(verdicts: Iterable[str]) -> str:
    """That of the datasets which can tell, if they agree."""
    told = set(verdicts) - {UNKNOWN}
    return told.pop() if len(told) == 1 else UNKNOWN


def mean_and_each(values: Sequence[float]) -> str:
    return f"{np.mean(values):.3f} ({', '.join(f'{value:.3f}' for value in values)})"
