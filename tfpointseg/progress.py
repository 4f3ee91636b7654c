"""Progress with time left: a bar in terminals and notebooks, and a line a minute in log files."""

import logging
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from threading import Lock
from time import monotonic
from typing import Any, TextIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from tfpointseg.terminal import printable

logger = logging.getLogger(__name__)

_LOG_SECONDS = 60
# Rich estimates the time left from the updates in this period, and one large file can take minutes.
_ESTIMATE_SECONDS = 600
_outermost = Lock()


@contextmanager
def progress_bar(
    title: str, total: float | None, log_lines: bool = True, shown: bool = True
) -> Iterator[Callable[..., None]]:
    """Yields `update(advance=..., completed=..., note=...)`. Work inside another bar shows nothing.

    Args:
        title: What is being done.
        total: The amount of work, in the unit of `advance` and `completed`; None if it cannot be measured.
        log_lines: Whether to log the progress where no bar can be drawn.
        shown: Whether to show anything.
    """
    if not shown or not _outermost.acquire(blocking=False):
        yield lambda **_: None
        return
    try:
        with _show(title, total, log_lines) as update:
            yield update
    finally:
        _outermost.release()


@contextmanager
def _show(title: str, total: float | None, log_lines: bool) -> Iterator[Callable[..., None]]:
    console = Console(stderr=True)
    drawable = console.is_terminal or console.is_jupyter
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
        disable=not drawable,
    )
    task = progress.add_task(printable(title), total=total, note="")
    started = logged = monotonic()

    def update(**changes: Any) -> None:
        nonlocal logged
        if "note" in changes:
            changes["note"] = printable(changes["note"])
        progress.update(task, **changes)
        now, percent = monotonic(), progress.tasks[0].percentage
        if log_lines and not drawable and percent and now - logged >= _LOG_SECONDS:
            logged = now
            left = timedelta(seconds=round((now - started) * (100 - percent) / percent))
            logger.info("%s: %.0f%%, %s left", title, percent, left)

    terminal = sys.stderr
    with progress, _log_above_bar(terminal):
        yield update


@contextmanager
def _log_above_bar(terminal: TextIO) -> Iterator[None]:
    """Rich swaps `sys.stderr` while it draws. A handler that kept the old one would write into the bar."""
    handlers = [
        handler
        for handler in (*logging.getLogger("tfpointseg").handlers, *logging.getLogger().handlers)
        if isinstance(handler, logging.StreamHandler) and handler.stream is terminal
    ]
    for handler in handlers:
        handler.setStream(sys.stderr)
    try:
        yield
    finally:
        for handler in handlers:
            handler.setStream(terminal)
