"""Ends a job with a report on all of its copies, whichever run wrote them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from tfpointseg.errors import FileError
from tfpointseg.inference.outputs import Plan
from tfpointseg.paths import absolute
from tfpointseg.review.file_review import FileReview, ReviewTask
from tfpointseg.review.report import Report, run_tasks
from tfpointseg.review.settings import Settings

if TYPE_CHECKING:
    from tfpointseg.inference.prediction import PredictionSummary


def review_settings(spec, inputs, options) -> Settings:
    ground = spec.classes.get("ground", ())
    return Settings(
        dict(spec.classes), ground and ground + spec.classes.get("water", ()), spec.voxel_size, spec.spacing
    )


def review_tasks(
    plan: Plan, output: Path, settings: Settings, summary: "PredictionSummary"
) -> list[ReviewTask]:
    """One for each copy that is written, was finished before, or has been edited."""
    present = {*map(str, [*summary.written, *summary.skipped]), *summary.edited}
    return [
        ReviewTask(output, receipt.target, scan.file.options, settings)
        for scan, receipt in plan.receipts.items()
        if str(receipt.target) in present
    ]


def write_report(
    report: Report,
    tasks: Sequence[ReviewTask],
    output: Path,
    settings: Settings,
    summary: "PredictionSummary",
) -> None:
    """A copy that cannot be read joins the summary's failures."""

    def reviews() -> Iterator[tuple[str, FileReview]]:
        for name, outcome in run_tasks(tasks):
            if isinstance(outcome, FileError):
                summary.failures.report([outcome])
            else:
                yield name, outcome

    edited = {task.name for task in tasks if str(task.target) in summary.edited}
    title = f"Review of {absolute(output).name}"
    report.write(reviews(), len(tasks), settings, title, summary.failures, edited)
