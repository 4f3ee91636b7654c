import json
from pathlib import Path
from typing import Annotated

import typer

from tfpointseg.errors import FileError


def combine(
    files: Annotated[list[Path], typer.Argument(help="Files that `evaluate --json` wrote.")],
) -> None:
    """Score the folds of a cross-validation by the sum of their confusion matrices."""
    import numpy as np

    from tfpointseg.cli.reports import print_scores
    from tfpointseg.inference.evaluation import summarize

    folds = []
    for path in files:
        try:
            scores = json.loads(path.read_bytes())
            folds.append((scores["classes"], scores["confusion"]))
        except (ValueError, KeyError, TypeError) as error:
            raise FileError(path, "was not written by `evaluate --json`.") from error
        if folds[-1][0] != folds[0][0]:
            raise FileError(path, f"has other classes than {files[0]}. Combine folds of one dataset.")
    print_scores(summarize(np.sum([confusion for _, confusion in folds], axis=0), folds[0][0]))
