"""A report's figures as text, for the terminal and the HTML page. A table's first row is its headings."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

from tfpointseg.paths import as_path, shared_parts

Scores = Mapping[str, Any]
Table = list[list[str]]

# Each figure's key, name and format.
_TERRAIN = [
    ("type_1_error", "ground missed (type I)", "{:.2%}"),
    ("type_2_error", "objects called ground (type II)", "{:.2%}"),
    ("rmse", "height RMSE", "{:.3f} m"),
    ("share_off", "area over 0.5 m off", "{:.2%}"),
]


def figure(value: float | None, form: str = "{:.3f}") -> str:
    return "-" if value is None else form.format(value)


def describe_left_out(scores: Scores) -> str:
    points = sum(entry["points"] for entry in scores["left_out"])
    return f"{points:,} points ({points / max(points + scores['points'], 1):.1%}) are not scored"


def left_out_table(scores: Scores) -> Table:
    rows = ([it["reason"], f"{it['code']:d}", f"{it['points']:,}"] for it in scores["left_out"])
    return [["reason", "code", "points"], *rows]


def label_names(scores: Scores) -> list[str]:
    """Those of the confusion matrix's rows."""
    return [*scores["classes"], *(" or ".join(names) for names in scores.get("sets", ()))]


def terrain_table(scores: Scores) -> Table:
    terrain = scores["terrain"]
    return [["terrain", ""], *([name, figure(terrain[key], form)] for key, name, form in _TERRAIN)]


def describe_worst_place(scores: Scores) -> str:
    """Empty if no height is known."""
    if not (worst := scores["terrain"]["worst"]):
        return ""
    name = next(as_path(it["path"]).name for it in scores["scenes"] if it["terrain"]["worst"] == worst)
    error = f"{abs(worst['error']):.2f} m too {'low' if worst['error'] < 0 else 'high'}"
    return f"At worst the terrain is {error}, at x {worst['x']:.1f}, y {worst['y']:.1f} in {name}"


def counted_as_table(scores: Scores) -> Table:
    """The model's classes that count as one of another name, or as none. No table is an empty one."""
    rows = [
        [it["name"], f"{it['code']:d}", it["class"] or "no class: always wrong", f"{it['points']:,}"]
        for it in scores.get("counted_as", ())
        if it["points"] and it["name"] != it["class"]
    ]
    return [["the model's class", "code", "counts as", "points"], *rows] if rows else []


def class_comparison(scores: Scores, names: Sequence[str]) -> Table:
    """`names` are those of the model under `against`, and of the one that is scored."""
    row = partial(_compared, scores["against"], scores)
    rows = [row(f"{name} IoU", lambda it, name=name: it["iou"][name]) for name in scores["classes"]]
    rows += [row("mIoU", lambda it: it["miou"]), row("overall accuracy", lambda it: it["overall_accuracy"])]
    for key, name, form in _TERRAIN if "terrain" in scores else ():
        rows.append(row(name, lambda it, key=key: it["terrain"][key], form))
    return [["", *names, "change"], *rows]


def scene_comparison(scores: Scores, names: Sequence[str], most: int) -> tuple[str, Table]:
    """A summary, and the files from the greatest loss in mIoU to the greatest gain: `most` at each end."""
    pairs = zip(scene_names(scores), scores["against"]["scenes"], scores["scenes"], strict=True)
    scored = [(name, old, new) for name, old, new in pairs if new["points"] and new["miou"] is not None]
    scored.sort(key=lambda it: it[2]["miou"] - it[1]["miou"])
    changes = [round(new["miou"] - old["miou"], 3) for _, old, new in scored]
    summary = (
        f"Of {len(scored):,} file{'s' * (len(scored) != 1)}, {names[1]} has the higher mIoU on "
        f"{sum(it > 0 for it in changes):,} and the lower on {sum(it < 0 for it in changes):,}"
    )
    if len(scored) > 2 * most:
        scored, summary = scored[:most] + scored[-most:], f"{summary}. These are the {most} at each end"
    rows = [["mIoU of", *names, "change", *["change in area off"] * ("terrain" in scores)]]
    for name, old, new in scored:
        rows.append(_compared(old, new, name, lambda it: it["miou"]))
        if "terrain" in scores:
            rows[-1].append(_compared(old, new, "", lambda it: it["terrain"]["share_off"], "{:.2%}")[-1])
    return summary, rows


def scene_names(scores: Scores) -> list[str]:
    """Each file's path below the folder that all share."""
    paths = [as_path(scene["path"]) for scene in scores["scenes"]]
    shared = len(shared_parts([path.parent for path in paths]))
    return ["/".join(path.parts[shared:]) if shared > 1 else str(path) for path in paths]


def _compared(
    old: Scores, new: Scores, name: str, pick: Callable[..., float | None], form: str = "{:.3f}"
) -> list[str]:
    before, after = pick(old), pick(new)
    change = None if before is None or after is None else after - before
    return [name, figure(before, form), figure(after, form), figure(change, form.replace(":", ":+z"))]
