"""What a dataset's points mean: classes, their codes in the files, features and how to read them."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, model_validator

from tfpointseg.errors import FileError
from tfpointseg.io import ReadOptions

IGNORED = -1
# The class index of a point that no model saw.
UNLABELLED = -1
_UNDECLARED = -2
_LARGEST_LOOKUP_TABLE = 1 << 20
_CODES_SHOWN = 10

Code = Annotated[int, Field(ge=-(2**31), lt=2**32)]
Metres = Annotated[float, Field(gt=0, allow_inf_nan=False)]
SceneMode = Literal["auto", "survey", "separate"]


def membership(classes: int, sets: Sequence[Sequence[int]]) -> np.ndarray:
    """bool `[labels, classes]`: the classes that each label allows."""
    return np.array([*np.eye(classes, dtype=bool), *(np.isin(range(classes), members) for members in sets)])


def _first_free_code(fields: dict[str, Any]) -> int:
    taken = {code for codes in fields.get("classes", {}).values() for code in codes}
    if 0 not in taken:
        return 0
    taken.update(fields.get("ignore", ()))
    return min(set(range(len(taken) + 1)) - taken)


class Schema(BaseModel):
    """The part of a dataset that does not depend on where its files are.

    Attributes:
        classes: Each class's codes in the files; predictions carry the first. The order of the classes is
            the order of a model's channels, so serialise it without sorting keys.
        any_of: Codes that, in the files, only narrow a point down to a set of classes. That holds even for
            a class's own code, which predictions still carry.
        ignore: Codes that are neither learned nor scored.
        ignore_others: Whether undeclared codes are ignored too, rather than refused.
        unlabelled_code: Written for a point that cannot be labelled; never a class's code.
        layout: The benchmark whose folder structure the files follow.
        extensions: Unusual file extensions of this dataset, which count as point files in a folder.
        scenes: Which files form a scene, and so give each other context.
        score_voxel_size: The voxel size of the benchmark's per-voxel accuracy, if it has one.
    """

    model_config = ConfigDict(frozen=True, extra="forbid")

    name: str
    classes: dict[str, tuple[Code, ...]]
    any_of: dict[Code, tuple[str, ...]] = Field(default={}, exclude_if=lambda sets: not sets)
    ignore: tuple[Code, ...] = ()
    ignore_others: bool = False
    features: tuple[str, ...] = ()
    unlabelled_code: Code = Field(default_factory=_first_free_code)
    layout: str | None = None
    reading: ReadOptions = ReadOptions()
    extensions: tuple[str, ...] = ()
    scenes: SceneMode = "auto"
    score_voxel_size: Metres | None = None

    @model_validator(mode="after")
    def _check_codes_and_features(self) -> Self:
        if not self.classes:
            raise ValueError("`classes` is empty; list each class with its codes, such as `ground: [2]`")
        owners = dict.fromkeys(self.ignore, "`ignore`")
        for name, codes in self.classes.items():
            if not codes:
                raise ValueError(f"class '{name}' has no code; give it one, such as `{name}: [2]`")
            owner = f"class '{name}'"
            for code in codes:
                if owners.setdefault(code, owner) != owner:
                    raise ValueError(f"code {code} is in both {owners[code]} and {owner}; keep it in one")
            if self.unlabelled_code in codes:
                raise ValueError(
                    f"`unlabelled_code` {self.unlabelled_code} is a code of {owner}; choose a free one"
                )
        if len(set(self.features)) < len(self.features):
            raise ValueError(f"`features` names a feature twice: {', '.join(self.features)}")
        return self

    @model_validator(mode="after")
    def _check_sets(self) -> Self:
        for code, names in self.any_of.items():
            if unknown := [name for name in names if name not in self.classes]:
                raise ValueError(
                    f"`any_of` gives code {code} the class '{unknown[0]}', which `classes` lacks"
                )
            if len(set(names)) < 2:
                raise ValueError(f"`any_of` needs two or more classes for code {code}; else use `classes`")
            if code in self.ignore:
                raise ValueError(f"code {code} is in both `ignore` and `any_of`; keep it in one")
        return self

    @property
    def sets(self) -> list[list[int]]:
        """The class indices of each of `any_of`."""
        return [sorted({self.class_names.index(name) for name in names}) for names in self.any_of.values()]

    @property
    def label_names(self) -> list[str]:
        """A label is a class or, after those, one of the `sets`."""
        return [*self.classes, *(" or ".join(names) for names in self.any_of.values())]

    @property
    def membership(self) -> np.ndarray:
        return membership(len(self.classes), self.sets)

    @property
    def class_names(self) -> list[str]:
        return list(self.classes)

    @property
    def class_codes(self) -> set[int]:
        """Every code that belongs to a class."""
        return {code for codes in self.classes.values() for code in codes}

    @property
    def known_codes(self) -> set[int]:
        """Every code that belongs to a class or stands for a set."""
        return {*self.class_codes, *self.any_of}

    @property
    def output_codes(self) -> np.ndarray:
        """int64 [classes]: the code that is written for each class index."""
        return np.array([codes[0] for codes in self.classes.values()], np.int64)

    def class_indices(self, codes: np.ndarray, source: object) -> np.ndarray:
        """Turns a file's codes into int16 labels: class indices, then `sets`, and -1 where ignored.

        Raises:
            FileError: For `source`, if a code is neither a class's nor ignored.
        """
        codes = np.asarray(codes, np.int64)
        if not codes.size:
            return np.empty(codes.shape, np.int16)
        known = dict.fromkeys(self.ignore, IGNORED)
        known |= {code: index for index, own in enumerate(self.classes.values()) for code in own}
        known |= {code: index for index, code in enumerate(self.any_of, len(self.classes))}
        other = IGNORED if self.ignore_others else _UNDECLARED
        highest = int(codes.max())
        if codes.min() >= 0 and highest < _LARGEST_LOOKUP_TABLE:
            table = np.full(highest + 1, other, np.int16)
            for code, index in known.items():
                if 0 <= code <= highest:
                    table[code] = index
            indices = table[codes]
        else:
            distinct, inverse = np.unique(codes, return_inverse=True)
            indices = np.array([known.get(code, other) for code in distinct.tolist()], np.int16)[inverse]
        if indices.min() == _UNDECLARED:
            raise FileError(source, self._describe_undeclared(codes[indices == _UNDECLARED]))
        return indices

    def _describe_undeclared(self, codes: np.ndarray) -> str:
        distinct, counts = np.unique(codes, return_counts=True)
        listed = [
            f"{code} ({count:,} point{'s' * (count != 1)})"
            for code, count in zip(distinct[:_CODES_SHOWN], counts.tolist(), strict=False)
        ]
        if len(distinct) > _CODES_SHOWN:
            listed.append(f"and {len(distinct) - _CODES_SHOWN:,} more")
        return (
            f"holds class codes that dataset '{self.name}' does not declare: {', '.join(listed)}. "
            "Add each to a class or to `ignore` in the dataset file."
        )


class DataSpec(Schema):
    """A schema with the scale measured on the training files. It travels inside each model.

    Attributes:
        voxel_size: The cell size, in metres, to which points are thinned.
        spacing: The finest and the coarsest point spacing among the training files, in metres.
        optional_features: Features that the model is meant to do without. Input that lacks one, or holds it
            as a constant, is labelled rather than refused.
    """

    voxel_size: Metres
    spacing: tuple[Metres, Metres] | None = None
    optional_features: tuple[str, ...] = Field(default=(), exclude_if=lambda names: not names)
