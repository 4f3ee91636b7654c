"""From the files, folders and patterns that a user gives to point files."""

import glob
import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from pathlib import Path

from tfpointseg.datasets.layouts import LAYOUTS
from tfpointseg.datasets.layouts.base import BenchmarkScan
from tfpointseg.datasets.schema import Schema
from tfpointseg.datasets.side_files import side_files
from tfpointseg.errors import FileError, UserError
from tfpointseg.io import EXTENSIONS, PointFile, ReadOptions, open_file
from tfpointseg.paths import absolute, as_path, in_bucket, listing_once

logger = logging.getLogger(__name__)

_FILES_NAMED = 10
_BENCHMARK_READERS = [layout.reader for layout in LAYOUTS.values() if layout.reader]


def benchmark_reader(path: Path) -> type[BenchmarkScan] | None:
    return next((reader for reader in _BENCHMARK_READERS if reader.recognises(path)), None)


def open_scan(path: Path, reading: ReadOptions) -> PointFile:
    """Like `io.open_file`, but also for a benchmark's room, sweep, mesh or blocks."""
    return (benchmark_reader(path) or open_file)(path, reading)


def _walk(path: Path, extensions: Collection[str], visited: set[Path]) -> Iterator[Path]:
    if benchmark_reader(path):
        yield path
    elif not path.is_dir():
        if path.suffix.lower() in extensions:
            yield path
    elif path.resolve() not in visited:
        visited.add(path.resolve())
        for child in sorted(path.iterdir()):
            if not child.name.startswith("."):
                yield from _walk(child, extensions, visited)


def _scans_among(paths: Iterable[Path], extensions: Collection[str], passed_over: set[Path]) -> list[Path]:
    """The scans that are, or lie below, `paths`. The files that only accompany them go to `passed_over`."""
    visited: set[Path] = set()
    found = [scan for path in paths for scan in _walk(path, {*EXTENSIONS, *extensions}, visited)]
    readers = {path: benchmark_reader(path) for path in found}
    patterns = {
        folder: reader.side_files
        for parent, reader in {path.parent: reader for path, reader in readers.items() if reader}.items()
        for folder in (parent, *parent.parents)
    }
    side = {it for it in found if not readers[it] and any(map(it.match, patterns.get(it.parent, ())))}
    side |= side_files([path for path in found if path not in side])
    passed_over |= side
    return [path for path in found if path not in side]


def report_passed_over(paths: Collection[Path]) -> None:
    if paths:
        more = f" and {len(paths) - _FILES_NAMED:,} more" if len(paths) > _FILES_NAMED else ""
        names = ", ".join(path.name for path in sorted(paths)[:_FILES_NAMED]) + more
        logger.warning("Passed over what seems to be no scan: %s. To read such a file, name it.", names)


def without_repeats(paths: Iterable[Path]) -> list[Path]:
    first_names: dict[Path, Path] = {}
    for path in paths:
        first_names.setdefault(path.resolve(), path)
    return list(first_names.values())


def _scans_at(path: Path, extensions: Collection[str], passed_over: set[Path]) -> list[Path]:
    """A file, whatever its name, or the scans below a folder."""
    return _scans_among([path], extensions, passed_over) if path.is_dir() else [path]


@listing_once()
def scans_matching(pattern: str, base: Path, passed_over: set[Path]) -> list[Path]:
    """The scans for a file, folder or glob pattern relative to `base`. Extensions match in any case."""
    given = as_path(pattern).expanduser()
    if given.is_absolute():
        base, pattern = as_path(given.parts[0]), "/".join(given.parts[1:])
    literal = absolute(base / pattern)
    if literal.exists():
        return _scans_at(literal, (), passed_over)
    suffix = Path(pattern).suffix
    if glob.has_magic(suffix):
        suffix = ""
    any_case = "".join(f"[{letter.lower()}{letter.upper()}]" for letter in suffix)
    pattern = str(Path(pattern.removesuffix(suffix) + any_case))
    if in_bucket(base):
        paths = sorted(base.glob(pattern))
    else:
        matches = glob.glob(pattern, root_dir=base, recursive=True)  # noqa: PTH207 - Path.glob takes hidden files
        paths = sorted(absolute(base / match) for match in matches)
    return _scans_among(paths, {suffix.lower()} - {""}, passed_over)


@listing_once()
def find_files(
    paths: Sequence[Path], schema: Schema | None = None, reading: ReadOptions | None = None
) -> list[PointFile]:
    """The point files at and below `paths`, each once, with absolute paths.

    Args:
        paths: Files, which are taken whatever their extension, and folders, which are searched to any depth.
        schema: Gives its reading options and its dataset's unusual extensions.
        reading: Options that take the place of the schema's, where they are set.
    """
    options = schema.reading if schema else ReadOptions()
    if reading:
        options = options.model_copy(update=reading.model_dump(exclude_defaults=True))
    extensions = schema.extensions if schema else ()
    found: list[Path] = []
    passed_over: set[Path] = set()
    for given in paths:
        path = absolute(given)
        if not path.exists():
            raise FileError(path, "does not exist. Check the path.")
        scans = _scans_at(path, extensions, passed_over)
        if not scans:
            raise FileError(
                path,
                f"holds no point cloud file ({', '.join(sorted({*EXTENSIONS, *extensions}))}). "
                "To read text files with another extension, name the files themselves.",
            )
        found += scans
    if not found:
        raise UserError("No point cloud was given. Name a file or a folder.")
    report_passed_over(passed_over.difference(found))
    return [open_scan(path, options) for path in without_repeats(found)]
