"""Where a command's outcome goes: the terminal, JSON, or a page."""

import argparse
import json
from pathlib import Path

from edgecombo.report.outcome import Outcome


def add_result_arguments(parser: argparse.ArgumentParser, *, report: bool = True) -> None:
    parser.add_argument("--json", action="store_true", help="print the figures as JSON")
    if report:
        parser.add_argument("--report", metavar="FILE.html", type=Path, help="also write a page")
    parser.set_defaults(report=None)


def deliver(outcome: Outcome, arguments: argparse.Namespace) -> None:
    if arguments.report:
        from edgecombo.report.page import write_page

        write_page(outcome, arguments.report)
    if arguments.json:
        figures = outcome.figures | {"notes": outcome.notes}
        print(json.dumps(figures, indent=2, default=lambda number: number.tolist()))
    else:
        from edgecombo.report.terminal import show

        show(outcome)
