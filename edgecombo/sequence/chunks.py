"""Phrases written as tags: reading them, and which tag may follow which."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from itertools import pairwise

import numpy as np

from edgecombo_runtime.arrays import Array

# A phrase's start, its end (exclusive) and its type.
Span = tuple[int, int, str]

_CHUNK_TAG = re.compile(r"O|[BIESLU]([-_].+)?")
_BRACKETS = re.compile(r"(\(NP)*\*\)*")
_OPENING, _CLOSING = "BSU", "ESLU"


def are_chunk_tags(labels: Iterable[str]) -> bool:
    """IOB1, IOB2, BIOES or BILOU. Bare letters count only as exactly B, I and O."""
    names = set(labels)
    typed = all(len(name) > 1 for name in names - {"O"}) and names != {"O"}
    return all(map(_CHUNK_TAG.fullmatch, names)) and (typed or names == {"B", "I", "O"})


def are_brackets(labels: Iterable[str]) -> bool:
    return all(map(_BRACKETS.fullmatch, labels))


@lru_cache(10_000)
def continues(before: str, tag: str) -> bool:
    """Whether `tag` stands in the same chunk as the tag before it."""
    return before[0] in "BI" and tag[0] in "IEL" and before[1:] == tag[1:]


def chunks(tags: Sequence[str]) -> list[Span]:
    """Read as the CoNLL scorer reads them: a stray inside tag starts a chunk."""
    spans, start = [], 0
    for end, (tag, after) in enumerate(pairwise([*tags, "O"]), 1):
        if not continues(tag, after):
            if tag != "O":
                spans.append((start, end, tag[2:]))
            start = end
    return spans


def bracketed(tags: Sequence[str]) -> list[Span]:
    """The noun phrases in tags such as "(NP(NP*" and "*)". Unmatched brackets make none."""
    spans, starts = [], []
    for place, tag in enumerate(tags):
        starts += [place] * tag.count("(")
        spans += [(starts.pop(), place + 1, "NP") for _ in range(tag.count(")")) if starts]
    return spans


def allowed_transitions(labels: Sequence[str], sequences: Iterable[Sequence[str]]) -> Array:
    """Whether label j may follow label i, in the scheme that `sequences` use.

    The last index is the boundary of a sequence.
    """
    openers = [tags[start][0] for tags in sequences for start, _, _ in chunks(tags)]
    closed = any(label[0] in _CLOSING for label in labels)
    opened = 2 * sum(opener in _OPENING for opener in openers) > len(openers)

    def allowed(before: str, tag: str) -> bool:
        if continues(before, tag):
            return True
        if opened:
            return tag[0] not in "IEL" and not (closed and before[0] in "BI")
        if closed:
            return True
        # In IOB1, a B tag only parts two chunks of one type.
        return tag[0] != "B" or continues(before, f"I{tag[1:]}")

    names = [*labels, "O"]
    return np.array([[allowed(before, tag) for tag in names] for before in names])
