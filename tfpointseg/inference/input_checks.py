"""Refuses input that a model would label wrongly without any sign of it."""

import logging
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from tfpointseg.datasets import DataSpec, find_files
from tfpointseg.errors import FileError
from tfpointseg.io import Chunk, PointFile, ReadOptions
from tfpointseg.io.fields import COLOURS, RETURNS
from tfpointseg.io.text import TextFile

logger = logging.getLogger(__name__)

# Feet read as metres are 3.3 times too sparse. Denser input is thinned, so it gets more room.
_SPARSER = 2.5
_DENSER = 30.0
_MOST_UNKNOWN_CODES = 48
_PROBE_POINTS = 50_000
_LEAST_POINTS_TO_CALL_CONSTANT = 1000


def find_inputs(paths: Sequence[Path], spec: DataSpec, reading: ReadOptions | None) -> list[PointFile]:
    """Opens files as the training data was opened, except that its unit says nothing about theirs."""
    inherited = spec.reading.model_copy(update={"units": None})
    return find_files(paths, spec.model_copy(update={"reading": inherited}), reading)


def check_units(file: PointFile, spec: DataSpec) -> None:
    if not file.info.units_known and spec.reading.units not in (None, "m"):
        raise FileError(
            file.path, f"names no unit, and the training data was in {spec.reading.units}. Give --units."
        )


def check_features(file: PointFile, spec: DataSpec, without: Collection[str]) -> None:
    """Refuses a file that lacks a needed feature or holds it as a constant."""
    needed = [name for name in spec.features if name not in without]
    if not needed or not file.info.points:
        return
    if missing := list(file.missing_features(needed)):
        raise FileError(file.path, f"lacks {_remedy(missing)}")
    constant = constant_features(file, needed)
    if refused := [name for name in constant if name not in RETURNS]:
        raise FileError(file.path, f"holds one value throughout for {_remedy(refused)}")
    # Bare ground and water really do give single returns only.
    if constant:
        logger.warning(
            "%s: holds one value throughout for %s. If the scanner recorded none, add --without returns.",
            file.path,
            ", ".join(constant),
        )


def constant_features(file: PointFile, names: Sequence[str]) -> list[str]:
    """Reads only until each feature has varied. A tiny file is given the benefit of the doubt."""
    if not names or file.info.points < _LEAST_POINTS_TO_CALL_CONSTANT:
        return []
    low, high = np.full(len(names), np.inf), np.full(len(names), -np.inf)
    for chunk in file.chunks(names, _PROBE_POINTS):
        low = np.fmin(low, np.fmin.reduce(chunk.features))
        high = np.fmax(high, np.fmax.reduce(chunk.features))
        if (low < high).all():
            break
    return [name for name, varies in zip(names, low < high, strict=True) if not varies]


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


def expand_feature_names(names: Collection[str]) -> frozenset[str]:
    groups = {"colour": COLOURS, "color": COLOURS, "returns": RETURNS}
    return frozenset(feature for name in names for feature in groups.get(name, (name,)))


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
