"""Runs Beam pipelines so that results, progress and mendable failures reach the user on any runner.

No runner returns a pipeline's outputs, Dask's has no metrics, and a portable one returns a worker's exception
only as a traceback. So a pipeline's last step writes its results, in a folder that the launcher reaches too.
"""

import json
import logging
import math
import threading
import time
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import apache_beam as beam
from apache_beam.options.pipeline_options import PipelineOptions
from apache_beam.pipeline import AppliedPTransform

from tfpointseg.atomic import write_whole
from tfpointseg.errors import FileError, UserError
from tfpointseg.paths import remove_folder
from tfpointseg.pipelines.beam_options import is_local
from tfpointseg.progress import progress_bar

_PARALLEL_READS = 16
_ENOUGH_TASKS = 16


@dataclass
class _Launch:
    """What a launcher shares with the workers that are threads of its own process."""

    stopped: bool = False
    fractions: dict[str, float] = field(default_factory=dict)


_launches: dict[Path, _Launch] = {}


@dataclass(frozen=True)
class Job:
    """One command's run. Its tasks are known by their names.

    Attributes:
        folder: Holds whatever is written along the way.
        beam_arguments: From `beam_options.prepare`.
    """

    folder: Path
    beam_arguments: list[str]

    @property
    def running(self) -> bool:
        """False tells the local runner's threads to give up. A cluster stops its own workers."""
        return not self._launch.stopped

    def new_file(self, task: str = "work") -> Path:
        """Runners may repeat a task, even while it still runs, so no two attempts may share a file.

        On a cluster, the progress bar counts `task` once it has written one.
        """
        return self.folder / f"{task}.{uuid.uuid4().hex}"

    def step(self, function: Callable[[Any], Iterable[Any] | None]) -> beam.PTransform:
        """A `FlatMap` in which a `UserError` stops the job, and is raised again by `pipeline`."""
        return beam.ParDo(_Step(self, function))

    def advance(self, task: str, fraction: float) -> None:
        fractions = self._launch.fractions
        fractions[task] = max(fraction, fractions.get(task, 0))

    def report(self, task: str, result: object) -> None:
        """Leaves a task's JSON result for the launcher. A repeated task replaces its own."""
        write_whole(self.folder / task, json.dumps(result).encode())

    def results(self, tasks: Iterable[str]) -> list[Any]:
        try:
            with ThreadPoolExecutor(_PARALLEL_READS) as pool:
                return list(pool.map(lambda task: json.loads((self.folder / task).read_bytes()), tasks))
        except FileNotFoundError as error:
            raise self._lost() from error

    def map(
        self, title: str, work: Callable[[str, Any], Any], items: Sequence[Any], most_per_task: int = 1
    ) -> list[Any]:
        """For each item, the JSON result of `work(its task's name, it)` on a worker, or its `FileError`.

        A task costs several requests, so quick items may share one, as far as enough tasks remain.
        """
        topic, step = uuid.uuid4().hex, min(most_per_task, math.ceil(len(items) / _ENOUGH_TASKS)) or 1
        tasks = {f"{topic}-{first}": items[first : first + step] for first in range(0, len(items), step)}
        with self.pipeline(title, {task: len(part) for task, part in tasks.items()}) as pipeline:
            _ = pipeline | beam.Create(list(tasks.items())) | title >> self.step(partial(self._run, work))
        reports = (report for part in self.results(tasks) for report in part)
        return [FileError(*it["failure"]) if "failure" in it else it["result"] for it in reports]

    @contextmanager
    def pipeline(self, title: str, tasks: Mapping[str, int]) -> Iterator[beam.Pipeline]:
        """Runs the pipeline that the block builds, under a bar in which each task has the given weight."""
        # Other runners log links and states that are worth seeing.
        with silenced("apache_beam", is_local(self.beam_arguments)):
            pipeline = beam.Pipeline(options=PipelineOptions(self.beam_arguments))
            with _composite(pipeline, title):
                yield pipeline
            try:
                with self._watched(title, tasks):
                    _run_to_end(pipeline)
            except Exception:
                self._raise_failure()
                raise
        self._raise_failure()

    @property
    def _launch(self) -> _Launch:
        return _launches.get(self.folder) or _Launch()

    def _run(self, work: Callable[[str, Any], Any], named: tuple[str, Sequence[Any]]) -> None:
        task, items = named
        if not (self.folder / task).exists():  # Dask repeats all that a lost worker had finished.
            self.report(task, [_outcome(work, task, item) for item in items])

    def _raise_failure(self) -> None:
        if (failure := self.folder / "failure").exists():
            raise UserError(json.loads(failure.read_bytes())) from None

    def _lost(self) -> FileError:
        return FileError(
            self.folder,
            "lacks files of this run. Check that every worker reaches this folder under this name, "
            "and that no other run has the same --output.",
        )

    @contextmanager
    def _watched(self, title: str, tasks: Mapping[str, int]) -> Iterator[None]:
        finished = threading.Event()

        def watch(update: Callable[..., None]) -> None:
            pause = 0.25
            while not finished.wait(pause):
                start, fractions = time.monotonic(), dict(self._launch.fractions)
                with suppress(FileNotFoundError):
                    names = [path.name for path in self.folder.iterdir()]
                    begun = {name.partition(".")[0]: 1.0 for name in names}
                    fractions = begun | fractions | dict.fromkeys(names, 1.0)
                update(completed=sum(weight * fractions.get(task, 0) for task, weight in tasks.items()))
                pause = 0.25 + 50 * (time.monotonic() - start)  # Long listings are repeated less often.

        with progress_bar(title, sum(tasks.values())) as update, ThreadPoolExecutor(1) as watcher:
            watcher.submit(watch, update)
            try:
                yield
            finally:
                finished.set()


@contextmanager
def start_job(parent: Path, beam_arguments: list[str]) -> Iterator[Job]:
    """A job with a new folder below `parent`. What killed runs left there goes first, and its own last."""
    remove_folder(parent)
    job = Job(parent / uuid.uuid4().hex, beam_arguments)
    write_whole(job.folder / "started", b"")  # An output that cannot be written fails before any work.
    _launches[job.folder] = launch = _Launch()
    try:
        yield job
    finally:
        launch.stopped = True
        remove_folder(job.folder)
        with suppress(OSError):
            parent.rmdir()


@contextmanager
def silenced(logger_name: str, active: bool = True) -> Iterator[None]:
    logger = logging.getLogger(logger_name)
    level = logger.level
    if active:
        logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def _composite(pipeline: beam.Pipeline, label: str) -> Iterator[None]:
    """Puts the block's transforms below one node.

    Under IPython, applying any transform at the top, even a composite, starts Interactive Beam. That needs
    pandas, and loads scripts from the web.
    """
    root = pipeline.transforms_stack[-1]
    root.add_part(node := AppliedPTransform(root, beam.PTransform(), label, None, None, None))
    pipeline.transforms_stack.append(node)
    yield
    pipeline.transforms_stack.pop()


def _outcome(work: Callable[[str, Any], Any], task: str, item: Any) -> dict[str, Any]:
    try:
        return {"result": work(task, item)}
    except FileError as error:
        return {"failure": [str(error.path), error.problem]}


def _run_to_end(pipeline: beam.Pipeline) -> None:
    result = pipeline.run()
    try:
        result.wait_until_finish()
    finally:
        if client := getattr(result, "client", None):  # Dask's runner leaves it open.
            client.close()


class _Step(beam.DoFn):
    def __init__(self, job: Job, function: Callable[[Any], Iterable[Any] | None]) -> None:
        self.job = job
        self.function = function

    def process(self, element: Any) -> Iterable[Any]:
        job = self.job
        try:
            return list(self.function(element) or ()) if job.running else []
        except (UserError, OSError) as error:
            if job.running:  # Otherwise the job's files may have been cleared away under this task.
                lost = isinstance(error, FileNotFoundError) and str(job.folder) in str(error.filename)
                # JSON escapes a file name that is not UTF-8.
                write_whole(job.folder / "failure", json.dumps(str(job._lost() if lost else error)).encode())
                job._launch.stopped = True
            if job.running:  # On a cluster, which tries again as it sees fit.
                raise
            return []
