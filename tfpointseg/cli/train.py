from pathlib import Path
from typing import Annotated, Literal

import typer

from tfpointseg.cli.evaluate import compare_on_val
from tfpointseg.paths import as_path
from tfpointseg.terminal import echo


def train(
    records: Annotated[str, typer.Option(help="A folder that `build` wrote.")],
    output: Annotated[
        Path,
        typer.Option(help="The run folder to write, or an unfinished one to resume."),
    ],
    model: Annotated[str | None, typer.Option(help="The network. [default: sitenet]")] = None,
    preset: Annotated[str | None, typer.Option(help="Its size. [default: small]")] = None,
    epochs: Annotated[
        int | None, typer.Option(min=1, help="Passes over the data; the best one is kept. [default: 50]")
    ] = None,
    minutes: Annotated[
        float | None, typer.Option(min=0.001, help="Train for this long instead, and keep the final model.")
    ] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="Of the first weights and the crops.")] = 0,
    strategy: Annotated[
        Literal["auto", "mirrored", "multi-worker"],
        typer.Option(help="auto takes the cluster in TF_CONFIG, or else every local GPU."),
    ] = "auto",
    start_from: Annotated[
        str | None,
        typer.Option(
            "--from", metavar="RUN", help="Fine-tune this run or .keras file, or `airborne` or `street`."
        ),
    ] = None,
    keep_classes: Annotated[
        bool,
        typer.Option("--keep-classes", help="With --from: keep the classes that the records do not label."),
    ] = False,
    precision: Annotated[
        Literal["float32", "mixed_bfloat16", "mixed_float16"] | None,
        typer.Option(help="Of the layers' arithmetic while training. [default: float32]"),
    ] = None,
    config: Annotated[str | None, typer.Option(help="A YAML file, or a bundled config's name.")] = None,
) -> None:
    """Train a model on records. Repeat the command to resume a run that was stopped."""
    from tfpointseg.records.records import Records
    from tfpointseg.training import trainer
    from tfpointseg.training.config import TrainingConfig

    settings = TrainingConfig.load(config) if config else TrainingConfig()
    recipe = precision and settings.recipe.model_copy(update={"precision": precision})
    given = {"model": model, "preset": preset, "recipe": recipe}
    source = Records(records)
    trainer.train(
        source,
        output,
        settings.model_copy(update={name: value for name, value in given.items() if value}),
        epochs=epochs,
        minutes=minutes,
        seed=seed,
        strategy=strategy,
        start_from=start_from,
        keep_classes=keep_classes,
    )
    if (output := as_path(output)).exists():  # Only the chief of a cluster writes.
        echo(f"Saved the run in {output}")
        if start_from is not None and "val" in source.manifest.splits:
            compare_on_val(output, start_from)
