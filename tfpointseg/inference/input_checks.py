"""Refuses input that a model would label wrongly without any sign of it.

Headers are checked first, then the features of the scans that are needed, and last their points.
"""

import logging
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from tfpointseg.datasets import DataSpec, find_files
from tfpointseg.errors import FileError, UserError
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.failures import Failures
from tfpointseg.inference.options import InputOptions
from tfpointseg.inference.scan import Scan
from tfpointseg.inference.scene import Scene
from tfpointseg.io import PointFile, ReadOptions
from tfpointseg.io.constant_features import constant_features, unrecorded
from tfpointseg.io.fields import COLOURS, RETURNS, STANDARD_FEATURES
from tfpointseg.io.statistics import Statistics
from tfpointseg.io.units import report_frames
from tfpointseg.paths import listing_once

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


@listing_once()
def as_scans(files: Iterable[PointFile], coding: Coding, inputs: InputOptions) -> list[Scan]:
    spec, shown = coding.spec, coding.shown
    without = frozenset(feature for word in inputs.without for feature in _GROUPS.get(word, (word,)))
    if unknown := sorted(without.difference(spec.features, STANDARD_FEATURES)):
        raise UserError(
            f"--without {unknown[0]} names no feature. The model uses: {', '.join(spec.features) or 'none'}."
        )
    return [Scan(file, spec, without, inputs.any_spacing, shown=shown) for file in files]


def sound_scans(scans: Iterable[Scan], failures: Failures) -> list[Scan]:
    """Those that pass `check_header`."""
    sound = []
    for scan in scans:
        with failures.of(scan.path):
            check_header(scan)
            sound.append(scan)
    report_frames(scan.file for scan in sound)
    return sound


def scenes_to_read(scenes: Iterable[Scene], wanted: Collection[Scan], failures: Failures) -> list[Scene]:
    """Narrows scenes to the wanted scans and their neighbours, as far as they pass `check_features`."""
    parts, absent = [], []
    for scene in scenes:
        needed = {it for scan in scene.scans if scan in wanted for it in (scan, *scene.neighbours(scan))}
        usable = []
        for scan in filter(needed.__contains__, scene.scans):
            with failures.of(scan.path):
                absent.append(check_features(scan))
                usable.append(scan)
        if usable:
            parts.append(scene.part(usable))
    report_absent(absent)
    return parts


def check_header(scan: Scan) -> None:
    """Refuses a damaged file, one in a doubtful unit, and one that lacks a needed feature."""
    file, spec = scan.file, scan.spec
    if not file.info.units_known and spec.reading.units not in (None, "m"):
        raise FileError(
            file.path, f"names no unit, and the training data was in {spec.reading.units}. Give --units."
        )
    if refused := [name for name in _missing_features(scan) if name not in spec.optional_features]:
        raise FileError(file.path, f"lacks {_remedy(refused)}")


def check_features(scan: Scan) -> list[str]:
    """Refuses a scan that holds a needed feature as a constant. It reads until each has varied.

    Returns:
        The optional features that are of no use in this scan, which it now does without.
    """
    spec, missing = scan.spec, _missing_features(scan)
    constant = constant_features(
        scan.file, [it for it in spec.features if it not in {*scan.without, *missing}]
    )
    needed = [name for name in constant if name not in spec.optional_features]
    if refused := unrecorded(needed):
        raise FileError(scan.path, f"holds one value throughout for {_remedy(refused)}")
    if needed:
        logger.warning(
            "%s: holds one value throughout for %s. If the scanner recorded none, add --without returns.",
            scan.path,
            ", ".join(needed),
        )
    unusable = {*missing, *constant}
    # As in training, a group goes as a whole.
    unusable.update(*[group for group in _GROUPS.values() if unusable.intersection(group)])
    absent = [name for name in spec.optional_features if name in unusable]
    scan.without = scan.without.union(absent)
    return absent


def report_absent(absent: Iterable[Sequence[str]]) -> None:
    """Sums up what `check_features` returned for each file."""
    for names, count in Counter(", ".join(names) for names in absent if names).items():
        logger.info("%d of the files hold no usable %s: labelling them without.", count, names)


def check_points(scan: Scan, statistics: Statistics) -> None:
    """The checks that need every point of a scan."""
    _check_class_column(scan.file, statistics.code_counts, scan.spec)
    statistics.check_metres(scan.file)
    scan.spacing = statistics.spacing
    if not scan.any_spacing:
        _check_spacing(scan.spacing, scan.spec, scan.path)


def _check_spacing(spacing: float | None, spec: DataSpec, source: object) -> None:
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


def _check_class_column(file: PointFile, codes: Collection[int], spec: DataSpec) -> None:
    """Headerless text is read by the training data's columns, which may not be this file's."""
    inherited = spec.reading.columns and file.unnamed_columns(confidence=False)
    unknown = set(codes) - spec.class_codes - set(spec.ignore)
    if inherited and file.options.columns == spec.reading.columns and len(unknown) > _MOST_UNKNOWN_CODES:
        raise FileError(
            file.path,
            f"was read as {', '.join(spec.reading.columns or ())}, like the training data, but its class "
            f"column holds {len(unknown):,} unknown codes. Give it a header, or use --columns.",
        )


def _missing_features(scan: Scan) -> list[str]:
    used = [name for name in scan.spec.features if name not in scan.without]
    return scan.file.missing_features(used) if used and scan.file.info.points else []


def _remedy(features: list[str]) -> str:
    options = " ".join(f"--without {name}" for name in features)
    return f"{', '.join(features)}, which the model uses. To label it anyway, less accurately, add {options}."
