from pathlib import Path
from typing import Annotated

import typer


def train(
    records: Annotated[str, typer.Option(help="A folder that `build` wrote.")],
    output: Annotated[Path, typer.Option(help="The run folder to write.")],
    model: Annotated[str | None, typer.Option(help="The network. [default: gridnet]")] = None,
    preset: Annotated[str | None, typer.Option(help="Its size. [default: small]")] = None,
    epochs: Annotated[int | None, typer.Option(min=1, help="Passes over the data. [default: 50]")] = None,
    minutes: Annotated[float | None, typer.Option(min=0.001, help="Train for this long instead.")] = None,
    seed: Annotated[int, typer.Option(min=0)] = 0,
    config: Annotated[str | None, typer.Option(help="A YAML file, or a bundled config's name.")] = None,
) -> None:
    """Train a model on records."""
    from tfpointseg.records.records import Records
    from tfpointseg.training import trainer
    from tfpointseg.training.config import TrainingConfig

    settings = TrainingConfig.load(config) if config else TrainingConfig()
    settings = settings.model_copy(
        update={"model": model or settings.model, "preset": preset or settings.preset}
    )
    trainer.train(Records(records), output, settings, epochs=epochs, minutes=minutes, seed=seed)
    typer.echo(f"Saved the run in {output}")
