"""Results on standard output, progress on standard error."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import rich.table
from rich import box
from rich.console import Console
from rich.progress import Progress
from rich.text import Text

from edgecombo.report.outcome import Outcome, Table
from edgecombo_runtime.text import for_terminal


def show(outcome: Outcome) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200
    console.print(Text(for_terminal(outcome.title), style="bold"), soft_wrap=True)
    for table in outcome.tables:
        console.print(Text(f"\n{for_terminal(table.title)}"), soft_wrap=True)
        console.print(_drawn(table))
    if outcome.notes:
        console.print()
    for note in outcome.notes:
        console.print(Text(for_terminal(note)), soft_wrap=True)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar, and the call that advances it. It is drawn only on a terminal."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task(description, total=total)
        yield lambda: bars.advance(task)


def _drawn(table: Table) -> rich.table.Table:
    drawn = rich.table.Table(box=box.SIMPLE_HEAD, show_edge=False)
    for index, column in enumerate(table.columns):
        heading = Text(for_terminal(column))
        drawn.add_column(heading, justify="right" if index else "left", overflow="fold")
    for row in table.rows:
        drawn.add_row(*(Text(for_terminal(cell)) for cell in row))
    return drawn
