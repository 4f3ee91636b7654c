"""Checks of constructor arguments."""

from collections.abc import Sequence


def require_positive(**arguments: float | Sequence[float]) -> None:
    for name, value in arguments.items():
        values = value if isinstance(value, Sequence) else [value]
        if not values or not all(item > 0 for item in values):
            raise ValueError(f"expected positive {name}, got {value}")


def require_same_length(**arguments: Sequence[object]) -> None:
    lengths = {name: len(values) for name, values in arguments.items()}
    if len(set(lengths.values())) > 1:
        raise ValueError(f"expected one entry a level in each list, got the lengths {lengths}")
