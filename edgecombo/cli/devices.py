"""`devices`: the device profiles and their budgets."""

import argparse

from edgecombo.budget.devices import list_devices
from edgecombo.cli.results import add_result_arguments, deliver

HELP = "List the device profiles and their budgets."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_result_arguments(parser, report=False)


def execute(arguments: argparse.Namespace) -> int:
    deliver(list_devices(), arguments)
    return 0
