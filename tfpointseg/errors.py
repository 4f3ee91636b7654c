"""The errors that a user can mend. The command line prints them without a traceback."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager


class UserError(Exception):
    """A failure whose message names the cause and the remedy."""


class FileError(UserError):
    """One file is at fault, so a batch can go on with the others."""

    def __init__(self, path: object, problem: str) -> None:
        # Both arguments go to the base class so that the error survives pickling between workers.
        super().__init__(path, problem)
        self.path = path
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.path}: {self.problem}"


def first_line(error: object) -> str:
    """The gist of one of Keras's errors, which quote whole configs and wrap each other."""
    text = str(error).rpartition("Exception encountered: ")[2]
    return text.partition("\n")[0].partition("Full object config")[0].partition(". ")[0].strip(" .")


@contextmanager
def blaming(path: object) -> Iterator[None]:
    """Makes an `OSError` the fault of the one file that the block works on."""
    try:
        yield
    except OSError as error:
        raise FileError(path, f"failed ({error}). Check the path, its permissions and its disk.") from error


@contextmanager
def needing_temporary_room() -> Iterator[None]:
    """For a block that writes temporary files, without which no file can go on."""
    try:
        yield
    except OSError as error:
        raise UserError(
            f"{tempfile.tempdir or 'TMPDIR'} cannot take the temporary files ({error.strerror}). "
            "Free some room there, or set TMPDIR to a folder on a larger disk."
        ) from error
