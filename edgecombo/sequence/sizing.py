"""What all the CRFs of one tagger share: their features, their states and their size."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import require_fit, widest
from edgecombo.budget.limits import Budget
from edgecombo.sequence.chunks import continues
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo.sequence.crf import CrfHyperparameters, initial_crf, marginals, train_crf
from edgecombo.sequence.pruning import indicator_matrix, select_weights
from edgecombo.sequence.templates import compile_terms, crf_templates
from edgecombo_export.draft import Draft
from edgecombo_export.sequence.crf import CrfWeights
from edgecombo_export.sequence.tagger import FrameInput, TokenInput
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.features import KeyTable, Templates

MOST_HIDDEN_UNITS = 256
# A label with fewer items than this at the ends of chunks gets no state of its own for them.
MIN_STATE_ITEMS = 20
# Room for the members' names and weights, and for the fillers of a sparse table.
RESERVE_BYTES, RESERVE_SHARE = 200, 0.003


@dataclass(frozen=True)
class CrfSpec:
    """`state_of[label, ends]` is a label's state, where a chunk goes on (0) and where it ends (1).

    Telling the two apart inside the chain is worth a few tenths of F1.
    """

    source: TokenInput | FrameInput
    state_of: Array
    hyperparameters: CrfHyperparameters
    allowed: Array | None = None

    @property
    def label_of_state(self) -> Array:
        return np.unique(self.state_of, return_index=True)[1] // 2

    def states(self, corpus: TaggedCorpus) -> Array:
        return np.asarray(self.state_of[corpus.truth, _ends_chunk(corpus)])

    def features(self, corpus: TaggedCorpus) -> Any:
        if isinstance(self.source, FrameInput):
            return (np.concatenate(corpus.inputs) - self.source.mean) / self.source.scale
        table = KeyTable(self.source.checks)
        return indicator_matrix(table.rows(_keys(self.source, corpus)), len(table))

    def train(
        self, corpus: TaggedCorpus, seed: int, item_weights: Array | None = None
    ) -> CrfWeights:
        data = self.features(corpus), corpus.lengths, self.states(corpus)
        states = len(self.label_of_state)
        return train_crf(*data, states, self.hyperparameters, seed, item_weights, self.allowed)

    def probabilities(self, crf: CrfWeights, corpus: TaggedCorpus) -> Array:
        """(items, labels)."""
        by_state = marginals(crf, self.features(corpus), corpus.lengths)
        return np.asarray(by_state @ np.eye(len(self.state_of))[self.label_of_state])

    def untrained(self, seed: int) -> CrfWeights:
        """Random weights of the right shapes, to measure a file before training."""
        rng, source = np.random.default_rng(seed), self.source
        inputs = len(source.mean) if isinstance(source, FrameInput) else 1
        crf = initial_crf(inputs, self.hyperparameters.hidden, len(self.label_of_state), rng)
        for weights in crf.hidden_bias, crf.bias, crf.transitions:
            weights += rng.standard_normal(weights.shape, np.float32)
        return crf


def size_crfs(
    corpus: TaggedCorpus,
    budget: Budget,
    untrained: Callable[[CrfSpec], Draft],
    bytes_per_weight: int,
    seed: int,
) -> CrfSpec:
    """The largest CRFs that fit. `untrained` drafts the whole file, with random weights."""
    if corpus.has_frames:
        most = min(64 + 4 * len(corpus.schema.columns), MOST_HIDDEN_UNITS)
        widths = range(4, most + 1, 4)
        return frame_spec(
            corpus, widest(lambda n: untrained(frame_spec(corpus, n)), widths, budget)
        )
    columns = len(corpus.schema.columns)
    source = TokenInput(compile_terms(crf_templates(columns), columns), np.ones(1, np.uint8))
    hyperparameters = _token_hyperparameters(len(corpus.truth))
    spec = CrfSpec(source, _state_table(corpus), hyperparameters)
    bare = price(untrained(spec), budget)
    require_fit(replace(bare, size_bytes=bare.size_bytes + 2 * RESERVE_BYTES), budget)
    room = int((budget.max_size_bytes - bare.size_bytes - RESERVE_BYTES) * (1 - RESERVE_SHARE))
    data = _keys(source, corpus), corpus.lengths, spec.states(corpus), len(spec.label_of_state)
    checks, allowed = select_weights(*data, hyperparameters, seed, room, bytes_per_weight)
    return replace(spec, source=replace(source, checks=checks), allowed=allowed)


def frame_spec(corpus: TaggedCorpus, hidden: int) -> CrfSpec:
    frames = np.concatenate(corpus.inputs)
    scale = frames.std(axis=0, dtype=np.float64)
    # Dividing a column of zeros and ones by its spread would blow up the rare ones.
    scale[((frames == 0) | (frames == 1)).all(axis=0) | (scale < 1e-30)] = 0.4
    mean = frames.mean(axis=0, dtype=np.float64)
    hyperparameters = CrfHyperparameters(
        epochs=int(np.clip(80 * (4_000 / len(frames)) ** 0.6, 3, 80)),
        batch_items=int(np.clip(len(frames) // 100, 256, 2048)),
        rate=0.2,
        # Dropout helps only if features are redundant, which a sensor's few axes are not.
        dropout=min(0.3, frames.shape[1] / 400),
        hidden=hidden,
        hidden_dropout=0.1 * (hidden >= 64),
    )
    source = FrameInput(mean.astype(np.float32), scale.astype(np.float32))
    return CrfSpec(source, _state_table(corpus), hyperparameters)


def _token_hyperparameters(tokens: int) -> CrfHyperparameters:
    """A larger corpus needs fewer passes and less decay, and can take longer steps."""
    growth = float(np.clip((tokens / 20_000) ** 0.2, 0.6, 4))
    return CrfHyperparameters(
        epochs=round(16 / growth),
        batch_items=256 if tokens < 100_000 else 512,
        rate=min(0.14 * growth, 0.2),
        dropout=0.1,
        margin=3.0,
        decay=0.01 / growth**2,
    )


def _keys(source: TokenInput, corpus: TaggedCorpus) -> Array:
    return Templates(source.terms).keys(corpus.atoms).T[corpus.positions]


def _ends_chunk(corpus: TaggedCorpus) -> Array:
    if not corpus.has_chunks:
        return np.zeros(len(corpus.truth), int)
    goes_on = np.array([[continues(a, b) for b in corpus.labels] for a in corpus.labels])
    ends = ~goes_on[corpus.truth, np.roll(corpus.truth, -1)]
    ends[np.cumsum(corpus.lengths) - 1] = True
    return np.asarray(ends, int)


def _state_table(corpus: TaggedCorpus) -> Array:
    counts = np.zeros((len(corpus.labels), 2), int)
    np.add.at(counts, (corpus.truth, _ends_chunk(corpus)), 1)
    has_two = counts.min(axis=1) >= MIN_STATE_ITEMS
    last = np.cumsum(1 + has_two) - 1
    return np.stack([last - has_two, last], axis=1)
