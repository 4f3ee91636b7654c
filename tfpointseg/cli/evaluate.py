import json
from pathlib import Path
from typing import Annotated, Any

import typer

from tfpointseg.atomic import atomic_path
from tfpointseg.cli import options
from tfpointseg.errors import FileError, UserError


def evaluate(
    run: options.Run,
    paths: Annotated[
        list[Path] | None, typer.Argument(help="Labelled files or folders. [default: the val split]")
    ] = None,
    json_file: Annotated[Path | None, typer.Option("--json", help="Write the scores to this file.")] = None,
    report: Annotated[Path | None, typer.Option(help="Write an HTML report to this file.")] = None,
    units: options.Units = None,
    columns: options.Columns = None,
    label: options.Label = None,
    scenes: options.Scenes = None,
    without: options.Without = None,
    any_spacing: options.AnySpacing = False,
) -> None:
    """Score a model on every labelled point."""
    from tfpointseg.datasets import Dataset
    from tfpointseg.inference.evaluation import evaluate_files
    from tfpointseg.inference.input_checks import find_inputs
    from tfpointseg.inference.survey import InputOptions
    from tfpointseg.inference.window_labeller import LocalLabeller
    from tfpointseg.training.runs import load_model, load_run_info

    model = load_model(run)
    if paths:
        reading = options.read_options(units, columns, label)
        files, areas = find_inputs(paths, model.spec, reading), None
    elif units or columns or label:
        raise UserError(
            "--units, --columns and --label apply to PATH. The val split is read as it was built."
        )
    elif info := load_run_info(run):
        dataset = Dataset.from_dict(info.dataset)
        files, areas = dataset.files("val"), dataset.areas
    else:
        raise FileError(run, "knows no val split, as only a run folder does. Name the files to score.")

    inputs = InputOptions(scenes, tuple(without or ()), any_spacing)
    scores = evaluate_files(LocalLabeller(model), files, inputs, areas)
    print_scores(scores)
    if json_file:
        with atomic_path(json_file) as path:
            path.write_text(json.dumps(scores, indent=2), encoding="utf-8")
    if report:
        from tfpointseg.viz import write_report

        write_report(scores, report)


def print_scores(scores: dict[str, Any]) -> None:
    from tfpointseg.cli.tables import print_table

    print_table(
        ["class", "IoU", "points"],
        (
            [name, "-" if iou is None else f"{iou:.3f}", f"{scores['support'][name]:,}"]
            for name, iou in scores["iou"].items()
        ),
    )
    line = f"mIoU {scores['miou']:.4f}, overall accuracy {scores['overall_accuracy']:.4f}"
    if "voxel_accuracy" in scores:
        line += f", voxel accuracy {scores['voxel_accuracy']:.4f}"
    typer.echo(f"{line}, on {scores['points']:,} points")
    if scores.get("points_without_position"):
        typer.echo(
            f"{scores['points_without_position']:,} labelled points have no position and are not scored"
        )
