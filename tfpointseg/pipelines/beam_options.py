"""The user's Beam options, checked and completed."""

import argparse
import difflib
from collections.abc import Collection, Sequence
from typing import NoReturn

from apache_beam.options.pipeline_options import PipelineOptions, StandardOptions
from apache_beam.runners import create_runner

from tfpointseg.cores import usable_cores
from tfpointseg.errors import UserError

# Beam's own default downloads a program and listens on a port. This one runs threads in this process.
LOCAL_RUNNER = "FnApiRunner"
_MOST_LOCAL_WORKERS = 8
# Beam knows this one by its full name only.
_DASK_RUNNER = "apache_beam.runners.dask.dask_runner.DaskRunner"


def check(arguments: Sequence[str], own_options: Collection[str] = ()) -> None:
    """Refuses what Beam would silently drop. `own_options` may be suggested for a misspelt one."""

    def refuse(message: str) -> NoReturn:
        raise UserError(f"Bad Beam option: {message}")

    def parse(parser: argparse.ArgumentParser) -> None:
        parser.error = refuse  # type: ignore[method-assign]
        if unknown := parser.parse_known_args(arguments)[1]:
            name = unknown[0].partition("=")[0]
            listed = (word.strip("[]") for word in parser.format_usage().split() if "--" in word)
            close = difflib.get_close_matches(name, [*own_options, *listed], n=1, cutoff=0.75)
            hint = f"Did you mean {close[0]}?" if close else "See --help."
            raise UserError(f"{name} is an option neither of this command nor of Beam. {hint}")

    if any(word.startswith("--s3_") for word in arguments):
        refuse("--s3_* would have no effect. Set AWS_ENDPOINT_URL and the other AWS variables instead.")
    _runner_class(arguments)  # Importing a runner declares its options.
    PipelineOptions([]).get_all_options(add_extra_args_fn=parse)


def prepare(arguments: Sequence[str], local_workers: int = 0) -> list[str]:
    """Checks the options and adds defaults.

    Args:
        arguments: Beam options as on a command line.
        local_workers: The local runner's default number of threads; 0 for one a core.
    """
    check(arguments)
    defaults = []
    runner = _runner_class(arguments)
    if runner == LOCAL_RUNNER:
        workers = local_workers or min(usable_cores(), _MOST_LOCAL_WORKERS)
        defaults.append(f"--direct_num_workers={workers}")
    # Dask would hand 128 files at a time to one worker.
    if runner == "DaskRunner" and not any(word.startswith("--dask_npartitions") for word in arguments):
        defaults.append("--dask_partition_size=1")
    return [*defaults, *arguments, f"--runner={_runner_name(arguments)}"]


def is_local(arguments: Sequence[str]) -> bool:
    return _runner_class(arguments) == LOCAL_RUNNER


def _runner_name(arguments: Sequence[str]) -> str:
    name = PipelineOptions(list(arguments)).view_as(StandardOptions).runner or LOCAL_RUNNER
    return _DASK_RUNNER if name.lower() in ("dask", "daskrunner") else name


def _runner_class(arguments: Sequence[str]) -> str:
    name = _runner_name(arguments)
    try:
        return type(create_runner(name)).__name__
    except (ValueError, ImportError, AttributeError) as error:
        raise UserError(f"Cannot use --runner {name}: {error}") from error
