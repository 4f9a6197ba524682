"""`align`: word and phone TextGrids for transcribed audio."""

import argparse
import sys
from pathlib import Path

from edgecombo.cli.arguments import _jobs
from edgecombo_runtime.commands.run import load_model_for
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.text import for_terminal

HELP = "Find the times of words and phones in transcribed audio, and write them as TextGrids."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a speech model file, or en-phones")
    parser.add_argument(
        "data", metavar="DATA", type=Path, help="a folder, a manifest or one audio file, with text"
    )
    parser.add_argument(
        "-o", "--output", metavar="FOLDER", type=Path, required=True, help="where to write"
    )
    parser.add_argument(
        "--lexicon", metavar="FILE", type=Path, help="pronunciations (default: built-in English)"
    )
    parser.add_argument(
        "--encoding", metavar="NAME", help="of text files that are not Unicode, such as cp1252"
    )
    parser.add_argument(
        "--jobs", metavar="N", type=_jobs, default=-1, help="cores to use (default: all)"
    )


def execute(arguments: argparse.Namespace) -> int:
    from edgecombo.speech.textgrids import align_corpus
    from edgecombo_runtime.speech.model import SpeechModel
    from edgecombo_runtime.speech.reading import read_lexicon

    written, problems, notes = align_corpus(
        load_model_for(arguments.model, arguments.data).require(SpeechModel, "align"),
        arguments.data,
        arguments.output,
        lexicon=read_lexicon(arguments.lexicon, arguments.encoding),
        encoding=arguments.encoding,
        jobs=arguments.jobs,
    )
    if not written:
        raise InputError(f"nothing could be aligned; the first is {problems[0]}")
    for line in notes + problems:
        print(for_terminal(line), file=sys.stderr)
    summary = f"TextGrids written to {arguments.output}: {len(written):,}."
    if problems:
        summary += f" Texts left out or doubtful: {len(problems):,}."
    print(for_terminal(summary))
    return 0
