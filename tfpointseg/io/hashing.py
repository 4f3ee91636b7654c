"""A quick hash of integer coordinates, by which samples are drawn whatever the order of the points."""

import numpy as np

_ODD_NUMBERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0xD6E8FEB86659FD93], np.uint64)


def hash_columns(*columns: np.ndarray) -> np.ndarray:
    """uint64 `[n]`, from up to three int64 `[n]` columns."""
    mixed = columns[0].view(np.uint64) * _ODD_NUMBERS[0]
    for column, factor in zip(columns[1:], _ODD_NUMBERS[1:], strict=False):
        mixed += column.view(np.uint64) * factor
    mixed ^= mixed >> np.uint64(29)
    mixed *= _ODD_NUMBERS[0]
    return mixed
