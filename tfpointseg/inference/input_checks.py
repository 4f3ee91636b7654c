"""Refuses input that a model would label wrongly without any sign of it."""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfpointseg.datasets import DataSpec, find_files
from tfpointseg.errors import FileError, UserError
from tfpointseg.io import Chunk, PointFile, ReadOptions
from tfpointseg.io.constant_features import constant_features, unrecorded
from tfpointseg.io.fields import COLOURS, RETURNS, STANDARD_FEATURES
from tfpointseg.io.text import TextFile

logger = logging.getLogger(__name__)

# Feet read as metres are 3.3 times too sparse. Denser input is thinned, so it gets more room.
_SPARSER = 2.5
_DENSER = 30.0
_MOST_UNKNOWN_CODES = 48
_GROUPS = {"colour": COLOURS, "color": COLOURS, "returns": RETURNS}


def find_inputs(paths: Sequence[Path], spec: DataSpec, reading: ReadOptions | None) -> list[PointFile]:
    """Opens files as the training data was opened, except that its unit says nothing about theirs."""
    inherited = spec.reading.model_copy(update={"units": None})
    return find_files(paths, spec.model_copy(update={"reading": inherited}), reading)


def features_left_out(without: Iterable[str], spec: DataSpec) -> frozenset[str]:
    """The features that the words of `--without` stand for."""
    names = frozenset(feature for word in without for feature in _GROUPS.get(word, (word,)))
    if unknown := sorted(names.difference(spec.features, STANDARD_FEATURES)):
        raise UserError(
            f"--without {unknown[0]} names no feature. The model uses: {', '.join(spec.features) or 'none'}."
        )
    return names


def check_file(file: PointFile, spec: DataSpec, without: Collection[str]) -> list[str]:
    """Refuses a file in a doubtful unit, or one that lacks a needed feature or holds it as a constant.

    Returns:
        The optional features that the model must do without in this file.
    """
    if not file.info.units_known and spec.reading.units not in (None, "m"):
        raise FileError(
            file.path, f"names no unit, and the training data was in {spec.reading.units}. Give --units."
        )
    used = [name for name in spec.features if name not in without] if file.info.points else []
    missing = file.missing_features(used) if used else []
    if refused := [name for name in missing if name not in spec.optional_features]:
        raise FileError(file.path, f"lacks {_remedy(refused)}")
    constant = constant_features(file, [name for name in used if name not in missing])
    needed = [name for name in constant if name not in spec.optional_features]
    if refused := unrecorded(needed):
        raise FileError(file.path, f"holds one value throughout for {_remedy(refused)}")
    if needed:
        logger.warning(
            "%s: holds one value throughout for %s. If the scanner recorded none, add --without returns.",
            file.path,
            ", ".join(needed),
        )
    return absent_features({*missing, *constant}, spec)


def absent_features(unusable: set[str], spec: DataSpec) -> list[str]:
    """The optional features to hide, given the unusable ones. As in training, a group goes as a whole."""
    hidden = unusable.union(*(group for group in _GROUPS.values() if unusable.intersection(group)))
    return [name for name in spec.optional_features if name in hidden]


def report_absent(absent: Iterable[Sequence[str]]) -> None:
    """Sums up what `check_file` returned for each file."""
    for names, count in Counter(", ".join(names) for names in absent if names).items():
        logger.info("%d of the files hold no usable %s: labelling them without.", count, names)


def check_spacing(spacing: float | None, spec: DataSpec, source: object) -> None:
    if spacing is None or spec.spacing is None:
        return
    finest, coarsest = spec.spacing
    # Detail below half a voxel is thinned away, so it is no loss.
    if finest / _DENSER <= spacing <= _SPARSER * max(coarsest, spec.voxel_size / 2):
        return
    raise FileError(
        source,
        f"has points {spacing:.3g} m apart, but the model learned from {finest:.3g} to {coarsest:.3g} m. "
        "If the coordinates are not metres, give --units. Otherwise train on similar scans, "
        "or accept worse labels with --any-spacing.",
    )


def check_class_column(file: PointFile, codes: Collection[int], spec: DataSpec) -> None:
    """Headerless text is read by the training data's columns, which may not be this file's."""
    inherited = isinstance(file, TextFile) and spec.reading.columns and not file.has_header
    unknown = set(codes) - spec.class_codes - set(spec.ignore)
    if inherited and file.options.columns == spec.reading.columns and len(unknown) > _MOST_UNKNOWN_CODES:
        raise FileError(
            file.path,
            f"was read as {', '.join(spec.reading.columns or ())}, like the training data, but its class "
            f"column holds {len(unknown):,} unknown codes. Give it a header, or use --columns.",
        )


def model_chunks(file: PointFile, spec: DataSpec, without: Collection[str]) -> Iterator[Chunk]:
    """A file's chunks with the model's features, NaN standing for those it does `without`."""
    columns = [column for column, name in enumerate(spec.features) if name not in without]
    for chunk in file.chunks([spec.features[column] for column in columns]) if file.info.points else ():
        if len(columns) < len(spec.features):
            features = np.full((len(chunk), len(spec.features)), np.nan, np.float32)
            features[:, columns] = chunk.features
            chunk = replace(chunk, features=features)
        yield chunk


def _remedy(features: list[str]) -> str:
    options = " ".join(f"--without {name}" for name in features)
    return f"{', '.join(features)}, which the model uses. To label it anyway, less accurately, add {options}."
