from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from tfpointseg.terminal import printable

_UNLIMITED_WIDTH = 10_000


def print_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Prints names in the first column and figures in the rest. Nothing in them is read as markup."""
    table = Table(box=box.SIMPLE_HEAD)
    for column, heading in enumerate(headings):
        table.add_column(Text(printable(heading)), justify="right" if column else "left", overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console = Console()
    if not console.is_terminal:
        console.width = _UNLIMITED_WIDTH  # A file or a pipe gets each name and figure in one piece.
    console.print(table)
