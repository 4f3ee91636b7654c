"""What a user chooses about a prediction."""

import math
import operator
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from tfpointseg.datasets.schema import SceneMode
from tfpointseg.errors import UserError

# Metres. It bridges a roof 300 m wide.
_GROUND_REACH = 192.0

Codes = int | Iterable[int]


@dataclass(frozen=True)
class InputOptions:
    """How files meet the model.

    Attributes:
        scenes: Replaces the dataset's rule on which files give each other context.
        without: Features to treat as missing.
        any_spacing: Whether to accept a point spacing far from the training data's.
    """

    scenes: SceneMode | None = None
    without: tuple[str, ...] = ()
    any_spacing: bool = False


@dataclass(frozen=True)
class OutputOptions:
    """What labelled copies hold.

    Attributes:
        confidence: Whether to add a field with the model's confidence.
        keep: Codes that points keep if they already have them.
        only_from: If given, only points that have one of these codes change.
        only_to: If given, points change only into these codes, which are those after `recode`.
        recode: Pairs of a code of the model's and the code to write in its place.
        height: Whether to add a field with the height above the ground.
        vegetation_heights: If given, the metres above the ground at which codes 4 and 5 begin.
    """

    confidence: bool = False
    keep: tuple[int, ...] = ()
    only_from: tuple[int, ...] | None = None
    only_to: tuple[int, ...] | None = None
    recode: tuple[tuple[int, int], ...] = ()
    height: bool = False
    vegetation_heights: tuple[float, ...] = ()

    def __post_init__(self) -> None:
        if () in (self.only_from, self.only_to):
            raise UserError("--only-from and --only-to need at least one code.")
        targets: dict[int, int] = {}
        for code, target in self.recode:
            if targets.setdefault(code, target) != target:
                raise UserError(f"--recode turns {code} into both {targets[code]} and {target}. Keep one.")
        limits = self.vegetation_heights
        if limits and not (len(limits) == 2 and 0 <= limits[0] <= limits[1] < math.inf):
            raise UserError(
                "--vegetation-heights takes two heights in metres, the lower first, such as 0.5,2; "
                f"got {','.join(f'{limit:g}' for limit in limits)}."
            )

    @classmethod
    def of(
        cls,
        confidence: bool = False,
        keep: Codes = (),
        only_from: Codes | None = None,
        only_to: Codes | None = None,
        recode: Iterable[tuple[Codes, int]] = (),
        height: bool = False,
        vegetation_heights: Iterable[float] = (),
    ) -> Self:
        """Equal choices give equal options, and so the same receipt, however they are spelled."""
        return cls(
            bool(confidence),
            _sorted(keep),
            None if only_from is None else _sorted(only_from),
            None if only_to is None else _sorted(only_to),
            tuple(
                sorted(
                    {(code, operator.index(target)) for codes, target in recode for code in _sorted(codes)}
                )
            ),
            bool(height),
            tuple(map(float, vegetation_heights)),
        )

    @property
    def needs_heights(self) -> bool:
        return self.height or bool(self.vegetation_heights)

    @property
    def ground_reach(self) -> float:
        """How far around a point the written ground matters to it."""
        return _GROUND_REACH * self.needs_heights


def _sorted(codes: Codes) -> tuple[int, ...]:
    try:
        return tuple(sorted(set(map(operator.index, codes if isinstance(codes, Iterable) else [codes]))))
    except TypeError as error:
        raise UserError(f"Expected class codes as whole numbers, got {codes!r}.") from error
