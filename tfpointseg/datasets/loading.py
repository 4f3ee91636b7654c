"""From a benchmark's name or a dataset YAML to a `Dataset`."""

import os
import textwrap
from collections import defaultdict
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Literal

from pydantic import ValidationError

from tfpointseg.datasets.areas import AreaSplit, LabelledAreas
from tfpointseg.datasets.dataset import Dataset
from tfpointseg.datasets.dataset_file import DatasetFile, explain, read_dataset_file
from tfpointseg.datasets.finding import (
    benchmark_reader,
    report_passed_over,
    scans_matching,
    without_repeats,
)
from tfpointseg.datasets.layouts import BENCHMARKS, LAYOUTS
from tfpointseg.datasets.layouts.base import Splits
from tfpointseg.datasets.schema import Schema
from tfpointseg.errors import FileError, UserError
from tfpointseg.io import EXTENSIONS, ReadOptions
from tfpointseg.paths import absolute, listing_once


@listing_once()
def load_dataset(name_or_yaml: str | Path, input_dir: str | Path | None = None) -> Dataset:
    """Loads a public benchmark by name, or a dataset file.

    Args:
        name_or_yaml: One of `BENCHMARKS`, or the path of a dataset YAML.
        input_dir: Where the data lies. By default that is `data/<name>` for a benchmark, and the YAML's own
            folder for a dataset file.
    """
    name = str(name_or_yaml).lower()
    if name in BENCHMARKS:
        return _load_benchmark(name, input_dir)
    path = _find_file(name_or_yaml)
    return _load_file(path, absolute(input_dir or path.parent), "train")


@listing_once()
def load_for_scoring(name_or_yaml: str | os.PathLike[str], with_files: bool) -> Dataset:
    """A dataset that needs no `train` split. Without its files, it needs and has no split at all."""
    name = str(name_or_yaml).lower()
    if name in BENCHMARKS:
        return _load_benchmark(name, None) if with_files else Dataset(BENCHMARKS[name].schema, {})
    path = _find_file(name_or_yaml)
    return _load_file(path, path.parent, "val" if with_files else None)


def _find_file(name_or_yaml: str | os.PathLike[str]) -> Path:
    path = absolute(name_or_yaml)
    if (path / "dataset.yaml").is_file():
        path /= "dataset.yaml"
    if not path.is_file():
        raise UserError(
            f"'{name_or_yaml}' is neither a dataset file nor one of {', '.join(LAYOUTS)}, s3dis-area1 to 6. "
            "`tfpointseg inspect FOLDER --write-config FILE` writes a dataset file for your own scans."
        )
    return path


def load_schema(name_or_yaml: str | Path) -> Schema:
    """Like `load_dataset(...).schema`, but it needs no split, and none of the files."""
    return load_for_scoring(name_or_yaml, with_files=False).schema


def _load_benchmark(name: str, input_dir: str | Path | None) -> Dataset:
    layout = BENCHMARKS[name]
    root = absolute(input_dir or Path("data") / layout.schema.name)
    splits = layout.official_splits(root)
    test = [path for path in splits.pop("test", []) if path.exists()]
    lacking = [
        str(path.relative_to(root)) for paths in splits.values() for path in paths if not path.exists()
    ]
    lacking += [f"{split} scans" for split, paths in splits.items() if not paths]
    if lacking:
        more = f" and {len(lacking) - 1:,} more" if len(lacking) > 1 else ""
        raise FileError(
            root,
            f"lacks {lacking[0]}{more}. Dataset {name} expects this folder to hold\n\n"
            f"{textwrap.indent(layout.tree, '    ')}\n\n"
            f"Get it from {layout.source}, or give its folder with --input.",
        )
    if test:
        splits["test"] = test
    return Dataset(layout.schema.model_copy(update={"name": name}), splits, benchmark=name)


def _load_file(path: Path, base: Path, needed: Literal["train", "val"] | None) -> Dataset:
    """No file is looked for if no split is `needed`."""
    file = read_dataset_file(path)
    if file.layout is not None and file.layout not in LAYOUTS:
        raise FileError(path, f"`layout` should be one of {', '.join(LAYOUTS)}, not '{file.layout}'")
    if file.layout is None and file.classes is None:
        raise FileError(path, "`classes` is missing; list each class with its codes, such as `ground: [2]`")
    if file.val_areas and not file.splits.get("val"):
        file.splits["val"] = file.splits.get("train", ())
    if needed and not file.splits.get(needed):
        fault = f"has no `{needed}`" if file.splits else "is missing"
        raise FileError(path, f"`splits` {fault}; add one, such as `{needed}: tiles/*.laz`")
    splits = _find_splits(path, base, file) if needed else {}
    names = splits.values() if needed else [map(Path, patterns) for patterns in file.splits.values()]
    try:
        schema = _make_schema(file, os.fsencode(path.stem).decode(errors="replace"), chain(*names))
        labelled = LabelledAreas(shapes=file.labelled_areas) if file.labelled_areas else None
        areas = AreaSplit(val=file.val_areas) if file.val_areas else None
    except ValidationError as error:
        raise explain(path, error) from error
    _refuse_shared_files(path, splits, divided_by_area=areas is not None)
    return Dataset(schema, splits, file.voxel_size, areas, labelled=labelled)


def _find_splits(path: Path, base: Path, file: DatasetFile) -> Splits:
    found: Splits = defaultdict(list)
    passed_over: set[Path] = set()
    for split, pattern in ((split, it) for split, patterns in file.splits.items() for it in patterns):
        scans = scans_matching(pattern, base, passed_over)
        if not scans:
            hint = " Separate folders with /." if "\\" in pattern else ""
            raise FileError(
                path,
                f"'{pattern}' in `splits.{split}` matches no point cloud. Paths start from {base}.{hint}",
            )
        found[split] += scans
    report_passed_over(passed_over.difference(*found.values()))
    return {split: without_repeats(scans) for split, scans in found.items()}


def _make_schema(file: DatasetFile, default_name: str, paths: Iterable[Path]) -> Schema:
    fields = LAYOUTS[file.layout].schema.model_dump(exclude_unset=True) if file.layout else {}
    if file.classes is not None:
        # The layout's choices went with its own classes.
        fields.pop("unlabelled_code", None)
        own_codes = {code for codes in file.classes.values() for code in codes}
        fields["ignore"] = [code for code in fields.get("ignore", ()) if code not in own_codes]
    given = file.model_dump(exclude_unset=True, exclude_none=True)
    reading = {key: given[key] for key in ReadOptions.model_fields if given.get(key)}
    fields["reading"] = fields.get("reading", {}) | reading
    fields |= {key: given[key] for key in Schema.model_fields if key in given}
    odd = (path for path in paths if path.suffix.lower() not in EXTENSIONS)
    suffixes = {path.suffix.lower() for path in odd if not benchmark_reader(path)}
    return Schema.model_validate(
        fields | {"name": file.name or default_name, "extensions": sorted(suffixes - {""})}
    )


def _same_content(first: Path, second: Path) -> bool:
    """For two files of one size."""
    with first.open("rb") as ours, second.open("rb") as theirs:
        return all(block == theirs.read(len(block)) for block in iter(lambda: ours.read(2**16), b""))


def _refuse_shared_files(path: Path, splits: Splits, divided_by_area: bool) -> None:
    """A scan in two splits, even as a link or a copy, would be scored on points that were trained on."""
    earlier: dict[object, list[tuple[str, Path]]] = defaultdict(list)
    for split, scans in splits.items():
        side = "train" if divided_by_area and split == "val" else split
        for scan in scans:
            alike = earlier[scan.stat().st_size if scan.is_file() else scan.resolve()]
            for other_side, other in alike:
                if other_side != side and (not scan.is_file() or _same_content(scan, other)):
                    same = "is" if scan == other else f"is the same as {other}, so it is"
                    raise FileError(
                        path,
                        f"{scan} {same} in both `{other_side}` and `{split}`. Keep it in one split, or "
                        "divide its points with `val_areas`.",
                    )
            alike.append((side, scan))
