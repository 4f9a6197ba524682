"""Parses the command line, calls one command and turns errors into one line and a status."""

import argparse
import io
import os
import sys
from collections.abc import Mapping, Sequence
from importlib import import_module
from typing import Any

from edgecombo_runtime.errors import EdgecomboError
from edgecombo_runtime.signals import cleanup_on_termination, plain_interrupts
from edgecombo_runtime.text import for_terminal

# Each module has HELP, add_arguments(parser) and execute(arguments) -> exit status. They are
# imported once Ctrl-C is being caught, since numpy takes seconds to load on a small board.
COMMANDS = {
    name: f"edgecombo_runtime.commands.{name}" for name in ("run", "listen", "profile", "inspect")
}


class _ShowVersion(argparse.Action):
    """Looks the version up only when asked, since that takes longer than loading a model."""

    def __call__(self, parser: argparse.ArgumentParser, *_: Any, **__: Any) -> None:
        from importlib.metadata import distributions

        # The full package holds the runtime's code too.
        found = (each for name in (parser.prog, "edgecombo") for each in distributions(name=name))
        print(parser.prog, next((each.version for each in found), "(not installed)"))
        parser.exit()


def run_command(
    program: str, description: str, commands: Mapping[str, str], argv: Sequence[str] | None
) -> int:
    """`commands` gives the name of each command's module."""
    try:
        with plain_interrupts():
            parser = build_parser(program, description, commands)
        return dispatch(parser, argv)
    except KeyboardInterrupt:
        return 130


def dispatch(parser: argparse.ArgumentParser, argv: Sequence[str] | None) -> int:
    arguments = parser.parse_args(argv)
    _prepare_standard_output()
    try:
        with cleanup_on_termination(), plain_interrupts():
            status: int = arguments.execute(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # The reader has what it wants.
        return 0
    except (EdgecomboError, OSError) as error:
        print(f"{parser.prog}: {for_terminal(error)}", file=sys.stderr)
        return error.exit_status if isinstance(error, EdgecomboError) else 2
    finally:
        _flush_or_discard_output()
    return status


def _prepare_standard_output() -> None:
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if isinstance(sys.stdout.buffer, io.FileIO) and sys.stdout is sys.__stdout__:
        # Under PYTHONUNBUFFERED, what a full disk or pipe does not take is dropped in silence.
        raw = io.FileIO(sys.stdout.fileno(), "w", closefd=False)
        sys.stdout = io.TextIOWrapper(
            io.BufferedWriter(raw), sys.stdout.encoding, line_buffering=True
        )
    # A label such as ʃ has no place in ASCII, or in the code page of a pipe on Windows.
    sys.stdout.reconfigure(errors="backslashreplace")


def _flush_or_discard_output() -> None:
    """Python would try again at exit, complain, and change the status to 120."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def build_parser(
    program: str, description: str, commands: Mapping[str, str]
) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=program, description=description)
    parser.add_argument("--version", action=_ShowVersion, nargs=0, help="show the version and exit")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in commands.items():
        command = import_module(module)
        subparser = subparsers.add_parser(name, help=command.HELP, description=command.HELP)
        command.add_arguments(subparser)
        subparser.set_defaults(execute=command.execute)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    description = "Run, profile and inspect edgecombo models."
    return run_command("edgecombo-runtime", description, COMMANDS, argv)
