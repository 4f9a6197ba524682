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

# In a narrow terminal, the other columns give way to a first column of names this short.
LONGEST_UNBROKEN_NAME = 20


def show(outcome: Outcome) -> None:
    console = Console(highlight=False)
    if not console.is_terminal:
        console.width = 200

    def say(line: str, style: str = "") -> None:
        """A terminal's lines break between words; a pipe's stay whole."""
        console.print(Text(for_terminal(line), style), soft_wrap=not console.is_terminal)

    say(outcome.title, "bold")
    for table in outcome.tables:
        console.print()
        say(table.title)
        console.print(_drawn(table))
    if outcome.notes or outcome.next_steps:
        console.print()
    for note in outcome.notes:
        say(note)
    for step in outcome.next_steps:
        console.print(Text(for_terminal(step)), soft_wrap=True)


@contextmanager
def progress(description: str, total: int) -> Iterator[Callable[[], None]]:
    """A bar, and the call that advances it. It is drawn only on a terminal."""
    console = Console(stderr=True)
    with Progress(console=console, transient=True, disable=not console.is_terminal) as bars:
        task = bars.add_task(description, total=total)
        yield lambda: bars.advance(task)


def _drawn(table: Table) -> rich.table.Table:
    drawn = rich.table.Table(
        box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0), pad_edge=False
    )
    for index, column in enumerate(table.columns):
        cells = [row[index] for row in table.rows if index < len(row)]
        has_figures = index > 0 and any(cell[:1].isdigit() for cell in cells)
        drawn.add_column(
            Text(for_terminal(column)),
            justify="right" if has_figures else "left",
            no_wrap=index == 0 and all(len(cell) <= LONGEST_UNBROKEN_NAME for cell in cells),
            overflow="fold",
        )
    for row in table.rows:
        drawn.add_row(*(Text(for_terminal(cell)) for cell in row))
    return drawn
