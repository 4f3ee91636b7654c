"""One view of a cloud, as a picture, as a page, or inline in a notebook."""

import html
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from tfpointseg.atomic import atomic_path
from tfpointseg.datasets import Schema, find_files
from tfpointseg.datasets.class_names import name_codes, uses_asprs_codes
from tfpointseg.datasets.inspection import MOST_CLASSES
from tfpointseg.errors import FileError, UserError
from tfpointseg.io import PointFile, ReadOptions
from tfpointseg.io.field_file import MISSING_CODE
from tfpointseg.paths import as_path
from tfpointseg.terminal import printable
from tfpointseg.viz.cloud import Cloud, read_cloud
from tfpointseg.viz.colouring import CEILING, classing_of, make_colourings
from tfpointseg.viz.rendering import main_body

MOST_POINTS = 2_000_000
_MOST_POINTS_ON_A_PAGE = 300_000
_NEVER_CLASSIFIED = 0  # in LAS files
_SUFFIXES = (".png", ".html", ".htm")


def _check_output(path: Path) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise FileError(path, "should end in .png for a picture or .html for a 3D page.")


class View:
    """What `view` returns. As the last value of a notebook's cell, it shows itself in 3D."""

    def __init__(
        self,
        cloud: Cloud,
        classes: Mapping[str, Sequence[int]],
        title: str,
        colour_by: str | None,
        hide: Collection[str] | None,
    ) -> None:
        if not len(cloud):
            raise UserError(f"{title or 'The cloud'} holds no point with finite coordinates to show.")
        self.xyz = cloud.xyz
        self.title = printable(title)
        self.colourings = make_colourings(cloud, classes)
        self.colour_by = colour_by or next(iter(self.colourings))
        if self.colour_by not in self.colourings:
            raise UserError(
                f"Cannot colour by '{colour_by}'; this cloud offers {', '.join(self.colourings)}. "
                "Truth and error need the true classes; confidence needs `predict --confidence`."
            )
        if unknown := set(hide or ()) - set(classes):
            raise UserError(f"Cannot hide '{min(unknown)}'; the classes are {', '.join(classes) or 'none'}.")
        self._in_view = main_body(cloud.xyz)
        self.hidden = {CEILING} & set(classes) if hide is None else set(hide)
        self._shown = self._in_view.copy()
        if classing := classing_of(self.colour_by, self.colourings):
            by_class = self.colourings[classing]
            self._shown &= ~np.isin(by_class.names, list(self.hidden))[by_class.groups]
        if not self._shown.any():
            self.hidden, self._shown = set(), self._in_view

    def save(self, path: Path | str) -> None:
        """Writes a `.png` picture or a self-contained `.html` page."""
        from tfpointseg.viz.picture import write_picture

        path = as_path(path)
        _check_output(path)
        with atomic_path(path) as partial:
            if path.suffix.lower() == ".png":
                colouring = self.colourings[self.colour_by]
                write_picture(partial, self.xyz, colouring, self.title, self._shown, self.hidden)
            else:
                partial.write_text(self.to_html(), encoding="utf-8")

    def to_html(self) -> str:
        """A page that needs no network."""
        from tfpointseg.viz.page import make_page

        rows = np.flatnonzero(self._in_view)
        if len(rows) > _MOST_POINTS_ON_A_PAGE:
            rows = np.random.default_rng(0).choice(rows, _MOST_POINTS_ON_A_PAGE, replace=False)
        return make_page(self.xyz, rows, self.colourings, self.colour_by, self.title, self.hidden)

    def _repr_html_(self) -> str:
        page = html.escape(self.to_html())
        style = "width:100%;height:600px;border:0"
        return f'<iframe srcdoc="{page}" sandbox="allow-scripts" style="{style}"></iframe>'


def view(
    points: ArrayLike | Path | str,
    labels: ArrayLike | None = None,
    *,
    truth: ArrayLike | Path | str | None = None,
    confidence: ArrayLike | None = None,
    schema: Schema | None = None,
    reading: ReadOptions | None = None,
    colour_by: str | None = None,
    hide: str | Collection[str] | None = None,
    title: str | None = None,
) -> View:
    """Prepares a cloud for viewing. Large clouds are thinned at random, and far strays are left out.

    Args:
        points: Coordinates `[n, 3]`, or a file, which brings its own labels and confidence.
        labels: Predicted class codes `[n]`.
        truth: True class codes `[n]`; for a file, the file that was labelled.
        confidence: `[n]`, from 0 to 1.
        schema: Names and merges the classes, such as `records.spec`.
        reading: How to read files that do not describe themselves.
        colour_by: `prediction`, `truth`, `error`, `confidence` or `height`.
        hide: Classes to leave out. By default that is `ceiling`, which would cover a room.
        title: By default the file's name.

    Example:
        >>> view("labelled/tile.laz", truth="tiles/tile.laz").save("tile.html")
    """
    files = []
    if isinstance(points, Path | str):
        if labels is not None or confidence is not None or not isinstance(truth, Path | str | None):
            raise UserError("A file brings its own labels and confidence, and its truth is a file too.")
        files = [_one_file(path, schema, reading) for path in (points, truth) if path is not None]
        cloud = read_cloud(files[0], files[1] if truth is not None else None, MOST_POINTS)
        title = files[0].path.name if title is None else title
    else:
        extras = (None if values is None else np.asarray(values) for values in (labels, truth, confidence))
        cloud = Cloud(np.asarray(points, np.float64), *extras)
        cloud = cloud.thinned(MOST_POINTS / max(1, len(cloud)), np.random.default_rng(0))
    classes = schema.classes if schema else _classes_found(cloud, files[-1:])
    return View(cloud, classes, title or "", colour_by, [hide] if isinstance(hide, str) else hide)


def save_picture(path: Path | str, points: Any, labels: ArrayLike | None = None, **options: Any) -> None:
    """Short for `view(points, labels, **options).save(path)`."""
    _check_output(as_path(path))
    view(points, labels, **options).save(path)


def _one_file(path: Path | str, schema: Schema | None, reading: ReadOptions | None) -> PointFile:
    files = find_files([as_path(path)], schema, reading)
    if len(files) > 1:
        raise FileError(path, f"holds {len(files):,} point clouds. Name one, such as {files[0].path}.")
    return files[0]


def _classes_found(cloud: Cloud, files: list[PointFile]) -> dict[str, tuple[int, ...]]:
    codes = {int(code) for own in cloud.codes().values() for code in np.unique(own)} - {MISSING_CODE}
    if files and uses_asprs_codes(files):
        codes.discard(_NEVER_CLASSIFIED)
    if len(codes) > MOST_CLASSES:
        raise UserError(
            f"Expected up to {MOST_CLASSES} class codes, but got {len(codes):,} values from "
            f"{min(codes)} to {max(codes)}. If another field holds the class, name it with --label."
        )
    classes: dict[str, tuple[int, ...]] = {}
    for code, name in name_codes(sorted(codes), files).items():
        classes[name] = (*classes.get(name, ()), code)
    return classes
