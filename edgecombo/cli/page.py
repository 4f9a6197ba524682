"""`page`: the practice page, served or written."""

import argparse
import sys
from pathlib import Path

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.loader import load, locate
from edgecombo_runtime.text import for_terminal

HELP = "Serve or write a page on which a child says a sound or a word, and sees how it went."


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "model",
        metavar="MODEL",
        nargs="?",
        default="en-phones",
        help="a speech model (default: en-phones)",
    )
    parser.add_argument(
        "--words",
        metavar='"A,B"|FILE.txt',
        help="the words to practise (default: the model's own, or some first words)",
    )
    parser.add_argument("--lexicon", metavar="FILE", type=Path, help="how the words are said")
    parser.add_argument("--encoding", metavar="NAME", help="of these files, if it is not UTF-8")
    where = parser.add_mutually_exclusive_group()
    where.add_argument("--port", metavar="N", type=int, default=8000, help="default: 8000")
    where.add_argument(
        "--write", metavar="FOLDER", type=Path, help="write FOLDER/index.html; do not serve"
    )


def execute(arguments: argparse.Namespace) -> int:
    from edgecombo.page.building import check_folder, write_page
    from edgecombo.page.server import PageServer

    if arguments.write:
        check_folder(arguments.write)
        page = _build(arguments)
        path = for_terminal(write_page(page, arguments.write))
        print(f"Wrote {path} ({len(page) / 1000:,.0f} kB). Open it, or put it on an HTTPS site.")
    else:
        with PageServer(arguments.port) as server:
            server.page = _build(arguments)
            print(f"Open {server.url} (Ctrl-C stops)", flush=True)
            server.serve_forever()
    return 0


def _build(arguments: argparse.Namespace) -> bytes:
    from edgecombo.page.building import credit_for, render_page
    from edgecombo.page.exercises import describe_exercises
    from edgecombo.page.listening import practice_model
    from edgecombo.page.wordlist import LIST_SUFFIXES, read_words
    from edgecombo_export.c.wasm import compile_wasm, require_wasm_compiler
    from edgecombo_runtime.speech.model import SpeechModel
    from edgecombo_runtime.speech.reading import read_lexicon

    if arguments.model.lower().endswith(LIST_SUFFIXES):
        raise InputError(f"a list of words goes after --words: --words {arguments.model}")
    words = None if arguments.words is None else read_words(arguments.words, arguments.encoding)
    if arguments.lexicon and not words:
        raise InputError("--lexicon says how words are said: name them with --words")
    lexicon = read_lexicon(arguments.lexicon, arguments.encoding) if arguments.lexicon else None
    model = load(arguments.model, engine="onnxruntime")
    if not isinstance(model, SpeechModel):
        raise InputError(f"{arguments.model} is a {model.kind} model; the page needs a speech one")
    require_wasm_compiler()
    listening = practice_model(model, words, lexicon)
    print("Building the page. The first time, this can take a minute.", file=sys.stderr)
    credit = credit_for(model, locate(arguments.model))
    return render_page(compile_wasm(listening), describe_exercises(listening), credit)
