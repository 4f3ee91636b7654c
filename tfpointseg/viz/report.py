"""An evaluation's scores as one HTML file."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from tfpointseg import score_text
from tfpointseg.atomic import atomic_path
from tfpointseg.paths import as_path
from tfpointseg.score_text import figure
from tfpointseg.scores import allowed_classes, class_counts
from tfpointseg.terminal import printable
from tfpointseg.viz.colouring import class_colours
from tfpointseg.viz.document import asset, html_document

_WORST_SCENES = 20


def write_report(report: Mapping[str, Any], path: Path | str) -> None:
    """Writes the classes, the terrain, the confusion matrix and the worst scenes of `evaluate`'s JSON."""
    confusion = np.array(report["confusion"], np.int64)
    headline = {"mIoU": _score(report["miou"]), "Overall accuracy": _score(report["overall_accuracy"])}
    if "voxel_accuracy" in report:
        headline["Voxel accuracy"] = _score(report["voxel_accuracy"])
    if "terrain" in report:
        headline["Terrain over 0.5 m off"] = figure(report["terrain"]["share_off"], "{:.1%}")
    headline["Points"] = f"{report['points']:,}"
    figures = "".join(f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in headline.items())
    body = f"""<main>
<h1>Evaluation{escape(printable(f" of {report['model']}")) if "model" in report else ""}</h1>
<dl>{figures}</dl>
{_comparison(report)}
<h2>Classes</h2>
<p>The mIoU is the mean over the classes that occur in the truth.</p>
{_class_table(report, confusion)}
{_text_table("counted-as", score_text.counted_as_table(report))}
{_terrain(report)}
{_left_out(report)}
<h2>Confusion</h2>
<p>A row is a true class: the percentage of its points that got each prediction.
Point at a cell for the count.</p>
{_confusion_table(report, confusion)}
<h2>Worst scenes</h2>
<p>Lowest mIoU first. See where one fails with <code>tfpointseg view --truth</code>.</p>
{_scene_table(report["scenes"])}
</main>"""
    document = html_document("Evaluation", asset("report.css"), body)
    with atomic_path(as_path(path)) as partial:
        partial.write_text(document, encoding="utf-8", errors="replace")


def _score(value: float | None) -> str:
    return "–" if value is None else f"{value:.3f}"


def _cells(*contents: str) -> str:
    return "".join(f"<td>{content}</td>" for content in contents)


def _table(identifier: str, headings: Sequence[str], rows: Iterable[tuple[str, str]]) -> str:
    """Headings and each row's name are text; the rest of a row is the markup of its cells."""
    head = "".join(f"<th><span>{escape(heading)}</span></th>" for heading in headings)
    body = "\n".join(f"<tr><th>{escape(name)}</th>{cells}</tr>" for name, cells in rows)
    table = f'<table id="{identifier}"><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>'
    return f"<section>{table}</section>"


def _text_table(identifier: str, table: score_text.Table) -> str:
    rows = [[printable(cell) for cell in row] for row in table]
    body = ((name, _cells(*map(escape, cells))) for name, *cells in rows[1:])
    return _table(identifier, rows[0], body) if rows else ""


def _allowed(report: Mapping[str, Any]) -> np.ndarray:
    return allowed_classes(report["classes"], report.get("sets", ()))


def _class_table(report: Mapping[str, Any], confusion: np.ndarray) -> str:
    names, rows = report["classes"], []
    counts = class_counts(confusion, _allowed(report)).T
    for name, colour, (hits, *errors) in zip(names, class_colours(names), counts, strict=True):
        iou = report["iou"][name]
        precision, recall = (_score(hits / (hits + wrong) if hits + wrong else None) for wrong in errors)
        bar = f'<div class="bar"><div style="width:{iou or 0:.1%};background:{colour}"></div></div>'
        rows.append((name, _cells(_score(iou), bar, precision, recall, f"{report['support'][name]:,}")))
    return _table("classes", ["class", "IoU", "", "precision", "recall", "points"], rows)


def _comparison(report: Mapping[str, Any]) -> str:
    if "against" not in report:
        return ""
    names = [report["against"].get("model", "the other"), report.get("model", "this model")]
    summary, scenes = score_text.scene_comparison(report, names, _WORST_SCENES)
    return f"""<h2>Against {escape(printable(names[0]))}</h2>
<p>Both are scored on the same points.</p>
{_text_table("against", score_text.class_comparison(report, names))}
{_text_table("against-counted-as", score_text.counted_as_table(report["against"]))}
<p>{escape(printable(summary))}.</p>
{_text_table("against-scenes", scenes)}"""


def _terrain(report: Mapping[str, Any]) -> str:
    if "terrain" not in report:
        return ""
    place = escape(printable(score_text.describe_worst_place(report)))
    return f"""<h2>Terrain</h2>
<p>The surface through the predicted ground, against that through the true ground.
{place}{"." * bool(place)}</p>
{_text_table("terrain", score_text.terrain_table(report))}"""


def _left_out(report: Mapping[str, Any]) -> str:
    if not report.get("left_out"):
        return ""
    table = _text_table("left-out", score_text.left_out_table(report))
    return f"<h2>Left out</h2>\n<p>{score_text.describe_left_out(report)}.</p>\n{table}"


def _confusion_table(report: Mapping[str, Any], confusion: np.ndarray) -> str:
    columns = [*report["classes"], "no class"][: confusion.shape[1]]
    allowed = np.pad(_allowed(report), [[0, 0], [0, 1]])

    def cell(truth: int, predicted: int) -> str:
        count = confusion[truth, predicted]
        share = count / max(1, confusion[truth].sum())
        tint = "63 127 224" if allowed[truth, predicted] else "229 38 31"
        text = "" if not count else "&lt;0.1" if share < 0.001 else f"{100 * share:.1f}"
        opacity = 0.6 * share**0.6
        return f'<td title="{count:,} points" style="background:rgb({tint} / {opacity:.3f})">{text}</td>'

    rows = (
        (name, "".join(cell(truth, predicted) for predicted in range(len(columns))))
        for truth, name in enumerate(score_text.label_names(report))
    )
    return _table("confusion", ["", *columns], rows)


def _scene_table(scenes: Sequence[Mapping[str, Any]]) -> str:
    scored = sorted(
        (it for it in scenes if it["points"] and it["miou"] is not None), key=lambda it: it["miou"]
    )
    terrain = any("terrain" in it for it in scenes)
    rows = [["scene", "mIoU", "accuracy", *["terrain off"] * terrain, "points"]]
    for it in scored[:_WORST_SCENES]:
        off = [figure(it["terrain"]["share_off"], "{:.1%}")] if terrain else []
        rows.append(
            [str(it["path"]), _score(it["miou"]), _score(it["overall_accuracy"]), *off, f"{it['points']:,}"]
        )
    return _text_table("scenes", rows)
