"""Keeping users' text as text where a terminal or a spreadsheet would act on it."""

import re

_CONTROLS = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"[=+\-@\t\r].", re.DOTALL)
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?")


def for_terminal(value: object) -> str:
    """Control characters are shown as escapes."""
    return _CONTROLS.sub(lambda match: ascii(match[0])[1:-1], str(value))


def for_spreadsheet(value: object) -> str:
    """A CSV cell that would be run as a formula gets a leading apostrophe."""
    text = str(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text
