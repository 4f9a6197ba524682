"""The usual English readings of numbers. Each function lists them, the most usual first."""

import re
from itertools import product

_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen "
    "fifteen sixteen seventeen eighteen nineteen"
).split()
_TENS = ("twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety")
_SCALES = {10**12: "trillion", 10**9: "billion", 10**6: "million", 1000: "thousand", 100: "hundred"}
_ORDINALS = {
    "one": "first",
    "two": "second",
    "three": "third",
    "five": "fifth",
    "eight": "eighth",
    "nine": "ninth",
    "twelve": "twelfth",
}
# One unit, several units, one hundredth and several hundredths.
_CURRENCIES = {
    "$": ("dollar", "dollars", "cent", "cents"),
    "£": ("pound", "pounds", "penny", "pence"),
    "€": ("euro", "euros", "cent", "cents"),
    "¥": ("yen", "yen", "sen", "sen"),
}
_ROMAN = {"I": 1, "V": 5, "X": 10, "L": 50}
_WHOLE = r"(?:\d{1,3}(?:,\d{3})+|\d+)"
_DECIMAL = rf"(?:{_WHOLE}?\.\d+|{_WHOLE})"
# The longest number that `readings` understands, at any place in a word.
NUMBER = (
    rf"\d\d?:\d\d(?![\d:])|(?<![\d/])\d{{1,3}}/\d{{1,3}}(?![\d/])|{_WHOLE}(?:st|nd|rd|th)(?![a-z])"
    rf"|[$£€¥]{_DECIMAL}|{_DECIMAL}[$£€¥]?"
)


def readings(number: str) -> list[str]:
    """`number` matches `NUMBER`: 1,984, 3.5, 2nd, $4.20, 3:05 or 3/4."""
    if ":" in number:
        return _time(*map(int, number.split(":")))
    if "/" in number:
        return _fraction(*map(int, number.split("/")))
    if number[-1].isalpha():
        return [ordinal(words) for words in _amount(number[:-2])]
    for symbol, names in _CURRENCIES.items():
        if symbol in number:
            return _money(number.strip(symbol), names)
    if not number.isdecimal():
        return _amount(number)
    if len(number) > 1 and number[0] == "0":
        return _digits(number) + (_amount(number) if len(number) == 2 else [])
    value = int(number)
    if len(number) == 4 and value % 1000:
        usual = _in_pairs(value) + _amount(number)
        is_year = 1100 <= value < 2000 or 2010 <= value < 2100
        usual = usual if is_year else _amount(number) + usual
    elif len(number) == 3:
        usual = _amount(number) + _in_pairs(value)
    else:
        usual = _amount(number)
    return _unique(usual + (_digits(number) if len(number) != 2 else []))


def roman_readings(numeral: str) -> list[str]:
    """Chapter IV is "four", and Henry IV "the fourth". Nothing for what is no numeral up to 89."""
    if len(numeral) < 2 or not re.fullmatch(r"(XL|L?X{0,3})(IX|IV|V?I{0,3})", numeral):
        return []
    values = [_ROMAN[letter] for letter in numeral]
    signed = (-v if v < after else v for v, after in zip(values, [*values[1:], 0], strict=True))
    words = cardinal(sum(signed))
    return [words, f"the {ordinal(words)}", ordinal(words)]


def cardinal(value: int, british: bool = False) -> str:
    """The British say "one hundred and five"."""
    if value < 20:
        return _SMALL[value]
    if value < 100:
        return _TENS[value // 10 - 2] + (f" {_SMALL[value % 10]}" if value % 10 else "")
    scale = next(scale for scale in _SCALES if scale <= value)
    count, rest = divmod(value, scale)
    words = f"{cardinal(count, british)} {_SCALES[scale]}"
    if rest:
        words += f"{' and' if british and rest < 100 else ''} {cardinal(rest, british)}"
    return words


def ordinal(words: str) -> str:
    *head, last = words.split()
    return " ".join([*head, _ORDINALS.get(last) or re.sub("y$", "ie", last) + "th"])


def _amount(number: str) -> list[str]:
    whole, _, decimals = number.replace(",", "").partition(".")
    if len(whole) > 15:
        spoken = _digits(whole)
    else:
        spoken = [cardinal(int(whole or 0), british) for british in (False, True)]
        if spoken[0].startswith("one "):
            spoken += [f"a {words[4:]}" for words in reversed(spoken)]
    if decimals:
        if not whole.strip("0"):
            spoken = ["zero", "", "oh", "nought"] if whole else ["", "zero"]
        spoken = [f"{a} point {b}".strip() for a, b in product(spoken, _digits(decimals))]
    return _unique(spoken)


def _digits(digits: str) -> list[str]:
    words = " ".join(_SMALL[int(digit)] for digit in digits)
    return _unique([words, words.replace("zero", "oh")])


def _in_pairs(value: int) -> list[str]:
    """As years and room numbers are read: "nineteen oh five"."""
    count, rest = divmod(value, 100)
    hundreds = f"{cardinal(count)} hundred"
    if not rest:
        return [hundreds]
    short = f"{cardinal(count)} {'oh ' if rest < 10 else ''}{cardinal(rest)}"
    if count % 10 == 0:
        return [short]
    return [short, f"{hundreds} and {cardinal(rest)}", f"{hundreds} {cardinal(rest)}"]


def _time(hour: int, minute: int) -> list[str]:
    if minute:
        return _in_pairs(hour * 100 + minute)[:1]
    return [f"{cardinal(hour)} o'clock", cardinal(hour), f"{cardinal(hour)} hundred"]


def _fraction(top: int, bottom: int) -> list[str]:
    above, below = cardinal(top), cardinal(bottom)
    parts = []
    if 0 < top < bottom:
        names = {2: ["half"], 4: ["quarter", "fourth"]}.get(bottom, [ordinal(below)])
        counts, plural = (["one", "a"], "") if top == 1 else ([above], "s")
        parts = [f"{count} {name}{plural}" for name in names for count in counts]
        parts += ["half"] if bottom == 2 else []
    return [*parts, f"{above} over {below}", f"{above} out of {below}", f"{above} {below}"]


def _money(number: str, names: tuple[str, str, str, str]) -> list[str]:
    whole, _, cents = number.partition(".")
    if len(cents) != 2:
        return [f"{words} {names[words != 'one']}" for words in _amount(number)]
    units = _money(whole or "0", names)
    if not int(cents):
        return units
    count = cardinal(int(cents))
    small = f"{count} {names[2 + (count != 'one')]}"
    if not whole.strip("0"):
        return [small]
    endings = (f"and {small}", small, count)
    bare = [f"{words} {'oh ' if int(cents) < 10 else ''}{count}" for words in _amount(whole)]
    return [f"{words} {ending}" for words in units for ending in endings] + bare


def _unique(spoken: list[str]) -> list[str]:
    return list(dict.fromkeys(spoken))
