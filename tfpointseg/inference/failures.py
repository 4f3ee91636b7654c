"""A faulty file stops only itself."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from tfpointseg.errors import FileError, blaming

logger = logging.getLogger(__name__)


class Failures(list[FileError]):
    """Why files failed. Each reason is logged when it comes, since a run may take hours."""

    def report(self, errors: Iterable[FileError]) -> None:
        for error in errors:
            logger.error("error: %s", error)
            self.append(error)

    @contextmanager
    def of(self, path: object) -> Iterator[None]:
        """Leaves the block if the file that it works on is at fault."""
        try:
            with blaming(path):
                yield
        except FileError as error:
            # A new error, because the old one's traceback holds on to the file's points.
            self.report([FileError(error.path, error.problem)])
