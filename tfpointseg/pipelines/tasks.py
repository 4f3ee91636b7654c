"""Runs one independent task a file, so that a faulty file stops only its own."""

import uuid
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import apache_beam as beam

from tfpointseg.errors import FileError
from tfpointseg.pipelines.job import Job
from tfpointseg.pipelines.mirror import Mirror, mirrored

Work = Callable[[Mirror, int, Any], Any]


def run_tasks(job: Job, title: str, work: Work, tasks: Sequence[Any]) -> list[Any]:
    """For each task, the JSON result of `work(a mirror, its number, it)` on a worker, or its `FileError`."""
    topic = uuid.uuid4().hex
    with job.pipeline(title, len(tasks)) as pipeline:
        _ = (
            pipeline
            | beam.Create(list(enumerate(tasks)))
            | title >> job.step(partial(_run, job, topic, work))
        )
    reports = job.results(topic, len(tasks))
    return [FileError(*report["failure"]) if "failure" in report else report["result"] for report in reports]


def _run(job: Job, topic: str, work: Work, numbered: tuple[int, Any]) -> None:
    number, task = numbered
    try:
        with mirrored() as mirror:
            report = {"result": work(mirror, number, task)}
    except FileError as error:
        report = {"failure": [str(error.path), error.problem]}
    job.report(topic, number, report)
    job.advance(str(number), 1)
