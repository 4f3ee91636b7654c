"""Progress bars with time left, for terminals and notebooks."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from threading import current_thread, main_thread

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn


@contextmanager
def progress_bar(title: str, total: float) -> Iterator[Callable[..., None]]:
    """Yields `update(advance=..., completed=..., note=...)`. A log file gets no bar."""
    console = Console(stderr=True)
    # A worker thread runs under its caller's bar.
    shown = (console.is_terminal or console.is_jupyter) and current_thread() is main_thread()
    with Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[note]}", markup=False),
        console=console,
        transient=True,
        refresh_per_second=4,
        disable=not shown,
    ) as progress:
        task = progress.add_task(title, total=total, note="")
        yield lambda **changes: progress.update(task, **changes)
