"""Naming the columns of a table that has no header."""

from pathlib import Path

import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.io.fields import AXES, COLOURS, Fields, role_of
from tfpointseg.io.options import ReadOptions
from tfpointseg.receipts import recorded_columns

NAMING_ADVICE = (
    " Name the columns with `columns: [x, y, z, ...]` in the dataset file or `--columns x,y,z,...`;"
    " call the class column `label`."
)
_NORMALS = ("nx", "ny", "nz")
# What follows x, y and z. A labelled copy has the class after these.
_BY_EXTENSION = {".xyzrgb": COLOURS, ".xyzi": ("intensity",), ".xyzn": _NORMALS}
_PTS = {4: ("intensity",), 6: COLOURS, 7: ("intensity", *COLOURS), 8: ("intensity", *COLOURS, "class")}


def name_columns(
    path: Path, sample: np.ndarray, options: ReadOptions, is_pts: bool = False
) -> tuple[str, ...]:
    """Names each column of `sample`, the first rows, or refuses. A column that may be anything gets ''."""
    width = sample.shape[1]
    declared = options.columns
    names = _declared(declared, sample, options.label) if declared else None
    names = names or _recorded(path, width) or _evident(path, sample, is_pts)
    if names:
        return names
    if declared:
        cause = f"has {width} columns that do not match the {len(declared)} declared ({', '.join(declared)})."
    else:
        cause = f"has {width} columns and no header that names x, y and z, so their meaning is ambiguous."
    raise FileError(path, cause + NAMING_ADVICE)


def _declared(columns: tuple[str, ...], sample: np.ndarray, label: str | None) -> tuple[str, ...] | None:
    spare = sample.shape[1] - len(columns)
    if spare == 0:
        colours = sample[:, [role_of(name) in COLOURS for name in columns]]
        # PTS has a signed intensity where other files have red.
        return None if (colours < 0).any() else columns
    fields = Fields.among(columns, label)
    if fields.label is None:
        return None
    before = columns[: columns.index(fields.label)]
    if spare == -1 and set(fields.xyz) <= set(before):
        # Either the class is absent or a column after it is, so those stay unnamed.
        return before + ("",) * (sample.shape[1] - len(before))
    last = sample[:, -1]
    if spare == 1 and ((last >= 0) & (last <= 1)).all() and (last % 1).any():
        return (*columns, "")  # The confidence of a labelled copy.
    return None


def _recorded(path: Path, width: int) -> tuple[str, ...] | None:
    columns = recorded_columns(path)
    return columns if len(columns) == width else None


def _evident(path: Path, sample: np.ndarray, is_pts: bool) -> tuple[str, ...] | None:
    width = sample.shape[1]
    if width == 3:
        return AXES
    if is_pts and width in _PTS:
        return (*AXES, *_PTS[width])
    rest = _BY_EXTENSION.get(path.suffix.lower())
    if rest is None and width >= 6:
        lengths = np.linalg.norm(sample[:, 3:6], axis=1)
        if np.allclose(lengths, 1, atol=0.01) and (sample[:, 3:6] % 1).any():
            return (*AXES, *_NORMALS) if width == 6 else None
    if rest is not None and width - 3 - len(rest) in (0, 1):
        return (*AXES, *rest, "class")[:width]
    return None
