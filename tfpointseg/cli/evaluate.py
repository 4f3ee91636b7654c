import logging
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tfpointseg.cli import options
from tfpointseg.cli.groups import option_groups
from tfpointseg.errors import FileError, UserError
from tfpointseg.terminal import echo

if TYPE_CHECKING:
    from tfpointseg.inference.options import InputOptions
    from tfpointseg.inference.truth import Truth
    from tfpointseg.inference.window_labeller import LocalLabeller
    from tfpointseg.io import PointFile, ReadOptions

logger = logging.getLogger(__name__)


@option_groups(reading=options.reading, inputs=options.inputs)
def evaluate(
    run: options.Run,
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Labelled files or folders. [default: the val split]")
    ] = None,
    dataset: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Score in the classes of this dataset file or benchmark."),
    ] = None,
    against: Annotated[
        str | None, typer.Option(metavar="RUN", help="Compare with this model, by class and by file.")
    ] = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Write the scores to this file.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")] = None,
    *,
    reading: "ReadOptions",
    inputs: "InputOptions",
) -> None:
    """Score a model on every labelled point."""
    from tfpointseg.cli.score_tables import print_comparison, print_scores
    from tfpointseg.inference.evaluation import evaluate_files, find_labelled
    from tfpointseg.inference.window_labeller import LocalLabeller
    from tfpointseg.scores import write_scores

    labeller, other = LocalLabeller(run), None if against is None else LocalLabeller(against)
    if dataset is not None or paths:
        files, truth = find_labelled(labeller, paths or None, dataset, reading)
    else:
        files, truth = _val_split(run, [labeller, other], reading)
    scores = evaluate_files(labeller, files, inputs, truth, other)

    if against is None:
        print_scores(scores)
    else:
        scores["model"], scores["against"]["model"] = run, against
        print_comparison(scores, [against, run])
    if json_file:
        write_scores(scores, json_file)
    if report:
        from tfpointseg.viz import write_report

        write_report(scores, report)


def compare_on_val(run: Path, start: str) -> None:
    """Prints the scores before and after fine-tuning, and keeps them in the finished run."""
    from tfpointseg.cli.score_tables import print_comparison
    from tfpointseg.inference.evaluation import evaluate_files
    from tfpointseg.inference.options import InputOptions
    from tfpointseg.inference.window_labeller import LocalLabeller
    from tfpointseg.model_card import SCORES_NAME
    from tfpointseg.scores import write_scores

    echo("Scoring both models on val. Stopping now loses nothing.")
    try:
        before, after = LocalLabeller(start), LocalLabeller(run)
        files, truth = _val_split(run, [after])
        # The files need not hold what only the earlier model uses.
        unused = set(before.spec.features) - {*after.spec.features, *before.spec.optional_features}
        inputs = InputOptions(without=tuple(sorted(unused)), any_spacing=True)
        scores = evaluate_files(after, files, inputs, truth, before)
    except (UserError, OSError) as error:
        logger.warning("The run is complete, but could not be scored: %s", error)
        return
    print_comparison(scores, ["before", "after"])
    scores["model"], scores["against"]["model"] = str(run), start
    write_scores(scores, run / SCORES_NAME)


def _val_split(
    run: object, labellers: "list[LocalLabeller | None]", reading: "ReadOptions | None" = None
) -> "tuple[list[PointFile], Truth]":
    """That of the first model from a run folder, in that model's classes."""
    from tfpointseg.datasets import Dataset
    from tfpointseg.inference.evaluation import find_labelled

    for it in labellers:
        if it and it.file and it.file.status:
            return find_labelled(it, None, Dataset.from_dict(it.file.status.dataset), reading, it.spec)
    raise FileError(run, "knows no val split, as only a run folder does. Name the files to score.")
