"""An evaluation's scores as one HTML file."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from tfpointseg.atomic import atomic_path
from tfpointseg.paths import as_path
from tfpointseg.scores import describe_left_out
from tfpointseg.terminal import printable
from tfpointseg.viz.colouring import class_colours
from tfpointseg.viz.document import asset, html_document

_WORST_SCENES = 20


def write_report(report: Mapping[str, Any], path: Path | str) -> None:
    """Writes the per-class table, the confusion matrix and the worst scenes of `evaluate`'s JSON."""
    confusion = np.array(report["confusion"], np.int64)
    headline = {"mIoU": _score(report["miou"]), "Overall accuracy": _score(report["overall_accuracy"])}
    if "voxel_accuracy" in report:
        headline["Voxel accuracy"] = _score(report["voxel_accuracy"])
    headline["Points"] = f"{report['points']:,}"
    figures = "".join(f"<div><dt>{name}</dt><dd>{value}</dd></div>" for name, value in headline.items())
    body = f"""<main>
<h1>Evaluation</h1>
<dl>{figures}</dl>
<h2>Classes</h2>
<p>The mIoU is the mean over the classes that occur in the truth.</p>
{_class_table(report, confusion)}
{_left_out(report)}
<h2>Confusion</h2>
<p>A row is a true class: the percentage of its points that got each prediction.
Point at a cell for the count.</p>
{_confusion_table(report["classes"], confusion)}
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


def _class_table(report: Mapping[str, Any], confusion: np.ndarray) -> str:
    names, rows = report["classes"], []
    for index, (name, colour) in enumerate(zip(names, class_colours(names), strict=True)):
        iou, right = report["iou"][name], confusion[index, index]
        totals = (confusion[:, index].sum(), confusion[index].sum())
        precision, recall = (_score(right / total if total else None) for total in totals)
        bar = f'<div class="bar"><div style="width:{iou or 0:.1%};background:{colour}"></div></div>'
        rows.append((name, _cells(_score(iou), bar, precision, recall, f"{report['support'][name]:,}")))
    return _table("classes", ["class", "IoU", "", "precision", "recall", "points"], rows)


def _left_out(report: Mapping[str, Any]) -> str:
    if not report.get("left_out"):
        return ""
    rows = ((it["reason"], _cells(f"{it['code']:d}", f"{it['points']:,}")) for it in report["left_out"])
    table = _table("left-out", ["reason", "code", "points"], rows)
    return f"<h2>Left out</h2>\n<p>{describe_left_out(report)}.</p>\n{table}"


def _confusion_table(names: Sequence[str], confusion: np.ndarray) -> str:
    def cell(truth: int, predicted: int) -> str:
        count = confusion[truth, predicted]
        share = count / max(1, confusion[truth].sum())
        tint = "63 127 224" if truth == predicted else "229 38 31"
        text = "" if not count else "&lt;0.1" if share < 0.001 else f"{100 * share:.1f}"
        opacity = 0.6 * share**0.6
        return f'<td title="{count:,} points" style="background:rgb({tint} / {opacity:.3f})">{text}</td>'

    indices = range(len(names))
    rows = ((names[truth], "".join(cell(truth, predicted) for predicted in indices)) for truth in indices)
    return _table("confusion", ["", *names], rows)


def _scene_table(scenes: Sequence[Mapping[str, Any]]) -> str:
    scored = sorted(
        (it for it in scenes if it["points"] and it["miou"] is not None), key=lambda it: it["miou"]
    )
    rows = (
        (
            printable(str(it["path"])),
            _cells(_score(it["miou"]), _score(it["overall_accuracy"]), f"{it['points']:,}"),
        )
        for it in scored[:_WORST_SCENES]
    )
    return _table("scenes", ["scene", "mIoU", "accuracy", "points"], rows)
