"""Labelled sequences, whatever file they came from."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from edgecombo.ensemble.split import hold_out
from edgecombo.report.outcome import counted
from edgecombo.sequence.chunks import allowed_transitions, are_brackets, are_chunk_tags
from edgecombo_runtime import TaggerModel
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.atoms import atoms_of, token_positions


@dataclass(frozen=True)
class ColumnSchema:
    """Which columns of a file a model reads and predicts. Only tables have a `sequence` column."""

    columns: list[str]
    target: str
    sequence: str | None = None

    @classmethod
    def of_model(cls, model: TaggerModel) -> ColumnSchema:
        return cls(model.columns, model.metadata["target"], model.metadata["sequence"])


@dataclass(frozen=True)
class TaggedCorpus:
    """Each of `inputs` is what `TaggerModel.tag` takes. A part keeps the `labels` of the whole.

    Sequences with the same number in `groups` stay together in a split.
    """

    inputs: Sequence[Any]
    tags: Sequence[Sequence[str]]
    schema: ColumnSchema
    labels: list[str]
    groups: Array | None = None
    notes: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        inputs: Sequence[Any],
        tags: Sequence[Sequence[str]],
        schema: ColumnSchema,
        notes: Iterable[str] = (),
        groups: Array | None = None,
    ) -> TaggedCorpus:
        labels = sorted({tag for sequence in tags for tag in sequence})
        return cls(inputs, tags, schema, labels, groups, list(notes))

    def __len__(self) -> int:
        return len(self.tags)

    @property
    def extent(self) -> str:
        units = ("sequence", "frame") if self.has_frames else ("sentence", "token")
        return f"{counted(len(self), units[0])} ({counted(len(self.truth), units[1])})"

    @property
    def has_frames(self) -> bool:
        return self.schema.sequence is not None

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
        return atoms_of(self.inputs, len(self.schema.columns))

    @cached_property
    def positions(self) -> Array:
        return token_positions(self.lengths)

    @cached_property
    def allowed_transitions(self) -> Array | None:
        """Which label may follow which, if the labels are chunk tags."""
        return allowed_transitions(self.labels, self.tags) if self.has_chunks else None

    def mean_by_sequence(self, values: Array) -> Array:
        sums = np.add.reduceat(values, np.cumsum(self.lengths) - self.lengths, dtype=np.float64)
        return np.asarray(sums / self.lengths)

    def take(self, sequences: Iterable[int]) -> TaggedCorpus:
        return self._of_parts([(sequence, slice(None)) for sequence in sequences])

    def head(self, items: int) -> TaggedCorpus:
        """The first sequences, with at most `items` items in all."""
        starts = np.cumsum(self.lengths) - self.lengths
        return self._of_parts([(i, slice(items - s)) for i, s in enumerate(starts[starts < items])])

    def split(self, seed: int) -> tuple[TaggedCorpus, TaggedCorpus]:
        """To train on, and held out: whole groups, else whole sequences, else stretches.

        No held-out sequence has a copy in training, which would flatter the score.
        """
        classes = self.truth if self.has_frames else np.zeros(len(self.truth), int)
        originals = self._originals()
        for units in [originals] if self.groups is None else [self.groups, originals]:
            by_item = np.repeat(units, self.lengths)
            held = hold_out(classes, by_item, seed=seed)
            if not np.isin(by_item[held], by_item[~held]).any():
                break
        masks = np.split(held, np.cumsum(self.lengths)[:-1])
        trained = np.array([not mask.all() for mask in masks])
        trained_copies = np.bincount(originals, trained)[originals] - trained
        parts: tuple[list[tuple[int, slice]], list[tuple[int, slice]]] = ([], [])
        for sequence, mask in enumerate(masks):
            mask &= trained_copies[sequence] == 0
            for start, end in pairwise([0, *np.flatnonzero(np.diff(mask)) + 1, len(mask)]):
                parts[int(mask[start])].append((sequence, slice(start, end)))
        return self._of_parts(parts[0]), self._of_parts(parts[1])

    def _originals(self) -> Array:
        """For each sequence, the first one with the same frames, or the same words in any case."""
        first: dict[bytes | str, int] = {}
        keys = (
            items.tobytes()
            if self.has_frames
            else "\n".join(t if isinstance(t, str) else t[0] for t in items).lower()
            for items in self.inputs
        )
        return np.array([first.setdefault(key, index) for index, key in enumerate(keys)])

    def _of_parts(self, parts: Sequence[tuple[int, slice]]) -> TaggedCorpus:
        return replace(
            self,
            inputs=[self.inputs[sequence][items] for sequence, items in parts],
            tags=[self.tags[sequence][items] for sequence, items in parts],
            groups=None if self.groups is None else self.groups[[index for index, _ in parts]],
        )
