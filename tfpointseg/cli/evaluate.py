import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from tfpointseg.atomic import atomic_path
from tfpointseg.cli import options
from tfpointseg.cli.groups import option_groups
from tfpointseg.errors import FileError, UserError
from tfpointseg.paths import as_path

if TYPE_CHECKING:
    from tfpointseg.inference.options import InputOptions
    from tfpointseg.io import ReadOptions


@option_groups(reading=options.reading, inputs=options.inputs)
def evaluate(
    run: options.Run,
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Labelled files or folders. [default: the val split]")
    ] = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Write the scores to this file.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")] = None,
    *,
    reading: "ReadOptions",
    inputs: "InputOptions",
) -> None:
    """Score a model on every labelled point."""
    from tfpointseg.cli.reports import print_scores
    from tfpointseg.datasets import Dataset
    from tfpointseg.inference.evaluation import evaluate_dataset, evaluate_files
    from tfpointseg.inference.input_checks import find_inputs
    from tfpointseg.inference.window_labeller import LocalLabeller

    labeller = LocalLabeller(run)
    if paths:
        scores = evaluate_files(labeller, find_inputs(paths, labeller.spec, reading), inputs)
    elif reading.model_dump(exclude_none=True):
        raise UserError(
            "--units, --columns and --label apply to PATH. The val split is read as it was built."
        )
    elif labeller.file and labeller.file.status:
        scores = evaluate_dataset(labeller, Dataset.from_dict(labeller.file.status.dataset), inputs)
    else:
        raise FileError(run, "knows no val split, as only a run folder does. Name the files to score.")

    print_scores(scores)
    if json_file:
        with atomic_path(as_path(json_file)) as path:
            path.write_text(json.dumps(scores, indent=2), encoding="utf-8")
    if report:
        from tfpointseg.viz import write_report

        write_report(scores, report)
