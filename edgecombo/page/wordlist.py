"""The words to practise, as typed on the command line or saved in a file."""

import re
from pathlib import Path

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import read_text
from edgecombo_runtime.speech.phrases import split_phrases

LIST_SUFFIXES = (".txt", ".csv", ".tsv")
MAX_LIST_BYTES = 1_000_000

_COMMENT = re.compile(r"^\s*#.*", re.MULTILINE)
# The number of a numbered list would otherwise have to be said.
_BULLET = re.compile(r"^\s*(\d+[.)]|[-*•])[ \t]+", re.MULTILINE)
_FILE_NAME = re.compile(r"[^,]*(\.[A-Za-z]{2,5}|[/\\][^,]*)")


def read_words(given: str, encoding: str | None = None) -> list[str]:
    """`given` is the words with commas between them, or the name of a text file of them."""
    if _FILE_NAME.fullmatch(given):
        text = read_text(Path(given), MAX_LIST_BYTES, encoding)
        if "\0" in text or text.startswith("{\\rtf"):
            raise InputError(f"{given} is not plain text: save it as .txt, with a word a line")
        given = _BULLET.sub("", _COMMENT.sub("", text))
    return split_phrases(re.sub("[;\t]", "\n", given.replace('"', "")))
