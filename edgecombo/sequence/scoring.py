"""How well predicted tags match the true ones: accuracy, and F1 where tags mark phrases."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from edgecombo.report.outcome import Confusion, Table
from edgecombo.sequence.chunks import are_chunk_tags, bracketed, chunks
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo_runtime import TaggerModel

ALL = "all"


@dataclass(frozen=True)
class TaggingScores:
    """`pairs` counts (true, predicted) tags. `phrases` has (right, found, true) by phrase type."""

    pairs: Counter[tuple[str, str]]
    phrases: dict[str, tuple[int, int, int]]

    @property
    def accuracy(self) -> float:
        return sum(n for (true, said), n in self.pairs.items() if true == said) / self.pairs.total()

    def f1(self, kind: str = ALL) -> float:
        return _rates(*self.phrases[kind])["f1"]

    @property
    def metric(self) -> str:
        return "F1" if self.phrases else "accuracy"

    @property
    def headline(self) -> float:
        return self.f1() if self.phrases else self.accuracy

    def figures(self) -> dict[str, Any]:
        figures: dict[str, Any] = {"items": self.pairs.total(), "accuracy": self.accuracy}
        if self.phrases:
            by_type = {kind: self.f1(kind) for kind in self.phrases if kind != ALL}
            figures |= {**_rates(*self.phrases[ALL]), "f1_by_type": by_type}
        return figures

    def table(self) -> Table:
        counts = self.phrases or self._by_label()
        rows = [
            [kind, f"{true:,}", *(f"{rate:.2%}" for rate in _rates(right, found, true).values())]
            for kind, (right, found, true) in counts.items()
        ]
        subject = "phrase" if self.phrases else "label"
        return Table(f"By {subject}", [subject, "count", "precision", "recall", "F1"], rows)

    def confusion(self) -> Confusion:
        labels = sorted({label for pair in self.pairs for label in pair})
        index = {label: place for place, label in enumerate(labels)}
        counts = np.zeros((len(labels), len(labels)), int)
        for (true, said), count in self.pairs.items():
            counts[index[true], index[said]] = count
        return Confusion(labels, counts)

    def _by_label(self) -> dict[str, tuple[int, int, int]]:
        labels, counts = (confusion := self.confusion()).labels, confusion.counts
        columns = counts.diagonal(), counts.sum(axis=0), counts.sum(axis=1)
        return dict(zip(labels, zip(*(c.tolist() for c in columns), strict=True), strict=True))


def _rates(right: int, found: int, true: int) -> dict[str, float]:
    return {
        "precision": right / max(found, 1),
        "recall": right / max(true, 1),
        "f1": 2 * right / max(found + true, 1),
    }


def score(
    corpus: TaggedCorpus, predicted: Sequence[Sequence[str]], noun_phrases: bool = False
) -> TaggingScores:
    """With `noun_phrases`, as for a parser, chunks of other types count as outside."""
    truth = corpus.tags
    if noun_phrases and corpus.has_chunks:
        truth = [
            [f"{t[0]}-NP" if t != "O" and t[2:] in ("NP", "") else "O" for t in s] for s in truth
        ]
    pairs = Counter(
        p for both in zip(truth, predicted, strict=True) for p in zip(*both, strict=True)
    )
    chunked = are_chunk_tags({label for pair in pairs for label in pair})
    if not (chunked or corpus.has_brackets):
        return TaggingScores(pairs, {})
    read = bracketed if corpus.has_brackets else chunks
    true, found = (
        {(number, *span) for number, tags in enumerate(side) for span in read(tags)}
        for side in (truth, predicted)
    )
    sets = true & found, found, true
    by_type = [Counter(span[-1] or "chunk" for span in spans) for spans in sets]
    phrases = {ALL: (len(true & found), len(found), len(true))}
    for kind in sorted(by_type[1] | by_type[2]):
        phrases[kind] = by_type[0][kind], by_type[1][kind], by_type[2][kind]
    return TaggingScores(pairs, phrases)


def score_model(model: TaggerModel, corpus: TaggedCorpus) -> TaggingScores:
    return score(corpus, model.tag_many(corpus.inputs), model.is_parser)
