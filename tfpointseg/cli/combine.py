from pathlib import Path
from typing import Annotated

import typer


def combine(
    files: Annotated[list[Path], typer.Argument(help="Files that `evaluate --json` wrote.")],
) -> None:
    """Score the folds of a cross-validation by the sum of their confusion matrices."""
    from tfpointseg.cli.score_tables import print_scores
    from tfpointseg.scores import combine_folds

    print_scores(combine_folds(files))
