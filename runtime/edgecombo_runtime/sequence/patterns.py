"""Candidate noun phrases, and the patterns that match them. Training calls this code too."""

from typing import NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.atoms import ATOMS
from edgecombo_runtime.sequence.features import find

# What a pattern may ask of a span's tokens: a symbol of the token at an offset from an anchor. The
# anchors are the first token, the last, and its "echo": the nearest in the span with the same tag.
_TOKEN_QUESTIONS: dict[str, dict[str, tuple[int, ...]]] = {
    "first": {
        "tag": (-2, -1, 0, 1),
        "word": (-1, 0, 1),
        "letter": (-1, 0, 1),
        "ending": (-1, 0),
        "shape": (-1, 0),
        "tag pair": (-1,),
        "runs before": (0,),
    },
    "last": {
        "tag": (-1, 0, 1, 2),
        "word": (-1, 0, 1),
        "letter": (-1, 0, 1, 2),
        "ending": (0, 1),
        "shape": (0, 1),
        "tag pair": (0,),
        "letter pair": (0,),
        "runs after": (0,),
    },
    "echo": {"letter": (0,), "ending": (0,), "tag pair": (1,)},
}
ROOT = 1
# The value under which a pattern keeps the spans that none of its specialisations takes.
OTHERWISE = 0xFFFFFFFF
NO_QUESTION = 255
MAX_DEPTH = 12
_FILTER_MASK = 2**20 - 1


def mix(first: Array, second: Array | int) -> Array:
    """A 32-bit hash of two 32-bit numbers."""
    pair = first.astype(np.uint64) << np.uint64(32) | np.asarray(second, np.uint64)
    for _ in range(2):
        pair = (pair ^ pair >> np.uint64(31)) * np.uint64(0x9E3779B97F4A7C15)
    hashed: Array = (pair >> np.uint64(32)).astype(np.uint32)
    return hashed


class Grammar(NamedTuple):
    """Which spans are candidates: those whose outline and tag pairs all occur in known phrases.

    A token's tag is its last column. `links` and `outlines` ascend; `tags` are those that occur in
    phrases, ascending too, and `counted` the commonest of all.
    """

    tags: Array
    links: Array
    outlines: Array
    counted: Array
    longest: int

    def candidates(self, atoms: Array) -> tuple[Array, Array]:
        """The rows of `atoms` that are the first and the last token of each candidate."""
        tags = atoms[:, -1]
        breaks = np.flatnonzero(find(self.links, mix(tags, np.roll(tags, -1))) < 0)
        firsts = np.flatnonzero(find(self.tags, tags) >= 0)
        counts = np.minimum(breaks[np.searchsorted(breaks, firsts)] - firsts + 1, int(self.longest))
        firsts = np.repeat(firsts, counts)
        lasts = firsts + np.arange(len(firsts)) - np.repeat(np.cumsum(counts) - counts, counts)
        known = find(self.outlines, mix(tags[firsts], tags[lasts])) >= 0
        return firsts[known], lasts[known]

    def describe(self, atoms: Array, firsts: Array, lasts: Array) -> Array:
        """The answer to every question that a pattern may ask: uint32 (questions, spans)."""
        tags, symbols = atoms[:, -1], _symbols(atoms)
        by_tag = np.argsort(tags, kind="stable")
        echoes = np.empty_like(by_tag)
        echoes[by_tag] = np.where(np.diff(tags[by_tag], prepend=-1), -1, np.roll(by_tag, 1))
        has_echo = echoes[lasts] >= firsts
        anchors = {"first": firsts, "last": lasts, "echo": echoes[lasts]}
        answers = [
            symbols[symbol][anchors[anchor] + offset] * (has_echo if anchor == "echo" else 1)
            for anchor, questions in _TOKEN_QUESTIONS.items()
            for symbol, offsets in questions.items()
            for offset in offsets
        ]
        # The span's tags with repetitions merged, as a sum over the places where the tag changes.
        steps = symbols["tag pair"] * (tags != np.roll(tags, -1))
        changes = np.cumsum(steps, dtype=np.uint32) - steps
        body = changes[lasts] - changes[firsts] + tags[firsts]
        bits = np.uint64(1) << (find(self.tags, tags) % 64).astype(np.uint64)
        inside = np.bitwise_or.reduceat(bits, np.stack([firsts + 1, lasts], axis=1).ravel())[::2]
        tag_set = mix(inside >> np.uint64(32), inside.astype(np.uint32)) * (lasts - firsts > 1)
        so_far = np.cumsum(tags == self.counted[:, None], axis=1, dtype=np.int32)
        counts = np.minimum(so_far[:, lasts] - so_far[:, firsts - 1], 3)
        whole = [body, mix(tags[firsts], tags[lasts]), tag_set, lasts - firsts, *counts]
        return np.stack([*whole, *answers], dtype=np.uint32, casting="unsafe")


def _symbols(atoms: Array) -> dict[str, Array]:
    tags, last_letter = atoms[:, -1], atoms[:, ATOMS.index("last1")]
    letters = mix(tags, last_letter)
    starts_run = tags != np.roll(tags, 1)
    # Each run of one tag, between blanks. A blank (0) hides what lies beyond it.
    run, runs = np.cumsum(starts_run) + 1, np.pad(tags[starts_run], 2)
    return {
        "tag": tags,
        "word": atoms[:, ATOMS.index("word")],
        "shape": atoms[:, ATOMS.index("shape")],
        "letter": letters,
        "ending": mix(atoms[:, ATOMS.index("last2")], last_letter),
        "tag pair": mix(tags, np.roll(tags, -1)),
        "letter pair": mix(letters, np.roll(letters, -1)),
        "runs before": mix(runs[run - 1], runs[run - 2]) * (runs[run - 1] != 0),
        "runs after": mix(runs[run + 1], runs[run + 2]) * (runs[run + 1] != 0),
    }


class PatternTrees:
    """The patterns of several parsers, one after another from `starts`; each one's `ids` ascend.

    A parser's patterns form a tree. Each asks one of `questions`, and the id of its specialisation
    for an answer is `mix(its own id, the answer)`.
    """

    def __init__(self, ids: Array, questions: Array, starts: Array) -> None:
        parsers = np.arange(len(starts), dtype=np.uint64) << np.uint64(32)
        self._ids, self._questions = ids, questions
        self._owners = np.repeat(parsers, np.diff(starts, append=len(ids)).astype(np.intp))
        self._keys = self._owners | ids
        self._roots = find(self._keys, parsers | np.uint64(ROOT))
        self._otherwise = find(self._keys, self._owners | mix(ids, OTHERWISE))
        # Most answers have no pattern of their own, and this tells so faster than a search.
        self._may_exist = np.zeros(_FILTER_MASK + 1, bool)
        self._may_exist[ids & _FILTER_MASK] = True

    def most_specific(self, answers: Array) -> Array:
        """The index of each parser's most specific pattern for each span: (parsers, spans)."""
        count = answers.shape[1]
        matched = np.repeat(self._roots, count)
        places, spans = np.arange(len(matched)), np.tile(np.arange(count), len(self._roots))
        current = matched
        for _ in range(MAX_DEPTH):
            asking = np.flatnonzero((current >= 0) & (self._questions[current] != NO_QUESTION))
            if not len(asking):
                break
            places, spans, current = places[asking], spans[asking], current[asking]
            special = mix(self._ids[current], answers[self._questions[current], spans])
            maybe = np.flatnonzero(self._may_exist[special & _FILTER_MASK])
            found = find(self._keys, self._owners[current[maybe]] | special[maybe])
            parent, current = current, self._otherwise[current]
            current[maybe] = np.where(found >= 0, found, current[maybe])
            matched[places] = np.where(current >= 0, current, parent)
        return matched.reshape(len(self._roots), count)
