"""CMUdict, packed so that looking up a word unpacks only the words with the same first letter.

The archive has one member for each first character. A member is two lines: the words, and
their pronunciations in the same order. A phone is one character, and a comma separates variants.
"""

import zipfile
from collections.abc import Mapping
from functools import cache
from itertools import groupby
from pathlib import Path
from string import ascii_lowercase

from edgecombo_runtime.lexicon.arpabet import PHONES
from edgecombo_runtime.lexicon.words import Variants

ARCHIVE = Path(__file__).with_name("cmudict.zip")
_PHONE_OF = {chr(ord("A") + index): phone for index, phone in enumerate(PHONES)}


def lookup(word: str) -> Variants:
    packed = _section(word[0]).get(word) if word and word.isascii() else None
    if packed is None:
        return ()
    return tuple(tuple(_PHONE_OF[code] for code in variant) for variant in packed.split(","))


def words() -> list[str]:
    return [word for letter in ascii_lowercase for word in _section(letter)]


def pack(entries: Mapping[str, Variants], path: Path) -> None:
    code_of = {phone: code for code, phone in _PHONE_OF.items()}
    with zipfile.ZipFile(path, "w") as archive:
        for first, group in groupby(sorted(entries), key=lambda word: word[0]):
            words = list(group)
            packed = [
                ",".join("".join(code_of[phone] for phone in variant) for variant in entries[word])
                for word in words
            ]
            member = zipfile.ZipInfo(str(ord(first)))
            archive.writestr(
                member, f"{' '.join(words)}\n{' '.join(packed)}", zipfile.ZIP_DEFLATED, 9
            )


@cache
def _section(first: str) -> dict[str, str]:
    with zipfile.ZipFile(ARCHIVE) as archive:
        if str(ord(first)) not in archive.namelist():
            return {}
        words, packed = archive.read(str(ord(first))).decode().split("\n")
    return dict(zip(words.split(), packed.split(), strict=True))
