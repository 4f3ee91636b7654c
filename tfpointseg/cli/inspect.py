import shlex
from pathlib import Path
from statistics import median
from typing import TYPE_CHECKING, Annotated, Any

import typer

from tfpointseg.cli import options
from tfpointseg.cli.groups import option_groups
from tfpointseg.errors import UserError
from tfpointseg.paths import as_path, is_within
from tfpointseg.terminal import echo, printable

if TYPE_CHECKING:
    from tfpointseg.datasets.inspection import FileSummary, Inspection
    from tfpointseg.io import FileInfo, ReadOptions

_MIXED_SPACING_RATIO = 4
_FILES_NAMED = 3


@option_groups(reading=options.reading)
def inspect(
    paths: Annotated[list[Path], typer.Argument(help="Point cloud files or folders, or models.")],
    write_config: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write a dataset YAML for these files."),
    ] = None,
    *,
    reading: "ReadOptions",
) -> None:
    """Report what point clouds or models hold, and draft a dataset file for point clouds."""
    from tfpointseg.model_card import inspect_model, names_model

    models = [path for path in paths if names_model(path)]
    if models and (write_config or len(models) < len(paths)):
        raise UserError(f"{models[0]} is a model. Inspect it without scans and without --write-config.")
    for model in models:
        _print_model(model, inspect_model(model))
    if not models:
        _inspect_scans(paths, write_config, reading)


def _inspect_scans(paths: list[Path], write_config: Path | None, reading: "ReadOptions") -> None:
    from tfpointseg.datasets import find_files
    from tfpointseg.datasets.drafting import check_free, write_dataset_file
    from tfpointseg.datasets.inspection import inspect_files
    from tfpointseg.progress import progress_bar

    if write_config:
        write_config = as_path(write_config)
        check_free(write_config)
    files = find_files(paths, reading=reading)
    with progress_bar("Reading", len(files)) as update:
        inspection = inspect_files(files, lambda file: update(advance=1, note=file.path.name))

    for summary in inspection.summaries:
        _print_file(summary)
    if inspection.summaries:
        _print_totals(inspection)
        _suggest_models(inspection, paths)
    for error in inspection.damaged:
        typer.echo(printable(f"Unreadable: {error}"), err=True)
    if write_config:
        write_dataset_file(write_config, inspection)
        echo(f"\nWrote {write_config}. Next: tfpointseg build --dataset {shlex.quote(str(write_config))}")
    if inspection.damaged:
        left_out = " The dataset file leaves them out." if write_config else ""
        raise UserError(f"{len(inspection.damaged):,} of {len(files):,} files cannot be read.{left_out}")


def _metres(length: float) -> str:
    return f"{float(f'{length:.2g}'):g} m"


def _frame(info: "FileInfo") -> str:
    return (
        f"{info.crs.name if info.crs else 'no CRS'}, {info.units if info.units_known else 'metres assumed'}"
    )


def _print_model(run: Path, card: dict[str, Any]) -> None:
    from tfpointseg.cli.score_tables import print_scores
    from tfpointseg.cli.tables import print_table

    spec, training, scores = card["spec"], card["training"], card["scores"]
    features = [f"{name} (optional)" if name in spec.optional_features else name for name in spec.features]
    learned = f"learned from {' to '.join(map(_metres, spec.spacing))}; " if spec.spacing else ""
    saved = f", saved on {card['saved'].partition('@')[0]}" if card["saved"] else ""
    echo(str(run))
    echo(f"  network   {card['network']}, in windows of {_metres(card['window'].extent * spec.voxel_size)}")
    echo(f"  features  {', '.join(features) or 'none'}")
    echo(f"  spacing   {learned}voxels of {spec.voxel_size:g} m")
    echo(f"  origin    dataset {spec.name}{saved}")
    if training:
        start = f"fine-tuned from {training['start_from']}" if training["start_from"] else "trained afresh"
        done = f"{training['steps'] or 0:,} steps in {training['seconds'] or 0:,.0f} s"
        echo(
            f"            {start} on {training['records']}: {done if training['finished'] else 'unfinished'}"
        )
        if training["best_epoch"]:
            echo(f"  val mIoU  {training['best_miou']:.4f} on voxels, after epoch {training['best_epoch']}")
    print_table(["class", "codes"], ([name, ", ".join(map(str, own))] for name, own in spec.classes.items()))
    if scores:
        paths = [as_path(scene["path"]).name for scene in scores.get("scenes", ())]
        echo(f"Scores on {', '.join(paths) if 0 < len(paths) <= _FILES_NAMED else f'{len(paths):,} files'}:")
        print_scores(scores)
    elif training:
        name = shlex.quote(str(run))
        echo(f"To keep its scores here: tfpointseg evaluate {name} --json {name}/scores.json")
    else:
        echo(f"To score it on your scans: tfpointseg evaluate {shlex.quote(str(run))} LABELLED")


def _suggest_models(inspection: "Inspection", paths: list[Path]) -> None:
    from tfpointseg import bundled

    counts = inspection.viewpoints
    for viewpoint, count in counts.most_common():
        subject = f"{count:,} of the files seem" if len(counts) > 1 else "These points seem"
        model = viewpoint.model if viewpoint.model in bundled.names() else None
        verdict = f"The bundled model `{model}` fits" if model else "No bundled model fits, so train your own"
        echo(f"{subject} to be scanned {viewpoint}. {verdict}.")
        if model and len(counts) == 1:
            given = shlex.join(map(str, paths)) if len(paths) <= _FILES_NAMED else "PATH..."
            echo(f"  To label them:  tfpointseg predict {model} {given} --output labelled")
            echo(f"  To fine-tune:   tfpointseg train --from {model} ...")


def _print_file(summary: "FileSummary") -> None:
    info, path = summary.file.info, summary.file.path
    facts = [f"{info.points:,} points"]
    if summary.non_finite:
        facts.append(f"{summary.non_finite:,} without a position")
    if info.bounds is not None:
        facts.append(" x ".join(f"{side:.1f}" for side in info.bounds[1] - info.bounds[0]) + " m")
    if summary.spacing:
        facts.append(f"spacing {_metres(summary.spacing)}")
    classes = "; ".join(f"{code}: {count:,}" for code, count in sorted(summary.code_counts.items()))
    echo(str(path.relative_to(Path.cwd()) if is_within(path, Path.cwd()) else path))
    echo(f"  {', '.join(facts)}; {_frame(info)}")
    echo(f"  features  {', '.join(summary.varying) or 'none'}")
    echo(f"  classes   {classes or 'none'}")
    if summary.unlabelled:
        echo("            A part of it has not been classified.")


def _print_totals(inspection: "Inspection") -> None:
    from tfpointseg.cli.tables import print_table
    from tfpointseg.datasets.class_names import name_codes
    from tfpointseg.datasets.scenes import group_by_crs

    files, spacings, counts = inspection.files, inspection.spacings, inspection.code_counts
    points = sum(file.info.points for file in files)
    echo(f"\nIn total: {points:,} points in {len(files):,} file{'s' * (len(files) > 1)}")
    for group in group_by_crs(files):
        echo(f"  CRS       {_frame(group[0].info)} ({len(group):,} of {len(files):,})")
    if not all(file.info.units_known for file in files):
        echo("            If files without a CRS are not in metres, pass --units.")
    if spacings:
        finest, typical, coarsest = (_metres(pick(spacings)) for pick in (min, median, max))
        echo(f"  spacing   {typical} (from {finest} to {coarsest})")
        if max(spacings) > _MIXED_SPACING_RATIO * min(spacings):
            echo("            The densities differ widely. A model for each density does better.")
    echo(f"  features  {', '.join(inspection.usable_features) or 'none'}")
    for name, reason in inspection.unusable_features.items():
        echo(f"            {name} is {reason}")
    if inspection.other_fields:
        echo(f"  fields    {', '.join(inspection.other_fields)}")
    if counts:
        names, labelled = name_codes(counts, files), sum(counts.values())
        print_table(
            ["class", "code", "points", "share"],
            (
                [names[code], str(code), f"{count:,}", f"{count / labelled:.2%}"]
                for code, count in counts.items()
            ),
        )
