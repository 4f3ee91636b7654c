"""One view of a cloud, as a picture, as a page, or inline in a notebook."""

import base64
import html
import io
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import ArrayLike

from tfpointseg.atomic import atomic_path
from tfpointseg.datasets import Schema
from tfpointseg.datasets.class_names import name_codes, uses_asprs_codes
from tfpointseg.datasets.inspection import MOST_CLASSES
from tfpointseg.errors import FileError, UserError
from tfpointseg.io import PointFile, ReadOptions
from tfpointseg.io.field_file import MISSING_CODE
from tfpointseg.paths import absolute, as_path
from tfpointseg.terminal import printable
from tfpointseg.viz.cloud import Cloud, gathered
from tfpointseg.viz.colouring import CEILING, classing_of, make_colourings
from tfpointseg.viz.maps import Drawing, Section
from tfpointseg.viz.rendering import main_body
from tfpointseg.viz.selection import drawn_points, files_to_show, parts_of_files, stored_unit, truths_of

MOST_POINTS = 2_000_000
_MOST_POINTS_ON_A_PAGE = 300_000
_NEVER_CLASSIFIED = 0  # in LAS files
_DRAWINGS = ("oblique", "plan", "hillshade")
_SUFFIXES = (".png", ".html", ".htm")


def _check_output(path: Path, drawing: Drawing) -> None:
    if path.suffix.lower() not in _SUFFIXES:
        raise FileError(path, "should end in .png for a picture or .html for a 3D page.")
    if drawing != "oblique" and path.suffix.lower() != ".png":
        raise FileError(path, "should end in .png: a plan, a hillshade or a section is a picture.")


class View:
    """What `view` returns. As the last value of a notebook's cell, it shows itself."""

    def __init__(
        self,
        cloud: Cloud,
        classes: Mapping[str, Sequence[int]],
        title: str,
        colour_by: str | None,
        hide: Collection[str] | None,
        drawing: Drawing = "oblique",
        unit: float = 1.0,
    ) -> None:
        if not len(cloud):
            raise UserError(f"{title or 'The cloud'} holds {_lacking(drawing)}")
        self.xyz, self.drawing, self._unit = cloud.xyz, drawing, unit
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
        self._in_view = np.ones(len(cloud), bool) if isinstance(drawing, Section) else main_body(cloud.xyz)
        self.hidden = {CEILING} & set(classes) if hide is None else set(hide)
        self._shown = self._in_view.copy()
        if classing := classing_of(self.colour_by, self.colourings):
            by_class = self.colourings[classing]
            self._shown &= ~np.isin(by_class.names, list(self.hidden))[by_class.groups]
        if not self._shown.any():
            self.hidden, self._shown = set(), self._in_view

    def save(self, path: Path | str) -> None:
        """Writes a `.png` picture or a self-contained `.html` page."""
        path = as_path(path)
        _check_output(path, self.drawing)
        with atomic_path(path) as partial:
            if path.suffix.lower() == ".png":
                self._write_picture(partial)
            else:
                partial.write_text(self.to_html(), encoding="utf-8")

    def to_html(self) -> str:
        """A page that needs no network."""
        from tfpointseg.viz.page import make_page

        rows = np.flatnonzero(self._in_view)
        if len(rows) > _MOST_POINTS_ON_A_PAGE:
            rows = np.random.default_rng(0).choice(rows, _MOST_POINTS_ON_A_PAGE, replace=False)
        return make_page(self.xyz, rows, self.colourings, self.colour_by, self.title, self.hidden)

    def _write_picture(self, file: Path | BinaryIO) -> None:
        from tfpointseg.viz.picture import write_picture

        colouring = self.colourings[self.colour_by]
        write_picture(
            file, self.xyz, colouring, self.title, self._shown, self.hidden, self.drawing, self._unit
        )

    def _repr_html_(self) -> str:
        if self.drawing != "oblique":
            self._write_picture(picture := io.BytesIO())
            return f'<img src="data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}">'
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
    draw: Drawing = "oblique",
) -> View:
    """Prepares a cloud for viewing. Large clouds are thinned at random, and far strays are left out.

    Args:
        points: Coordinates `[n, 3]`, or a file or folder, which brings its own labels and confidence.
        labels: Predicted class codes `[n]`.
        truth: True class codes `[n]`; for a file or folder, the one that was labelled.
        confidence: `[n]`, from 0 to 1.
        schema: Names and merges the classes, such as `records.spec`.
        reading: How to read files that do not describe themselves.
        colour_by: `prediction`, `truth`, `error`, `confidence` or `height`.
        hide: Classes to leave out. By default that is `ceiling`, which would cover a room.
        title: By default the file's name.
        draw: `oblique`, `plan`, `hillshade` for that of the ground, or a `Section`.

    Example:
        >>> view("labelled/tile.laz", truth="tiles/tile.laz").save("tile.html")
    """
    if not isinstance(draw, Section) and draw not in _DRAWINGS:
        raise UserError(f"Cannot draw {draw!r}. Choose one of {', '.join(_DRAWINGS)}, or give a `Section`.")
    files, unit = [], 1.0
    parts: Iterable[Cloud]
    if isinstance(points, os.PathLike | str):
        if labels is not None or confidence is not None or not isinstance(truth, os.PathLike | str | None):
            raise UserError("A file brings its own labels and confidence, and its truth is a file too.")
        path = as_path(points)
        files = files_to_show(path, schema, reading)
        truths = [] if truth is None else truths_of(files, path, as_path(truth), schema, reading)
        unit = stored_unit(files)
        parts, files = parts_of_files(files, truths, draw, unit), truths or files
        title = absolute(path).name if title is None else title
    else:
        extras = (None if values is None else np.asarray(values) for values in (labels, truth, confidence))
        parts = [Cloud(np.asarray(points, np.float64), *extras)]
    cloud = gathered((drawn_points(part, draw, unit, schema) for part in parts), MOST_POINTS)
    classes = schema.classes if schema else _classes_found(cloud, files)
    return View(cloud, classes, title or "", colour_by, [hide] if isinstance(hide, str) else hide, draw, unit)


def save_picture(path: Path | str, points: Any, labels: ArrayLike | None = None, **options: Any) -> None:
    """Short for `view(points, labels, **options).save(path)`."""
    _check_output(as_path(path), options.get("draw", "oblique"))
    view(points, labels, **options).save(path)


def _lacking(drawing: Drawing) -> str:
    if isinstance(drawing, Section):
        return "no point along the section. Give its ends in the files' own x and y, or widen it."
    if drawing == "hillshade":
        return "no ground to shade. If the ground's code is not 2, give a --dataset with a class `ground`."
    return "no point with finite coordinates to show."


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
