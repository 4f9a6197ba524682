"""Labelled sequences, whatever file they came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from edgecombo.ensemble.split import hold_out
from edgecombo.report.outcome import counted
from edgecombo.sequence.chunks import allowed_moves, are_brackets, are_chunk_tags
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.features import atoms_of, token_positions


@dataclass(frozen=True)
class Layout:
    """Which columns of a file a model reads and predicts. Only tables have a `sequence` column."""

    columns: list[str]
    target: str
    sequence: str | None = None

    @classmethod
    def of_model(cls, model: Any) -> "Layout":
        return cls(model.columns, model.metadata["target"], model.metadata["sequence"])


@dataclass(frozen=True)
class Corpus:
    """Each of `inputs` is what `TaggerModel.tag` takes. A part keeps the `labels` of the whole.

    Sequences with the same number in `groups` stay together in a split.
    """

    inputs: Sequence[Any]
    tags: Sequence[Sequence[str]]
    layout: Layout
    labels: list[str]
    groups: Array
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        inputs: Sequence[Any],
        tags: Sequence[Sequence[str]],
        layout: Layout,
        notes: Iterable[str] = (),
        groups: Array | None = None,
    ) -> "Corpus":
        labels = sorted({tag for sequence in tags for tag in sequence})
        groups = np.arange(len(tags)) if groups is None else groups
        return cls(inputs, tags, layout, labels, groups, list(notes))

    def __len__(self) -> int:
        return len(self.tags)

    @property
    def extent(self) -> str:
        units = ("sequence", "frame") if self.has_frames else ("sentence", "token")
        return f"{counted(len(self), units[0])} ({counted(len(self.truth), units[1])})"

    @property
    def has_frames(self) -> bool:
        return self.layout.sequence is not None

    @property
    def has_chunks(self) -> bool:
        return are_chunk_tags(self.labels)

    @property
    def has_brackets(self) -> bool:
        return are_brackets(self.labels)

    @cached_property
    def lengths(self) -> Array:
        return np.array([len(tags) for tags in self.tags])

    @cached_property
    def truth(self) -> Array:
        """Every item's label index."""
        index = {label: place for place, label in enumerate(self.labels)}
        return np.array([index[tag] for tags in self.tags for tag in tags])

    @cached_property
    def atoms(self) -> Array:
        return atoms_of(self.inputs, len(self.layout.columns))

    @cached_property
    def positions(self) -> Array:
        return token_positions(self.lengths)

    @cached_property
    def moves(self) -> Array | None:
        """Which label may follow which, if the labels are chunk tags."""
        return allowed_moves(self.labels, self.tags) if self.has_chunks else None

    def mean_by_sequence(self, values: Array) -> Array:
        sums = np.add.reduceat(values, np.cumsum(self.lengths) - self.lengths, dtype=np.float64)
        return np.asarray(sums / self.lengths)

    def take(self, sequences: Iterable[int]) -> "Corpus":
        return self._of_parts([(sequence, slice(None)) for sequence in sequences])

    def head(self, items: int) -> "Corpus":
        """The first sequences, with at most `items` items in all."""
        starts = np.cumsum(self.lengths) - self.lengths
        return self._of_parts([(i, slice(items - s)) for i, s in enumerate(starts[starts < items])])

    def split(self, seed: int) -> tuple["Corpus", "Corpus"]:
        """To train on, and held out: whole sequences or, if none can be spared, stretches."""
        classes = self.truth if self.has_frames else np.zeros(len(self.truth), int)
        held = hold_out(classes, np.repeat(self.groups, self.lengths), seed=seed)
        parts: tuple[list[tuple[int, slice]], list[tuple[int, slice]]] = ([], [])
        for sequence, mask in enumerate(np.split(held, np.cumsum(self.lengths)[:-1])):
            for start, end in pairwise([0, *np.flatnonzero(np.diff(mask)) + 1, len(mask)]):
                parts[int(mask[start])].append((sequence, slice(start, end)))
        return self._of_parts(parts[0]), self._of_parts(parts[1])

    def _of_parts(self, parts: Sequence[tuple[int, slice]]) -> "Corpus":
        return replace(
            self,
            inputs=[self.inputs[sequence][items] for sequence, items in parts],
            tags=[self.tags[sequence][items] for sequence, items in parts],
            groups=self.groups[[sequence for sequence, _ in parts]],
        )
