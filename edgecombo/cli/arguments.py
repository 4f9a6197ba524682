"""Options that several commands share."""

import argparse
import math
from pathlib import Path

from edgecombo.budget.arguments import add_budget_arguments, budget_from_arguments
from edgecombo.options import PRECISIONS, VTLN_MODES, WARP_SHAPES, Options, make_options

DATA_HELP = "labelled or transcribed audio, a CSV or TSV table, or a CoNLL(-U) file"


def add_data_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--encoding", metavar="NAME", help="of text files that are not Unicode, such as cp1252"
    )
    speech = parser.add_argument_group("reading speech")
    speech.add_argument("--speakers", metavar="FILE.csv", type=Path, help="columns speaker,group")
    speech.add_argument("--lexicon", metavar="FILE", type=Path, help="pronounces the transcripts")
    speech.add_argument("--tier", metavar="NAME", help="the TextGrid tier that holds the phones")
    speech.add_argument("--label-map", metavar="FILE|NAME", type=Path, help="folds or drops labels")
    tables = parser.add_argument_group("reading tables and tagged text")
    tables.add_argument("--label", metavar="COLUMN", help="the target (default: label, or UPOS)")
    tables.add_argument("--sequence", metavar="COLUMN", help="rows that share it are one sequence")
    tables.add_argument(
        "--group", metavar="COLUMN", help="rows that share it are held out together"
    )
    tables.add_argument(
        "--ignore", metavar="COLUMN", nargs="+", help="columns that are no features"
    )
    tables.add_argument(
        "--keep", metavar="COLUMN", nargs="+", help="time or ID columns to use all the same"
    )


def add_training_arguments(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("training")
    group.add_argument(
        "--members",
        metavar="NAME",
        nargs="+",
        help="such as `mlp mlp lstm`, `mlp svm knn` or `crf`; default: chosen for the data",
    )
    group.add_argument("--combiner", metavar="NAME", help="such as average or vote (default: ahp)")
    group.add_argument(
        "--group-weights",
        metavar="child=2",
        nargs="+",
        type=_group_weight,
        help="how much each group's errors count in AHP",
    )
    group.add_argument(
        "--class-weights", choices=["balanced"], help="tables: every class counts the same"
    )
    group.add_argument("--precision", choices=PRECISIONS, help="default: int8 if it costs little")
    group.add_argument("--vtln", choices=VTLN_MODES, help="default: realtime")
    group.add_argument("--warp-shape", choices=WARP_SHAPES, help="default: piecewise")
    group.add_argument("--effort", metavar="1.0", type=float, help="speech: scales training time")
    group.add_argument("--noise", metavar="FOLDER", type=Path, help="recorded noises to train in")
    group.add_argument("--rooms", metavar="FOLDER", type=Path, help="impulse responses, likewise")
    group.add_argument("--seed", metavar="N", type=_seed, help="default: 0")
    group.add_argument("--jobs", metavar="N", type=_jobs, help="cores to use (default: all)")
    add_budget_arguments(parser)


def options_from(arguments: argparse.Namespace) -> Options:
    given = dict(vars(arguments))
    names = (
        name.strip().lower() for word in given.get("members") or () for name in word.split(",")
    )
    given["members"] = filter(None, names)
    given["combiner"] = (given.get("combiner") or "").lower() or None
    if "device" in arguments:
        given["budget"] = budget_from_arguments(arguments)
        given["fill_budget"] = bool(arguments.device or arguments.max_size)
    return make_options(given)


def _group_weight(text: str) -> tuple[str, float]:
    name, _, number = text.rpartition("=")
    try:
        if name and 0 < float(number) < math.inf:
            return name, float(number)
    except ValueError:
        pass
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a group and a positive weight, as in child=2"
    )


def _seed(text: str) -> int:
    if not (text.isdecimal() and int(text) < 2**31):
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 0 to {2**31 - 1}")
    return int(text)


def _jobs(text: str) -> int:
    if text != "-1" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"{text!r} is not a number of cores, or -1 for all")
    return int(text)
