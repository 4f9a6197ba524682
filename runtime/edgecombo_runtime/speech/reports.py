"""A reading's report, and a choice among phrases, in each of `run`'s formats."""

import json
from collections.abc import Iterator
from typing import Any

from edgecombo_runtime.speech import formats
from edgecombo_runtime.speech.assessment import Phone, Report, WordReport
from edgecombo_runtime.speech.choosing import Choice
from edgecombo_runtime.text import for_terminal

WORD_FIELDS = ("text", "start_s", "end_s", "score", "ok", "said")
PHONE_FIELDS = ("label", "start_s", "end_s", "score", "ok", "heard")


def write_report(report: Report, form: str, duration_s: float) -> Iterator[str]:
    said = [word for word in report.words if word.said]
    if form == "textgrid":
        phones = [phone for word in said for phone in word.phones]
        mistakes = [(*word[:2], _mistakes(word)) for word in said if not word.ok]
        return formats.textgrid({"words": said, "phones": phones, "mistakes": mistakes}, duration_s)
    if form == "audacity":
        return formats.as_audacity(WordReport._fields, said, duration_s)
    if form == "csv":
        columns = ("word_number", "word", "word_score", "word_ok", *PHONE_FIELDS)
        rows = (
            (number, word.text, word.score, word.ok, *_fields(phone, PHONE_FIELDS).values())
            for number, word in enumerate(report.words, 1)
            for phone in word.phones
        )
        return formats.as_csv(columns, rows, duration_s)
    return _as_json(report) if form == "json" else _as_text(report)


def write_choice(choice: Choice, form: str) -> Iterator[str]:
    if form == "json":
        scores = {text: formats.rounded(score) for text, score in choice.scores.items()}
        yield json.dumps({"text": choice.text, "scores": scores}, indent=2) + "\n"
    elif form == "csv":
        rows = [(text, score, text == choice.text) for text, score in choice.scores.items()]
        yield from formats.as_csv(("text", "score", "chosen"), rows, 0)
    else:
        yield f"Heard: {for_terminal(choice.text or 'none of them')}\n\n"
        yield from formats.as_text(("score", "text"), [r[::-1] for r in choice.scores.items()], 0)


def _as_json(report: Report) -> Iterator[str]:
    words = [
        _fields(word, WORD_FIELDS) | {"phones": [_fields(p, PHONE_FIELDS) for p in word.phones]}
        for word in report.words
    ]
    whole = _fields(report, ("score", "words_correct_per_minute")) | {"words": words}
    yield json.dumps(whole, indent=2) + "\n"


def _as_text(report: Report) -> Iterator[str]:
    names = [for_terminal(word.text) for word in report.words]
    width = max(8, *map(len, names))
    yield f"start_s  end_s    {'word':{width}} score    verdict\n"
    for name, word in zip(names, report.words, strict=True):
        times = f"{word.start_s:<8.2f} {word.end_s:<8.2f}" if word.said else f"{'-':8} {'-':8}"
        verdict = "right" if word.ok else f"wrong: {_mistakes(word)}" if word.said else "not said"
        yield f"{times} {name:{width}} {word.score:<8.2f} {for_terminal(verdict)}\n"
    yield (
        f"\nScore {report.score:.2f}. Words right: {sum(word.ok for word in report.words)} of "
        f"{len(names)}, {report.words_correct_per_minute:.0f} a minute.\n"
    )


def _mistakes(word: WordReport) -> str:
    return ", ".join(
        f"{phone.label} heard as {phone.heard}" if phone.heard else f"{phone.label} not heard"
        for phone in word.phones
        if not phone.ok
    )


def _fields(record: Report | WordReport | Phone, names: tuple[str, ...]) -> dict[str, Any]:
    return {name: formats.rounded(getattr(record, name)) for name in names}
