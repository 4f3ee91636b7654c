"""The page and the polygons of a whole job."""

import os
from collections.abc import Collection, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from tfpointseg.atomic import atomic_path, draft_of, write_whole
from tfpointseg.errors import FileError, blaming
from tfpointseg.paths import as_path
from tfpointseg.progress import progress_bar
from tfpointseg.review.file_review import FileReview, ReviewTask
from tfpointseg.review.geopackage import MARK, GeoPackage
from tfpointseg.review.grid import review_threads
from tfpointseg.review.page import Page
from tfpointseg.review.settings import Settings
from tfpointseg.terminal import printable

_BATCH = 64  # Reviews that may wait in memory.


class Report:
    """Making one checks its paths, so that no long job ends in a refusal.

    Attributes:
        polygons: The GeoPackage beside the page.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = as_path(path)
        if self.path.suffix.lower() not in (".html", ".htm") or self.path.is_dir():
            raise FileError(self.path, "cannot be the report, which is a file that ends in .html.")
        self.polygons = self.path.with_suffix(".gpkg")
        with blaming(self.path), draft_of(self.path):
            if self.polygons.exists() and MARK.encode() not in self.polygons.read_bytes():
                raise FileError(
                    self.polygons,
                    "was not written by tfpointseg, and would be replaced. Give --report another name.",
                )

    def write(
        self,
        reviews: Iterable[tuple[str, FileReview]],
        count: int,
        settings: Settings,
        title: str,
        failures: Sequence[FileError] = (),
        edited: Collection[str] = (),
    ) -> None:
        """Takes about `count` files' names and reviews. `failures` may grow until the last has come."""
        page = Page(settings, count)
        with blaming(self.path), atomic_path(self.polygons) as draft:
            with closing(GeoPackage(draft)) as polygons:
                for name, review in reviews:
                    page.add(name, review, name in edited)
                    polygons.add(printable(name), review)
            failed = [(str(error.path), error.problem) for error in failures]
            write_whole(self.path, page.to_html(title, self.polygons.name, failed).encode())


def run_tasks(tasks: Sequence[ReviewTask]) -> Iterator[tuple[str, FileReview | FileError]]:
    """Each task's name and outcome, in order."""

    def run(task: ReviewTask) -> FileReview | FileError:
        try:
            return task.run()
        except FileError as error:
            return FileError(error.path, error.problem)  # The old one's traceback holds on to the points.

    pool = ThreadPoolExecutor(review_threads())
    try:
        with progress_bar("Reviewing", len(tasks)) as update:
            for start in range(0, len(tasks), _BATCH):
                batch = tasks[start : start + _BATCH]
                for task, outcome in zip(batch, pool.map(run, batch), strict=True):
                    update(advance=1)
                    yield task.name, outcome
    finally:
        pool.shutdown(cancel_futures=True)
