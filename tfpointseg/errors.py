"""The errors that a user can mend. The command line prints them without a traceback."""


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
