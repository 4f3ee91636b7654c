import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tfpointseg.atomic import atomic_path
from tfpointseg.cli import options
from tfpointseg.cli.groups import option_groups
from tfpointseg.errors import FileError, UserError

if TYPE_CHECKING:
    from tfpointseg.inference.options import InputOptions
    from tfpointseg.inference.window_labeller import WindowLabeller
    from tfpointseg.io import ReadOptions


@option_groups(reading=options.reading, inputs=options.inputs)
def evaluate(
    run: options.Run,
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Labelled files or folders. [default: the val split]")
    ] = None,
    json_file: Annotated[
        Path | None, typer.Option("--json", callback=options.local, help="Write the scores to this file.")
    ] = None,
    report: Annotated[
        Path | None, typer.Option(callback=options.local, help="Write an HTML report to this file.")
    ] = None,
    *,
    reading: "ReadOptions",
    inputs: "InputOptions",
) -> None:
    """Score a model on every labelled point."""
    from tfpointseg.cli.reports import print_scores
    from tfpointseg.inference.evaluation import evaluate_files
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
        scores = _score_val_split(labeller, labeller.file.status.dataset, inputs)
    else:
        raise FileError(run, "knows no val split, as only a run folder does. Name the files to score.")

    print_scores(scores)
    if json_file:
        with atomic_path(json_file) as path:
            path.write_text(json.dumps(scores, indent=2), encoding="utf-8")
    if report:
        from tfpointseg.viz import write_report

        write_report(scores, report)


def _score_val_split(
    labeller: "WindowLabeller", stored: dict[str, Any], inputs: "InputOptions"
) -> dict[str, Any]:
    from tfpointseg.datasets import Dataset
    from tfpointseg.inference.evaluation import evaluate_dataset

    if not any("://" in address for address in stored["splits"].get("val", ())):
        return evaluate_dataset(labeller, Dataset.from_dict(stored), inputs)

    from tfpointseg.pipelines.locating import fetch_val_split
    from tfpointseg.pipelines.mirror import mirrored

    with mirrored() as mirror:
        scores = evaluate_dataset(labeller, fetch_val_split(mirror, stored), inputs)
    for scene in scores["scenes"]:
        scene["path"] = mirror.restore(scene["path"])
    return scores
