"""What several commands print at their end."""

from pathlib import Path

from tfpointseg.cli.tables import print_table
from tfpointseg.datasets import DataSpec
from tfpointseg.errors import UserError
from tfpointseg.inference.coding import Coding
from tfpointseg.inference.options import OutputOptions
from tfpointseg.inference.prediction import EDITED, PredictionSummary
from tfpointseg.paths import as_path
from tfpointseg.terminal import echo


def report_summary(
    summary: PredictionSummary, spec: DataSpec, output: object, options: OutputOptions, report: Path | None
) -> None:
    """Prints what was done, and raises if any file failed."""
    names = Coding(spec, options).legend
    if summary.codes:
        rows = (
            [names.get(code, "-"), str(code), f"{count:,}"] for code, count in sorted(summary.codes.items())
        )
        print_table(["class", "code", "points"], rows)
    if summary.kept:
        echo(f"Kept the class of {summary.kept:,} points (withheld, noise, overlap or by the options)")
    if summary.changed:
        echo(f"Changed the code of {summary.changed:,} points that had one of the model's")
    for code, count in sorted(summary.replaced.items()):
        echo(f"Replaced code {code}, which the model lacks, on {count:,} points (--keep {code} keeps it)")
    if summary.unlabelled:
        echo(f"{summary.unlabelled:,} points could not be labelled and got code {spec.unlabelled_code}")
    if summary.without_height:
        echo(f"{summary.without_height:,} points have no height, for lack of ground nearby or of a position")
    for path in summary.edited:
        echo(f"{path} {EDITED}")
    skipped = f"; skipped {len(summary.skipped)} already finished" if summary.skipped else ""
    echo(f"Wrote {len(summary.written)} file{'s' * (len(summary.written) != 1)} to {output}{skipped}")
    if report:
        echo(f"Wrote {as_path(report)}, and its places as polygons to {as_path(report).with_suffix('.gpkg')}")
    if summary.failures:
        failed = "".join(f"\n  {failure.path}" for failure in summary.failures)
        raise UserError(f"These files failed, for the reasons given above:{failed}")
