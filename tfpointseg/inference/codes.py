"""Class codes in bulk. Nearly all fit a byte, which makes them quick to copy and to count."""

from collections import Counter
from collections.abc import Iterable

import numpy as np

from tfpointseg.datasets import DataSpec


def narrowed(codes: np.ndarray) -> np.ndarray:
    return codes.astype(np.uint8) if codes.min(initial=0) >= 0 and codes.max(initial=0) < 256 else codes


def among(values: np.ndarray, codes: Iterable[int]) -> np.ndarray:
    listed = np.array(list(codes), np.int64)
    return (
        np.isin(np.arange(256), listed).take(values) if values.dtype == np.uint8 else np.isin(values, listed)
    )


def written_codes(classes: np.ndarray, spec: DataSpec) -> np.ndarray:
    """The user's codes for class indices. `UNLABELLED` indexes the last entry."""
    return narrowed(np.append(spec.output_codes, spec.unlabelled_code)).take(classes)


def count_codes(codes: np.ndarray) -> Counter[int]:
    if codes.dtype == np.uint8:
        return +Counter(dict(enumerate(np.bincount(codes).tolist())))
    values, counts = np.unique(codes, return_counts=True)
    return Counter(dict(zip(values.tolist(), counts.tolist(), strict=True)))
