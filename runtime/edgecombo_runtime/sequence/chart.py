"""The chart: the best set of phrases that do not cross, and how it is written as tags."""

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array

# A phrase adds its probability less this to a parse. F1 is highest a little below one half.
THRESHOLD = 0.45


class Phrase(NamedTuple):
    """A noun phrase, which is `tokens[start:end]`."""

    start: int
    end: int
    probability: float


class _Edge(NamedTuple):
    """A phrase with the best phrases inside it, and the score of them all."""

    phrase: Phrase
    score: float
    children: list["_Edge"]


def best_phrases(starts: Array, ends: Array, probabilities: Array, nested: bool) -> list[Phrase]:
    """In order of their starts, a phrase coming before those inside it."""
    likely = np.flatnonzero(probabilities > THRESHOLD)
    if not len(likely):
        return []
    likely = likely[np.argsort((ends - starts)[likely], kind="stable")]
    ending_at: dict[int, list[_Edge]] = defaultdict(list)
    for phrase in map(Phrase, *(part[likely].tolist() for part in (starts, ends, probabilities))):
        children = _best_row(ending_at, phrase.start, phrase.end) if nested else []
        score = phrase.probability - THRESHOLD + sum(child.score for child in children)
        ending_at[phrase.end].append(_Edge(phrase, score, children))
    phrases, waiting = [], _best_row(ending_at, 0, max(ending_at))
    while waiting:
        edge = waiting.pop()
        phrases.append(edge.phrase)
        waiting += edge.children
    return phrases


def _best_row(ending_at: dict[int, list[_Edge]], start: int, end: int) -> list[_Edge]:
    """The best edges that stand side by side between `start` and `end`, the last one first."""
    scores = [0.0]
    choices: list[_Edge | None] = [None]
    for place in range(start + 1, end + 1):
        best, choice = scores[-1], None
        for edge in ending_at.get(place, ()):
            offset = edge.phrase.start - start
            if offset >= 0 and scores[offset] + edge.score > best:
                best, choice = scores[offset] + edge.score, edge
        scores.append(best)
        choices.append(choice)
    row = []
    while end > start:
        if choice := choices[end - start]:
            row.append(choice)
        end = choice.phrase.start if choice else end - 1
    return row


def as_tags(spans: Iterable[tuple[int, int]], length: int, nested: bool) -> list[str]:
    """Flat phrases as B-NP, I-NP and O; nested ones as brackets, such as "(NP(NP*" and "*))"."""
    tags = ["*" if nested else "O"] * length
    for start, end in spans:
        if nested:
            tags[start] = f"(NP{tags[start]}"
            tags[end - 1] += ")"
        else:
            tags[start:end] = ["B-NP", *["I-NP"] * (end - start - 1)]
    return tags
