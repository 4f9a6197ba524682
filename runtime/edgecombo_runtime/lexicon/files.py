"""Reading pronouncing dictionaries in the forms of CMUdict, Kaldi and Montreal Forced Aligner."""

import re
from collections.abc import Iterator
from pathlib import Path

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.lexicon import arpabet
from edgecombo_runtime.lexicon.words import MARKER, Pronunciation, Variants, fold

_COMMENT = re.compile(r"^(;;;|##|# (?=.*\s)).*|\s#\s.*")
_VARIANT_NUMBER = re.compile(r"(?<=.)\(\d+\)$")
_NUMBER = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.IGNORECASE)
_NOT_SPEECH = {"sil", "spn", "nsn"}


def read_entries(path: Path, encoding: str | None = None) -> dict[str, Variants]:
    """Each word's pronunciations, the most probable first."""
    lines = list(_split_lines(path, _read_text(path, encoding)))
    # Some phone sets use digits, so a bare 1 is a probability only where every line has one.
    all_weighted = all(_NUMBER.fullmatch(fields[0]) for _, _, fields in lines)
    found: list[tuple[float, str, Pronunciation]] = []
    for number, word, fields in lines:
        weights = []
        while fields and _NUMBER.fullmatch(fields[0]) and (all_weighted or "." in fields[0]):
            weights.append(float(fields.pop(0)))
        if not fields:
            raise InputError(f"{path}, line {number}: {word!r} has no phones")
        if not MARKER.fullmatch(word) and not _NOT_SPEECH.issuperset(map(str.lower, fields)):
            word = fold(_VARIANT_NUMBER.sub("", word))
            found.append((weights[0] if weights else 1.0, word, tuple(fields)))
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


def _read_text(path: Path, encoding: str | None) -> str:
    try:
        text = path.read_text(encoding or "utf-8")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    except LookupError as error:
        raise InputError(f"there is no encoding named {encoding!r}") from error
    except UnicodeError as error:
        raise InputError(
            f"{path} is not {encoding or 'UTF-8'} text; name its encoding with --encoding"
        ) from error
    if "\0" in text:
        raise InputError(f"{path} is not plain text; if it is UTF-16, say so with --encoding")
    return text.replace("\ufeff", "")


def _split_lines(path: Path, text: str) -> Iterator[tuple[int, str, list[str]]]:
    for number, line in enumerate(text.split("\n"), 1):
        line = _COMMENT.sub("", line.strip())
        if not line:
            continue
        # Before a tab, a word may hold spaces.
        word, *rest = line.split("\t" if "\t" in line else None, 1)
        if not rest:
            raise InputError(f"{path}, line {number}: expected a word, a space and its phones")
        yield number, word.strip(), rest[0].split()
