"""How to say an English word that a dictionary may not list as it is written."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from edgecombo_runtime.lexicon import g2p, numbers
from edgecombo_runtime.lexicon.words import (
    Pronunciation,
    RawWord,
    Variants,
    Word,
    concatenate,
    fold,
    interleave,
)

_SYMBOLS = {
    "&": "and",
    "%": "percent",
    "+": "plus",
    "=": "equals,is",
    "@": "at",
    "#": "number,hash",
    "°": "degrees,degree",
    "°c": "degrees celsius,degrees c,degrees",
    "°f": "degrees fahrenheit,degrees f,degrees",
    "\u00d7": "times,by",
    "÷": "divided by",
    "$": "dollars,dollar",
    "£": "pounds,pound",
    "€": "euros,euro",
    "¥": "yen",
    "¢": "cents,cent",
}
# Readings that CMUdict lacks, for abbreviations that are not also ordinary words.
_ABBREVIATIONS = {
    "e.g": "for example",
    "i.e": "that is",
    "approx": "approximately",
    "dept": "department",
    "ave": "avenue",
    "rd": "road",
    "prof": "professor",
    "capt": "captain",
    "feb": "february",
    "aug": "august",
    "sept": "september",
    "oct": "october",
    "nov": "november",
    "dec": "december",
    "kg": "kilograms,kilogram,kilos",
    "mg": "milligrams,milligram",
    "km": "kilometers,kilometer",
    "cm": "centimeters,centimeter",
    "ml": "milliliters,milliliter",
    "lb": "pounds,pound",
    "lbs": "pounds",
    "ft": "feet,foot",
    "mph": "miles per hour,miles an hour",
    "hr": "hour,hours",
    "hrs": "hours",
    "tsp": "teaspoon,teaspoons",
    "tbsp": "tablespoon,tablespoons",
}
# These are units only when they are joined to a number, as in 5m.
_UNITS = {
    "m": "meters,meter,million",
    "mm": "millimeters,millimeter",
    "g": "grams,gram",
    "l": "liters,liter",
    "oz": "ounces,ounce",
    "min": "minutes,minute",
    "am": "a.m",
}
# Letters that Unicode does not decompose into a plain letter and an accent.
_LETTERS = str.maketrans(
    {"æ": "ae", "œ": "oe", "ø": "o", "ł": "l", "đ": "d", "ð": "th", "þ": "th", "\u0131": "i"}
    | {"\u2044": "/"}
)
_PART = re.compile(rf"{numbers.NUMBER}|[a-z]+(?:'[a-z]+)*|°[cf]\b|[^-.,:/_*'~]", re.ASCII)
_CLITIC = re.compile(r"(.+)'(s|d|ll|ve|re)|(.*\d)(s)")
_VOICELESS = {"p", "t", "k", "f", "th", "s", "sh", "ch"}
_SIBILANTS = {"s", "z", "sh", "zh", "ch", "jh"}


class EnglishReader:
    """Reads one word. `lookup` gives the listed pronunciations of a folded word."""

    def __init__(self, lookup: Callable[[str], Variants]) -> None:
        self._lookup = lookup
        self._guessed = False

    def read(self, token: RawWord, capitals_matter: bool) -> Word:
        """`capitals_matter` is false in a text that is all capitals."""
        word = _without_accents(fold(token.text))
        elided = self._elided(fold(token.before), word, fold(token.after))
        numeral = self._phrases(numbers.roman_readings(token.text))
        if elided or numeral:
            return Word(token.text, interleave([elided + numeral + self._listed(word)]))
        variants = self._word(word)
        if self._guessed and capitals_matter and re.fullmatch("[A-Z]{2,5}", token.text):
            variants = interleave([self._spelled(word), variants])
        return Word(token.text, variants, self._guessed)

    def _elided(self, before: str, word: str, after: str) -> Variants:
        """An outer apostrophe may stand for letters, as in 'em and runnin'."""
        if before.endswith("'") and not after.endswith("'"):
            return self._lookup(f"'{word}")
        if after.startswith("'") and word.endswith("in") and not self._lookup(word):
            return tuple((*phones[:-1], "n") for phones in self._lookup(f"{word}g"))
        return ()

    def _listed(self, word: str) -> Variants:
        if re.fullmatch(r"([a-z]\.)+[a-z]", word):
            listed = self._spelled(word.replace(".", ""))
        else:
            listed = self._lookup(word) or self._lookup(f"{word}.")
        if meanings := _SYMBOLS.get(word) or _ABBREVIATIONS.get(word):
            return interleave([listed + self._phrases(meanings.split(","))])
        return listed

    def _word(self, word: str) -> Variants:
        if listed := self._listed(word):
            return listed
        if clitic := _CLITIC.fullmatch(word):
            stem, ending = filter(None, clitic.groups())
            return tuple(_with_clitic(phones, ending) for phones in self._word(stem))
        if re.fullmatch(numbers.NUMBER, word, re.ASCII):
            return self._phrases(numbers.readings(word))
        if re.fullmatch(r"-[\d.].*", word):
            return concatenate([self._phrases(["minus", "negative"]), self._word(word[1:])])
        if re.fullmatch("[a-z']+", word):
            return self._guess(word)
        return self._compound(word)

    def _compound(self, word: str) -> Variants:
        """Parts that hyphens, dots, digits or symbols set apart: forget-me-not, R2D2, 50%."""
        parts = _PART.findall(word)
        if parts in ([], [word]):
            return ()
        spoken = [self._word(part) for part in parts]
        if len(parts) == 2 and parts[0][-1].isdigit():
            if parts[1] in _UNITS:
                units = self._phrases(_UNITS[parts[1]].split(","))
                spoken[1] = interleave([units + spoken[1]])
            if re.fullmatch(r"[\d.,]+-[\d.,]+", word):
                spoken.insert(1, (*self._lookup("to")[:1], ()))
        if re.search(r"[a-z]{2}\.(com|org|net|edu|gov)$", word):
            spoken.insert(-1, self._lookup("dot"))
        return concatenate(spoken)

    def _phrases(self, phrases: Iterable[str]) -> Variants:
        return interleave(
            [
                concatenate([self._lookup(word) or self._word(word) for word in phrase.split()])
                for phrase in phrases
            ]
        )

    def _spelled(self, word: str) -> Variants:
        return concatenate([self._lookup(f"{letter}.")[:1] for letter in word if letter != "'"])

    def _guess(self, word: str) -> Variants:
        self._guessed = True
        if re.search("[aeiouy]", word):
            return g2p.predict(word)
        return interleave([self._spelled(word), g2p.predict(word)])


def _without_accents(word: str) -> str:
    # 1½ is "one and a half", and would otherwise decompose to 11/2.
    word = re.sub(r"(?<=\d)(?=[¼-¾⅐-⅞])", "&", word)
    decomposed = unicodedata.normalize("NFKD", word).translate(_LETTERS)
    return "".join(c for c in decomposed if unicodedata.category(c) not in ("Mn", "Cf"))


def _with_clitic(phones: Pronunciation, ending: str) -> Pronunciation:
    """The last sound decides how 's and its like are said: cats, dogs, horses."""
    last = phones[-1]
    if ending == "s":
        return phones + (
            ("ih", "z") if last in _SIBILANTS else ("s" if last in _VOICELESS else "z",)
        )
    if ending == "re":
        return (*phones, "er")
    after_vowel = last[0] in "aeiou"
    needs_vowel = last in ("t", "d") if ending == "d" else not after_vowel
    return (*phones, "ah", ending[0]) if needs_vowel else (*phones, ending[0])
