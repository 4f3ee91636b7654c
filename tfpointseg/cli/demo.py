import shutil
from pathlib import Path
from typing import Annotated

import typer

from tfpointseg.cli import options
from tfpointseg.errors import FileError

_NOTICE = "The scans are simulated. Scores on them say nothing about real data.\n"


def demo(
    context: typer.Context,
    output: Annotated[Path, typer.Option(callback=options.local, help="The folder to fill.")] = Path("demo"),
    minutes: Annotated[float, typer.Option(min=0.001, help="How long to train.")] = 1.25,
) -> None:
    """Simulate a street scan, then build, train, evaluate and predict on it."""
    notice = output / "SIMULATED.txt"
    data, records, run, labelled = (output / name for name in ("data", "records", "run", "labelled"))
    if output.exists() and any(output.iterdir()) and not notice.exists():
        raise FileError(output, "is not empty, and holds no earlier demo. Choose another --output.")
    for folder in (run, labelled):
        if folder.exists():
            shutil.rmtree(folder)
    output.mkdir(parents=True, exist_ok=True)
    notice.write_text(_NOTICE)

    from tfpointseg import Records, viz
    from tfpointseg.simulation import simulate_npm3d

    typer.echo(f"Ray-casting a mobile laser scan of streets, in NPM3D's layout. {_NOTICE}")
    simulate_npm3d(data)
    scan = data / "training_10_classes/Lille2.ply"
    for command in (
        ["build", "--dataset", "npm3d", "--input", data, "--output", records],
        ["train", "--records", records, "--output", run, "--minutes", minutes],
        ["evaluate", run, "--json", output / "scores.json"],
        ["predict", run, scan, "--output", labelled],
    ):
        arguments = list(map(str, command))
        typer.secho(f"\n$ tfpointseg {' '.join(arguments)}", bold=True)
        context.find_root().command.main(arguments, standalone_mode=False)

    picture = output / "street.png"
    title = "Predicted classes on a simulated street"
    viz.save_picture(picture, labelled / scan.name, schema=Records(records).spec, title=title)
    typer.echo(f"\nLabelled scan: {labelled / scan.name}\nPicture: {picture}\n{_NOTICE}", nl=False)
