"""Progress with time left: a bar in terminals and notebooks, and a line a minute in log files."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import current_thread, main_thread
from time import monotonic
from typing import Any

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

logger = logging.getLogger(__name__)

_LOG_SECONDS = 60
# Rich estimates the time left from the updates in this period, and one large file can take minutes.
_ESTIMATE_SECONDS = 600


@contextmanager
def progress_bar(title: str, total: float, log_lines: bool = True) -> Iterator[Callable[..., None]]:
    """Yields `update(advance=..., completed=..., note=...)`.

    Args:
        title: What is being done.
        total: The amount of work, in the unit of `advance` and `completed`.
        log_lines: Whether to log the progress where no bar can be drawn.
    """
    console = Console(stderr=True)
    drawable = console.is_terminal or console.is_jupyter
    # A worker thread runs under its caller's bar.
    in_charge = current_thread() is main_thread()
    progress = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
        speed_estimate_period=_ESTIMATE_SECONDS,
        disable=not (drawable and in_charge),
    )
    task = progress.add_task(title, total=total, note="")
    started = logged = monotonic()

    def update(**changes: Any) -> None:
        nonlocal logged
        progress.update(task, **changes)
        now, percent = monotonic(), progress.tasks[0].percentage
        if log_lines and in_charge and not drawable and percent and now - logged >= _LOG_SECONDS:
            logged = now
            left = timedelta(seconds=round((now - started) * (100 - percent) / percent))
            logger.info("%s: %.0f%%, %s left", title, percent, left)

    with progress:
        yield update
