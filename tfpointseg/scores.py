"""Scores from a confusion matrix whose rows are the truth, as `evaluate --json` writes them."""

import json
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from tfpointseg.errors import FileError
from tfpointseg.paths import as_path

# Points by their code and the reason why they are not scored.
LeftOut = Counter[tuple[int, str]]


def class_iou(confusion: np.ndarray) -> np.ndarray:
    """Intersection over union of each class; NaN for a class that the truth lacks."""
    hits, truth = confusion.diagonal(), confusion.sum(axis=1)
    return hits / np.where(truth > 0, truth + confusion.sum(axis=0) - hits, np.nan)


def overall_scores(confusion: np.ndarray) -> dict[str, Any]:
    """The mean IoU is over the classes that the truth holds; zero if it holds none."""
    points = int(confusion.sum())
    return {
        "miou": float(np.nanmean(class_iou(confusion))) if points else 0.0,
        "overall_accuracy": float(confusion.trace() / max(points, 1)),
        "points": points,
    }


def summarize(
    confusion: np.ndarray, class_names: Sequence[str], left_out: Mapping[tuple[int, str], int]
) -> dict[str, Any]:
    iou = [None if np.isnan(value) else value for value in class_iou(confusion).tolist()]
    return {
        **overall_scores(confusion),
        "classes": list(class_names),
        "iou": dict(zip(class_names, iou, strict=True)),
        "support": dict(zip(class_names, confusion.sum(axis=1).tolist(), strict=True)),
        "confusion": confusion.tolist(),
        "left_out": [
            {"code": code, "reason": reason, "points": points}
            for (code, reason), points in sorted(left_out.items())
        ],
    }


def describe_left_out(scores: Mapping[str, Any]) -> str:
    points = sum(entry["points"] for entry in scores["left_out"])
    return f"{points:,} points ({points / max(points + scores['points'], 1):.1%}) are not scored"


def combine_folds(paths: Sequence[Path]) -> dict[str, Any]:
    """Scores the sum of the confusion matrices in files that `evaluate --json` wrote."""
    names, confusions, left_out = [], [], LeftOut()
    for path in map(as_path, paths):
        try:
            fold = json.loads(path.read_bytes())
            names.append(fold["classes"])
            confusions.append(np.array(fold["confusion"], np.int64).reshape(len(names[-1]), len(names[-1])))
            left_out.update({(it["code"], it["reason"]): it["points"] for it in fold.get("left_out", ())})
        except (ValueError, KeyError, TypeError) as error:
            raise FileError(path, "was not written by `evaluate --json`.") from error
        if names[-1] != names[0]:
            raise FileError(path, f"has other classes than {paths[0]}. Combine folds of one dataset.")
    return summarize(np.sum(confusions, axis=0), names[0], left_out)
