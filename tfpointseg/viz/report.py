"""An evaluation's scores as one HTML file."""

from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from tfpointseg.atomic import atomic_path
from tfpointseg.viz.colouring import class_colours
from tfpointseg.viz.document import html_document

_WORST_SCENES = 20
_STYLE = """
main { max-width: 1000px; margin: 32px auto; padding: 0 20px }
h2 { font-size: 17px; margin: 32px 0 4px }
p { color: #69717d; margin: 0 0 10px }
dl { display: flex; gap: 44px } dt { color: #69717d } dd { margin: 0; font-size: 26px; font-weight: 600 }
section { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
td, th { padding: 5px 12px; text-align: right; border-bottom: 1px solid #e9ecef; font-weight: normal }
thead th { color: #69717d; vertical-align: bottom }
tr > :first-child { text-align: left; padding-left: 0; overflow-wrap: anywhere; min-width: 9em }
.bar { width: 240px; height: 12px; background: #f0f2f4 } .bar div { height: 100% }
#confusion td, #confusion thead th { text-align: center; padding: 5px 4px; min-width: 38px }
#confusion thead span { writing-mode: vertical-rl; rotate: 180deg }
"""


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
<h2>Confusion</h2>
<p>A row is a true class: the percentage of its points that got each prediction.
Point at a cell for the count.</p>
{_confusion_table(report["classes"], confusion)}
<h2>Worst scenes</h2>
<p>Lowest mIoU first. See where one fails with <code>tfpointseg view --truth</code>.</p>
{_scene_table(report["scenes"])}
</main>"""
    with atomic_path(Path(path)) as partial:
        partial.write_text(html_document("Evaluation", _STYLE, body), encoding="utf-8", errors="replace")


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
        (str(it["path"]), _cells(_score(it["miou"]), _score(it["overall_accuracy"]), f"{it['points']:,}"))
        for it in scored[:_WORST_SCENES]
    )
    return _table("scenes", ["scene", "mIoU", "accuracy", "points"], rows)
