"""Prints what `evaluate --json` writes."""

from collections.abc import Sequence

from tfpointseg import score_text
from tfpointseg.cli.tables import print_table
from tfpointseg.score_text import Scores, Table, figure
from tfpointseg.terminal import echo

_SCENES_AT_EACH_END = 5


def print_scores(scores: Scores) -> None:
    rows = zip(score_text.label_names(scores), scores["confusion"], strict=True)
    print_table(
        ["class", "IoU", "points"],
        ([name, figure(scores["iou"].get(name)), f"{sum(row):,}"] for name, row in rows),
    )
    line = f"mIoU {figure(scores['miou'], '{:.4f}')}, overall accuracy {scores['overall_accuracy']:.4f}"
    if "voxel_accuracy" in scores:
        line += f", voxel accuracy {scores['voxel_accuracy']:.4f}"
    echo(f"{line}, on {scores['points']:,} points")
    if "terrain" in scores:
        _print(score_text.terrain_table(scores))
    _print_notes(scores)


def print_comparison(scores: Scores, names: Sequence[str]) -> None:
    """`names` are those of the model under `against`, and of the one that is scored."""
    echo(f"On the same {scores['points']:,} points:")
    _print(score_text.class_comparison(scores, names))
    if len(scores["scenes"]) > 1:
        summary, table = score_text.scene_comparison(scores, names, _SCENES_AT_EACH_END)
        echo(f"{summary}:")
        _print(table)
    _print_notes(scores["against"], f"{names[0]}: ", left_out=False)
    _print_notes(scores, f"{names[1]}: ")


def _print_notes(scores: Scores, whose: str = "", left_out: bool = True) -> None:
    if "terrain" in scores and (place := score_text.describe_worst_place(scores)):
        echo(f"{whose}{place}")
    if table := score_text.counted_as_table(scores):
        echo(f"{whose}A predicted code counts as the class that lists it:")
        _print(table)
    if left_out and scores["left_out"]:
        echo(f"{score_text.describe_left_out(scores)}:")
        _print(score_text.left_out_table(scores))


def _print(table: Table) -> None:
    print_table(table[0], table[1:])
