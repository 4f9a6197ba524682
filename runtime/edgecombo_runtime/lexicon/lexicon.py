"""A pronouncing dictionary that turns text into phones."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from functools import cache, cached_property
from pathlib import Path

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.lexicon import arpabet, cmudict
from edgecombo_runtime.lexicon.english import EnglishReader
from edgecombo_runtime.lexicon.files import read_entries
from edgecombo_runtime.lexicon.words import (
    MAX_WORD_LENGTH,
    RawWord,
    UnknownWordError,
    Variants,
    Word,
    concatenate,
    fold,
    tokenize,
)

# Thai, Lao, Myanmar, Khmer, kana and Han: scripts that put no spaces between words.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")


class Lexicon:
    """Words and their pronunciations. It never changes, so threads may share it.

    >>> Lexicon.english().transcribe("The ship!")[1].pronunciations
    (('sh', 'ih', 'p'),)
    """

    def __init__(self, entries: Mapping[str, Variants] | None = None, english: bool = False):
        """`entries` have folded keys. With `english`, they lie over the built-in English."""
        self._entries = dict(entries or {})
        self._english = english

    @staticmethod
    @cache
    def english() -> "Lexicon":
        """CMUdict, with numbers, abbreviations and a guess at any word that it lacks."""
        return Lexicon(english=True)

    @staticmethod
    def read(path: str | os.PathLike[str], encoding: str | None = None) -> "Lexicon":
        """A file in CMUdict's, Kaldi's or Montreal Forced Aligner's form. It never guesses."""
        return Lexicon(read_entries(Path(path), encoding))

    @cached_property
    def phones(self) -> tuple[str, ...]:
        """Every phone that a pronunciation may hold, sorted."""
        used = {phone for variants in self._entries.values() for v in variants for phone in v}
        return tuple(sorted(used.union(arpabet.PHONES if self._english else ())))

    @property
    def is_arpabet(self) -> bool:
        """Whether all its phones are English ones, so that it may be laid over `english()`."""
        return set(self.phones).issubset(arpabet.PHONES)

    def updated(self, pronunciations: "Mapping[str, str | Sequence[str]] | Lexicon") -> "Lexicon":
        """A copy in which these words have these pronunciations, and no others."""
        if isinstance(pronunciations, Lexicon):
            if self._english and not pronunciations.is_arpabet:
                foreign = next(p for p in pronunciations.phones if p not in arpabet.PHONES)
                raise InputError(f"the lexicon is not in ARPAbet: it has the phone {foreign!r}")
            entries = pronunciations._entries
        else:
            entries = {
                fold(word.strip()): self._parse(word, given)
                for word, given in pronunciations.items()
            }
        return Lexicon(self._entries | entries, self._english)

    def transcribe(self, text: str) -> list[Word]:
        """One `Word` for each word of the text. Raises `UnknownWordError`."""
        capitals_matter = not text.isupper()
        known: dict[RawWord, list[Word]] = {}
        words = []
        for token in tokenize(text):
            if token not in known:
                known[token] = list(self._read(token, capitals_matter))
            words += known[token]
        return words

    def _parse(self, word: str, given: str | Sequence[str]) -> Variants:
        written = [given] if isinstance(given, str) else given
        if not written or not all(isinstance(one, str) and one.split() for one in written):
            raise InputError(f'give the phones of {word!r} as a string such as "sh ih p"')
        variants = [tuple(one.split()) for one in written]
        if self._english or (self._entries and self.is_arpabet):
            variants = [tuple(map(arpabet.normalize, phones)) for phones in variants]
        return tuple(dict.fromkeys(variants))

    def _lookup(self, word: str) -> Variants:
        return self._entries.get(word) or (cmudict.lookup(word) if self._english else ())

    def _read(self, token: RawWord, capitals_matter: bool) -> Iterator[Word]:
        before, key, after = map(fold, token)
        # An entry may include the punctuation, as Mr. and 't do.
        for form in (before[-1:] + key, key, key + after[:1]):
            if form in self._entries:
                yield Word(token.text, self._entries[form])
                return
        if _UNSPACED.search(key) and not self._english:
            yield from self._longest_matches(token.text)
            return
        if len(key) > MAX_WORD_LENGTH:
            raise UnknownWordError(token.text)
        if self._english:
            word = EnglishReader(self._lookup).read(token, capitals_matter)
        else:
            # Compounds and clitics, such as arc-en-ciel and l'eau.
            parts = re.findall(r"[^-']+'?", key)
            spoken = [self._lookup(part) or self._lookup(part.rstrip("'")) for part in parts]
            word = Word(token.text, concatenate(spoken))
        if not word.pronunciations:
            raise UnknownWordError(token.text)
        yield word

    def _longest_matches(self, text: str) -> Iterator[Word]:
        start = 0
        while start < len(text):
            for end in range(min(len(text), start + self._longest_entry), start, -1):
                if variants := self._lookup(fold(text[start:end])):
                    yield Word(text[start:end], variants)
                    break
            else:
                end = start + 1
                if any(tokenize(text[start])):
                    raise UnknownWordError(text[start])
            start = end

    @cached_property
    def _longest_entry(self) -> int:
        return max(map(len, self._entries), default=0)
