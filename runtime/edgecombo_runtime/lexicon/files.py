"""Reading pronouncing dictionaries in the forms of CMUdict, Kaldi and Montreal Forced Aligner."""

import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.inputs import read_text
from edgecombo_runtime.lexicon import arpabet
from edgecombo_runtime.lexicon.words import MARKER, Pronunciation, Variants, fold

_COMMENT = re.compile(r"^(;;;|##|# (?=.*\s)).*|\s#\s.*")
_VARIANT_NUMBER = re.compile(r"(?<=.)\(\d+\)$")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_NOT_SPEECH = {"sil", "spn", "nsn"}


def read_entries(path: Path, encoding: str | None = None) -> dict[str, Variants]:
    """Each word's pronunciations, the most probable first."""
    lines = list(_split_lines(path, read_text(path, encoding=encoding)))
    if lines and all(re.search("[,;]", word) for _, word, _ in lines):
        raise InputError(f"{path}: put a space or a tab between each word and its phones")
    # Some phone sets use digits, so whole numbers are probabilities only if every line has some.
    all_weighted = all(_NUMBER.fullmatch(fields[0]) for _, _, fields in lines)
    found: list[tuple[float, str, Pronunciation]] = []
    for number, word, fields in lines:
        weights = list(takewhile(_NUMBER.fullmatch, fields))
        weights = weights if all_weighted or "." in "".join(weights) else []
        fields = fields[len(weights) :]
        if not fields:
            raise InputError(f"{path}, line {number}: {word!r} has no phones")
        if not MARKER.fullmatch(word) and not _NOT_SPEECH.issuperset(map(str.lower, fields)):
            word = fold(_VARIANT_NUMBER.sub("", word))
            found.append((float(weights[0]) if weights else 1.0, word, tuple(fields)))
    if not found:
        raise InputError(f"{path} holds no pronunciations")

    used = {phone for _, _, phones in found for phone in phones}
    labels = {phone: arpabet.normalize(phone) for phone in used}
    if not set(labels.values()).issubset(arpabet.PHONES):
        labels = {phone: phone for phone in used}
    entries: dict[str, Variants] = {}
    for _, word, phones in sorted(found, key=lambda entry: -entry[0]):
        variant = tuple(labels[phone] for phone in phones)
        if variant not in entries.setdefault(word, ()):
            entries[word] += (variant,)
    return entries


def _split_lines(path: Path, text: str) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(text.split("\n"), 1):
        line = _COMMENT.sub("", line.lstrip("\ufeff").strip())
        if not line:
            continue
        # Before a tab, a word may hold spaces.
        word, *rest = line.split("\t" if "\t" in line else None, 1)
        if not rest:
            raise InputError(f"{path}, line {number}: expected a word, a space and its phones")
        yield number, word.strip(), rest[0].split()
