"""Loads a dataset whose file or scans may be remote."""

import posixpath
from pathlib import Path
from typing import Any

import yaml
from apache_beam.io.filesystems import FileSystems

from tfpointseg.datasets import BENCHMARKS, Dataset, load_dataset
from tfpointseg.datasets.dataset_file import read_dataset_file
from tfpointseg.datasets.finding import open_scan
from tfpointseg.errors import UserError
from tfpointseg.pipelines import storage
from tfpointseg.pipelines.mirror import Mirror
from tfpointseg.progress import progress_bar

# The files that benchmarks read to tell their splits apart.
_SPLIT_LISTS = ("scannetv2_*.txt", "room_filelist.txt", "ply_data_all_*.h5")


def locate_dataset(mirror: Mirror, name_or_yaml: str, input_folder: str | None) -> Dataset:
    """`load_dataset` for addresses. Remote scans become placeholders in `mirror`."""
    base = mirror.path(input_folder) if input_folder else None
    if name_or_yaml.lower() in BENCHMARKS:
        if input_folder:
            _fetch_split_lists(mirror, base, mirror.add(storage.resolve(input_folder) + "/"))
        return load_dataset(name_or_yaml, base)

    address = storage.resolve(name_or_yaml)
    if FileSystems.exists(inside := FileSystems.join(address, "dataset.yaml")):
        address = inside
    path = mirror.fetch(address)
    if not path.is_file():
        return load_dataset(name_or_yaml)  # It says what else the name could be.
    return _load_file(mirror, path, base or path.parent)


def fetch_val_split(mirror: Mirror, stored: dict[str, Any]) -> Dataset:
    """A `Dataset.to_dict()` whose splits hold addresses, with local copies of what `val` reads."""
    dataset = Dataset.from_dict(stored, mirror.path)
    paths = dataset.splits.get("val", [])
    for folder in {path.parent for path in paths}:
        mirror.add_scans(mirror.restore(folder) + "/")
        if dataset.benchmark:
            _fetch_split_lists(mirror, folder, list(folder.glob("*")))

    def fetch(path: Path) -> bool:
        file = mirror.unpack(mirror.pack(open_scan(path, dataset.schema.reading)))
        wanted = not dataset.areas or dataset.areas.reaches(file.info.bounds)
        for member in () if wanted else file.members:
            mirror.discard(member)
        update(advance=1)
        return wanted

    with progress_bar("Fetching", len(paths)) as update:
        paths[:] = filter(fetch, paths)
    return dataset


def _fetch_split_lists(mirror: Mirror, root: Path | None, paths: list[Path]) -> None:
    for path in paths:
        if path.parent == root and any(map(path.match, _SPLIT_LISTS)):
            mirror.fetch(mirror.restore(path))


def _load_file(mirror: Mirror, path: Path, base: Path) -> Dataset:
    file = read_dataset_file(path)
    listed = {pattern for patterns in file.splits.values() for pattern in patterns}
    addresses = {pattern for pattern in listed if storage.is_remote(pattern)}
    relative = {mirror.restore(posixpath.normpath(base / pattern)) for pattern in listed - addresses}
    for pattern in addresses | relative:
        mirror.add_scans(pattern, comparable=True)
    if not addresses:
        return load_dataset(path, base)

    fields = file.model_dump(exclude_unset=True)
    fields["splits"] = {
        split: [str(mirror.path(pattern)) if pattern in addresses else pattern for pattern in patterns]
        for split, patterns in file.splits.items()
    }
    rewritten = mirror.root / path.name
    rewritten.write_text(yaml.safe_dump(fields, sort_keys=False))
    try:
        return load_dataset(rewritten, base)
    except UserError as error:
        raise UserError(str(error).replace(str(rewritten), str(path))) from None
