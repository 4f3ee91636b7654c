"""Runs Beam pipelines so that results, progress and mendable failures reach the user on any runner.

Runners differ in whether they return metrics, tagged outputs or a worker's exception. So workers tell the
launcher everything through small files in a folder that all of them reach.
"""

import json
import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any
from unittest import mock

import apache_beam as beam
from apache_beam.io.filesystems import FileSystems
from apache_beam.options.pipeline_options import PipelineOptions

from tfpointseg.errors import FileError, UserError
from tfpointseg.pipelines import storage
from tfpointseg.pipelines.beam_options import is_local
from tfpointseg.progress import progress_bar

_PARALLEL_READS = 16


@dataclass(frozen=True)
class Job:
    """One command's run. Workers go on only while its `running` file exists.

    Attributes:
        folder: Holds whatever is written along the way.
        beam_arguments: From `beam_options.prepare`.
    """

    folder: str
    beam_arguments: list[str]

    def path(self, *names: str) -> str:
        return FileSystems.join(self.folder, *names)

    @property
    def running(self) -> bool:
        return FileSystems.exists(self.path("running"))

    def step(self, function: Callable[[Any], Iterable[Any] | None]) -> beam.PTransform:
        """A `FlatMap` in which a `UserError` stops the job, and is raised again by `pipeline`."""
        return beam.ParDo(_Step(self, function))

    def report(self, topic: str, number: int, result: object) -> None:
        """Leaves a task's JSON result for the launcher. A repeated task replaces its own."""
        storage.write_whole(
            self.path(topic, f"{number}.json"), json.dumps(result).encode(), self.path("drafts")
        )

    def results(self, topic: str, count: int) -> list[Any]:
        """What tasks 0 to `count - 1` reported."""
        if len(storage.names_below(self.path(topic))) < count:
            raise FileError(
                self.folder, "lacks results. Check that every worker reaches this folder under this name."
            )
        with ThreadPoolExecutor(_PARALLEL_READS) as pool:
            texts = pool.map(storage.read, (self.path(topic, f"{number}.json") for number in range(count)))
            return list(map(json.loads, texts))

    def advance(self, task: str, amount: float) -> None:
        """Tells the launcher's progress bar how much of `task` is done by now."""
        storage.write(self.path("progress", f"{task}+{amount:f}"), b"")

    @contextmanager
    def pipeline(self, title: str, total: int) -> Iterator[beam.Pipeline]:
        """Runs the pipeline that the block builds, under a bar that `advance` fills up to `total`."""
        options = PipelineOptions(self.beam_arguments)
        with (
            # Other runners log links and states that are worth seeing.
            silenced("apache_beam", is_local(self.beam_arguments)),
            # Under IPython this hook starts Interactive Beam, which needs pandas and scripts from the web.
            mock.patch("apache_beam.pipeline.alter_label_if_ipython", create=True),
        ):
            pipeline = beam.Pipeline(options=options)
            yield pipeline
            with self._watched(title, total):
                result = pipeline.run()
                try:
                    result.wait_until_finish()
                finally:
                    if client := getattr(result, "client", None):  # Dask's runner leaves it open.
                        client.close()
        if not self.running:
            if FileSystems.exists(self.path("failure")):
                raise UserError(json.loads(storage.read(self.path("failure"))))
            raise FileError(self.folder, "was removed, perhaps by another run with the same --output.")
        storage.delete_folder(self.path("progress"))

    @contextmanager
    def _watched(self, title: str, total: int) -> Iterator[None]:
        finished = threading.Event()

        def watch(update: Callable[..., None]) -> None:
            pause = 0.25
            while not finished.wait(pause):
                start = time.monotonic()
                marks = (name.split("+") for name in storage.names_below(self.path("progress")))
                latest = dict(sorted((task, float(amount)) for task, amount in marks))
                update(completed=sum(latest.values()))
                pause = 0.25 + 20 * (time.monotonic() - start)  # Long listings are repeated less often.

        with progress_bar(title, total) as update, ThreadPoolExecutor(1) as watcher:
            watcher.submit(watch, update)
            try:
                yield
            finally:
                finished.set()


@contextmanager
def start_job(parent: str, beam_arguments: list[str]) -> Iterator[Job]:
    """A job with a new folder below `parent`, which is removed afterwards."""
    job = Job(storage.unique_name(parent), beam_arguments)
    storage.write(job.path("running"), b"")
    try:
        yield job
    finally:
        storage.delete(job.path("running"))
        storage.delete_folder(job.folder)
        storage.delete_empty_folder(parent)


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


class _Step(beam.DoFn):
    def __init__(self, job: Job, function: Callable[[Any], Iterable[Any] | None]) -> None:
        self.job = job
        self.function = function

    def setup(self) -> None:
        # Not every runner tells its workers' file systems the options.
        if storage.is_remote(self.job.folder):
            FileSystems.set_options(PipelineOptions(self.job.beam_arguments))

    def process(self, element: Any) -> Iterable[Any]:
        try:
            return list(self.function(element) or ()) if self.job.running else []
        except UserError as error:
            message = json.dumps(str(error)).encode()  # JSON escapes a file name that is not UTF-8.
            storage.write_whole(self.job.path("failure"), message, self.job.path("drafts"))
            storage.delete(self.job.path("running"))
        except OSError:
            if self.job.running:  # Otherwise the job's files have been cleared away under this task.
                raise
        return []
