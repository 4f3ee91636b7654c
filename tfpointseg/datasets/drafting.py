"""A commented dataset YAML, drafted from an inspection."""

import glob
import logging
from collections import defaultdict
from collections.abc import Generator, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import yaml

from tfpointseg.atomic import atomic_path
from tfpointseg.datasets.areas import LabelledAreas
from tfpointseg.datasets.class_names import ASPRS_NAMES, name_codes, uses_asprs_codes
from tfpointseg.datasets.finding import find_files, scans_matching
from tfpointseg.datasets.inspection import FileSummary, Inspection, inspect_files
from tfpointseg.datasets.layouts import layout_of
from tfpointseg.datasets.partial_labels import BLANK_CODES, outside
from tfpointseg.datasets.splitting import Choice, extent_of, split_by_area, split_by_scene
from tfpointseg.datasets.voxel_size import choose_voxel_size
from tfpointseg.errors import FileError, UserError
from tfpointseg.io import PointFile, ReadOptions
from tfpointseg.io.field_file import MISSING_CODE
from tfpointseg.io.point_file import NOISE_CODES, OVERLAP_CODE
from tfpointseg.paths import absolute, as_path, in_bucket, shared_parts
from tfpointseg.progress import progress_bar

logger = logging.getLogger(__name__)

_ASPRS_NON_CLASSES = {0, OVERLAP_CODE, *NOISE_CODES}  # never classified, overlap and noise name no object
_ASPRS_OBJECTS = (1, 2, 3, 4, 5, 6, 9, 14, 15, 17)
_FEWEST_POINTS_OF_A_CLASS = 50


def draft_dataset(scans: Path | str, path: Path | str, reading: ReadOptions | None = None) -> None:
    """Writes the dataset file of `tfpointseg inspect --write-config`, unless a scan cannot be read.

    Args:
        scans: A labelled file, or a folder of them.
        path: The file to write. An existing one is never replaced.
        reading: How to read files that do not describe themselves.
    """
    check_free(as_path(path))
    files = find_files([as_path(scans)], reading=reading)
    with progress_bar("Reading", len(files)) as update:
        inspection = inspect_files(files, lambda file: update(advance=1))
    if inspection.damaged:
        raise inspection.damaged[0]
    write_dataset_file(as_path(path), inspection)


def check_free(path: Path) -> None:
    if path.exists():
        raise FileError(path, "exists and may hold your edits. Delete it, or choose another name.")


def write_dataset_file(path: Path, inspection: Inspection) -> None:
    """Writes a dataset file over the labelled, readable files of an inspection."""
    check_free(path)
    path = absolute(path)
    labelled = Inspection([summary for summary in inspection.summaries if _is_labelled(summary)], [])
    if not labelled.summaries:
        raise UserError(
            "No readable file is labelled, so there is nothing to train on. If the classes are in an unusual "
            "field or column, name it with --label or --columns."
        )
    if unlabelled := len(inspection.summaries) - len(labelled.summaries):
        logger.warning("Leaving out %d of the files, which are not labelled.", unlabelled)
    text = "\n".join(_draft(path, labelled)) + "\n"
    with atomic_path(path) as partial:
        partial.write_text(text, encoding="utf-8")


def _is_labelled(summary: FileSummary) -> bool:
    blank = {*_ASPRS_NON_CLASSES, *BLANK_CODES} if uses_asprs_codes([summary.file]) else {MISSING_CODE}
    return bool(len(summary.sample)) and not set(summary.code_counts) <= blank


def _inline(value: object) -> str:
    """YAML in flow style, quoted where it must be."""
    return yaml.safe_dump([value], default_flow_style=True, allow_unicode=True, width=float("inf"))[1:-2]


def _one_line(text: str) -> str:
    return "".join(letter if letter.isprintable() else "_" for letter in text)


def _draft(path: Path, inspection: Inspection) -> Iterator[str]:
    files, counts = inspection.files, inspection.code_counts
    layout = layout_of(files)
    if not inspection.spacings:
        raise UserError("No labelled file has 1,000 distinct points, which is too little to train on.")
    names = name_codes(counts, files)
    ignored = {MISSING_CODE} & set(counts) | (_ASPRS_NON_CLASSES if uses_asprs_codes(files) else set())
    inspection, labelled = _labelled_part(inspection)
    merged = _everything_else(inspection)
    if merged:
        ignored -= set(merged)
        inspection, names[merged[0]] = _merging(inspection, merged), ASPRS_NAMES[1]
    usable = inspection.usable_counts
    codes = [code for code in usable if code not in ignored and usable[code] >= _FEWEST_POINTS_OF_A_CLASS]
    if layout:
        codes = [code for code in counts if any(code in own for own in layout.schema.classes.values())]
    if len(codes) < 2:
        raise UserError(
            f"Training needs two classes of {_FEWEST_POINTS_OF_A_CLASS} points or more, but the files have "
            f"{len(codes)}. If another field holds the class, name it with --label."
        )

    yield "# A dataset for `tfpointseg build --dataset THIS_FILE`. Paths start from this file's folder."
    yield f"name: {_inline(_one_line(path.parent.name if path.stem == 'dataset' else path.stem))}"
    if layout:
        yield f"layout: {layout.schema.layout}  # gives the classes and features"
    yield "\nsplits:"
    choice = yield from _split_lines(inspection, codes, path.parent, by_scene=bool(layout) and len(files) > 1)
    if lopsided := ", ".join(names[code] for code in np.array(codes)[~choice.on_both_sides].tolist()):
        logger.warning("These classes lie in too few places to be in both splits: %s.", lopsided)
    if labelled:
        logger.warning("The survey is labelled in part. Check `labelled_areas` in the dataset file.")
        yield "\n# The rest is not classified yet. The model sees it, but neither learns nor is scored on it."
        yield "labelled_areas:"
        yield from (f"  - {list(rectangle)}" for rectangle in labelled.shapes)

    if reading := files[0].options.model_dump(mode="json", exclude_defaults=True):
        yield "\n# How to read the files."
        yield from (f"{key}: {_inline(value)}" for key, value in reading.items())
    if not layout:
        yield from _feature_lines(inspection)
        yield "\n# Each class with its codes in the files. Predictions carry the first code."
        yield "# Rename freely, or merge classes like this:  vegetation: [5, 3, 4]"
        yield "classes:"
        listed = {code: merged if code in merged else [code] for code in codes}
        for (code, own), share in zip(listed.items(), choice.shares, strict=True):
            if len(own) > 1:
                yield "  # All that was not classified. Its further codes let `evaluate` score other models."
            yield f"  {names[code]}: {own}  # {usable[code]:,} points, about {share:.0%} of them in val"
        unused = set(counts).difference(*listed.values())
        yield "\n# Codes that are neither learned nor scored. A code that is listed nowhere stops the build."
        for code in sorted(unused):
            yield f"#   {code}: {names[code]}, {counts[code]:,} points" + (
                "" if code in ignored else " (too few usable)"
            )
        yield f"ignore: {sorted(ignored | unused)}"
    yield "\n# The finest detail that the model sees, in metres. By default it follows the point spacing."
    yield f"# voxel_size: {choose_voxel_size(inspection.spacings, layout.schema if layout else None)}"


def _labelled_part(inspection: Inspection) -> tuple[Inspection, LabelledAreas | None]:
    """The inspection with only the samples from the labelled areas, and those unless they are all."""
    holes = [hole for summary in inspection.summaries for hole in summary.unlabelled]
    if not holes or not (shapes := outside(holes, extent_of(inspection.summaries).tolist())):
        return inspection, None
    areas = LabelledAreas(shapes=tuple(shapes))
    summaries = [replace(it, sample=it.sample[areas.holds(it.sample["xy"])]) for it in inspection.summaries]
    return Inspection(summaries, []), areas


def _everything_else(inspection: Inspection) -> list[int]:
    """Where LAS files classify one thing only, such as the ground: the codes of the rest, theirs first."""
    counts = inspection.usable_counts
    common = [code for code, count in counts.items() if count >= _FEWEST_POINTS_OF_A_CLASS]
    blank = [code for code in reversed(BLANK_CODES) if code in common]
    named = set(common) - {*BLANK_CODES, *_ASPRS_NON_CLASSES}
    if not (uses_asprs_codes(inspection.files) and blank and len(named) == 1):
        return []
    return blank + [code for code in _ASPRS_OBJECTS if code not in counts]


def _merging(inspection: Inspection, codes: list[int]) -> Inspection:
    """The inspection with the first of `codes` for all of them in its samples."""
    summaries = [replace(summary, sample=summary.sample.copy()) for summary in inspection.summaries]
    for summary in summaries:
        summary.sample["code"][np.isin(summary.sample["code"], codes)] = codes[0]
    return Inspection(summaries, [])


def _split_lines(
    inspection: Inspection, codes: list[int], base: Path, by_scene: bool
) -> Generator[str, None, Choice]:
    files = inspection.files
    if by_scene:
        choice = split_by_scene(inspection.summaries, codes)
        held_out = set(choice.parts.tolist())
        yield from _path_lines("train", [it for at, it in enumerate(files) if at not in held_out], base)
        yield from _path_lines("val", [files[at] for at in choice.parts], base)
        return choice
    areas, choice = split_by_area(inspection.summaries, codes)
    yield from _path_lines("train", files, base)
    yield "\n# Points in these rectangles are held out for scoring: [x min, y min, x max, y max], in metres."
    yield "# To hold out whole files instead, delete them and add `val:` under `splits`."
    yield "val_areas:"
    yield from (f"  - {list(rectangle)}" for rectangle in areas.val)
    return choice


def _path_lines(split: str, files: Sequence[PointFile], base: Path) -> Iterator[str]:
    """A pattern where one matches exactly, and otherwise each file.

    A whole folder is never named: predictions that are later written below it would become training data.
    """
    alike = defaultdict(list)
    for file in files:
        alike[file.path.parent, file.path.suffix.lower()].append(file.path)
    yield f"  {split}:"
    for (folder, suffix), paths in alike.items():
        prefix = _seen_from(base, folder)
        pattern = f"{glob.escape(prefix)}*{suffix}"
        exact = len(paths) > 1 and set(scans_matching(pattern, base, set())) == set(paths)
        names = [pattern] if exact else [prefix + path.name for path in paths]
        yield from (f"    - {_inline(name)}" for name in names)


def _seen_from(base: Path, folder: Path) -> str:
    """What goes before a file's name: a relative path, unless the two share only a disk's root or nothing."""
    shared = shared_parts([folder, base])
    if len(shared) < (1 if in_bucket(folder) else 2):
        return f"{str(folder).rstrip('/')}/"
    return "".join(
        f"{name}/" for name in (*[".."] * (len(base.parts) - len(shared)), *folder.parts[len(shared) :])
    )


def _feature_lines(inspection: Inspection) -> Iterator[str]:
    yield "\n# What the model sees besides shape. Files to be labelled need these too."
    for name, reason in inspection.unusable_features.items():
        yield _one_line(f"# Left out: {name} is {reason}.")
    if inspection.other_fields:
        yield _one_line(f"# Also in every file: {', '.join(inspection.other_fields)}.")
    yield f"features: {_inline(inspection.usable_features)}"
