"""Scores from a confusion matrix whose rows are the truth, as `evaluate --json` writes them.

After the classes come a row for each set of classes, and a column if a prediction can be of no class.
"""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfpointseg.atomic import write_whole
from tfpointseg.datasets.schema import membership
from tfpointseg.errors import FileError
from tfpointseg.paths import as_path

# Points by their code and the reason why they are not scored.
LeftOut = Counter[tuple[int, str]]
# The names of the classes in each set.
Sets = Sequence[Sequence[str]]


def allowed_classes(class_names: Sequence[str], sets: Sets) -> np.ndarray:
    """bool `[rows, classes]`: the predictions that each row of the matrix allows."""
    return membership(len(class_names), [[class_names.index(name) for name in names] for names in sets])


def class_counts(confusion: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
    """`[3, classes]`: hits, false alarms and misses.

    A prediction inside a point's set may or may not be right, so it is none of them.
    """
    allowed = np.eye(len(confusion), dtype=bool) if allowed is None else allowed
    classes = allowed.shape[1]
    hits = confusion.diagonal()[:classes]
    alarms = (confusion[:, :classes] * ~allowed).sum(axis=0)
    return np.array([hits, alarms, confusion[:classes].sum(axis=1) - hits])


def class_iou(confusion: np.ndarray, allowed: np.ndarray | None = None) -> np.ndarray:
    """Intersection over union of each class; NaN for a class that the truth lacks."""
    hits, alarms, misses = class_counts(confusion, allowed)
    return hits / np.where(hits + misses > 0, hits + alarms + misses, np.nan)


def overall_scores(confusion: np.ndarray, allowed: np.ndarray) -> dict[str, Any]:
    """The mean IoU is over the classes that the truth holds; zero without points, and None with only sets."""
    points, iou = int(confusion.sum()), class_iou(confusion, allowed)
    return {
        "miou": float(np.nanmean(iou)) if np.isfinite(iou).any() else None if points else 0.0,
        "overall_accuracy": float(confusion[:, : len(iou)][allowed].sum() / max(points, 1)),
        "points": points,
    }


def summarize(
    confusion: np.ndarray,
    class_names: Sequence[str],
    left_out: Mapping[tuple[int, str], int],
    sets: Sets = (),
) -> dict[str, Any]:
    allowed = allowed_classes(class_names, sets)
    iou = [None if np.isnan(value) else value for value in class_iou(confusion, allowed).tolist()]
    return {
        **overall_scores(confusion, allowed),
        "classes": list(class_names),
        "sets": [list(names) for names in sets],
        "iou": dict(zip(class_names, iou, strict=True)),
        "support": dict(zip(class_names, confusion.sum(axis=1).tolist(), strict=False)),
        "confusion": confusion.tolist(),
        "left_out": [
            {"code": code, "reason": reason, "points": points}
            for (code, reason), points in sorted(left_out.items())
        ],
    }


def write_scores(scores: Mapping[str, Any], path: Path) -> None:
    write_whole(as_path(path), json.dumps(scores, indent=2).encode())


def read_scores(path: Path) -> dict[str, Any]:
    """The scores in a file that `evaluate --json` wrote, of any version."""
    try:
        scores = json.loads(path.read_bytes())
        confusion, sets = np.array(scores["confusion"], np.int64), scores.get("sets", ())
        return scores | summarize(confusion, scores["classes"], _left_out(scores), sets)
    except (ValueError, KeyError, TypeError, IndexError) as error:
        raise FileError(path, "was not written by `evaluate --json`.") from error


def combine_folds(paths: Sequence[Path]) -> dict[str, Any]:
    """Scores the sum of the confusion matrices in files that `evaluate --json` wrote."""
    folds = [read_scores(as_path(path)) for path in paths]
    names, sets = folds[0]["classes"], folds[0]["sets"]
    columns = max(len(fold["confusion"][0]) for fold in folds)
    confusion, left_out = np.zeros((len(names) + len(sets), columns), np.int64), LeftOut()
    for path, fold in zip(paths, folds, strict=True):
        if (fold["classes"], fold["sets"]) != (names, sets):
            raise FileError(path, f"has other classes than {paths[0]}. Combine folds of one dataset.")
        confusion[:, : len(fold["confusion"][0])] += fold["confusion"]
        left_out.update(_left_out(fold))
    return summarize(confusion, names, left_out, sets)


def _left_out(scores: Mapping[str, Any]) -> LeftOut:
    return LeftOut({(it["code"], it["reason"]): it["points"] for it in scores.get("left_out", ())})
