"""A tagger on the device: tokens or frames in, a label or probabilities for each out."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.engines import Engine
from edgecombo_runtime.engines.schema import stored_tensors
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.model import Model
from edgecombo_runtime.sequence.atoms import REACH, atoms_of, token_positions
from edgecombo_runtime.sequence.chart import Phrase, as_tags
from edgecombo_runtime.sequence.crf import ForwardBackward, LinearCrf
from edgecombo_runtime.sequence.decoding import best_labels, improper_pairs
from edgecombo_runtime.sequence.features import SHORT_SENTENCE, KeyTable, Templates
from edgecombo_runtime.sequence.parser import PhraseParser
from edgecombo_runtime.sequence.rules import BrillTaggers

MAX_TOKENS = 100_000
MAX_FRAMES = 1_000_000
# Items in one pass. A CRF's arrays should stay in the cache; rules cost a call each, however few.
FRAME_BLOCK, TOKEN_BLOCK, RULE_BLOCK = 768, 1400, 16_000
# A longer sequence is run a window at a time, to bound the memory. A chain forgets long before the
# end of the context that each window has on both sides.
WINDOW, CONTEXT = 4096, 512

_EXAMPLE = (
    "The/DT 2/CD old/JJ dogs/NNS ,/, barking/VBG at/IN Anna/NNP ,/, quickly/RB crossed/VBD a/DT "
    "wide/JJ road/NN near/IN the/DT mill/NN last/JJ night/NN ./."
)

_ROWS = (list, np.ndarray)

Result = TypeVar("Result")


class TaggerModel(Model):
    """A sequence is a list of words, a list of (word, POS, ...) tuples, or a (frames, features)
    array, as `columns` and `reads_frames` say.
    """

    def __init__(self, engine: Engine, metadata: dict[str, Any]) -> None:
        super().__init__(engine, metadata)
        self.columns: list[str] = metadata["columns"]
        self.reads_frames = "frames" in engine.inputs
        tensors = stored_tensors(engine.data)
        self._names = np.array(self.labels, object)
        self._moves = tensors.get("moves")
        self._templates = self._rules = self._parser = None
        self._block_items = FRAME_BLOCK if self.reads_frames else TOKEN_BLOCK
        if "rows" in engine.inputs:
            self._templates = Templates(tensors["terms"])
            checks = np.zeros(int(tensors["slots"]), np.uint8)
            checks[np.cumsum(tensors["slot_gaps"]) - 1] = tensors["slot_checks"]
            self._table = KeyTable(checks)
        self._crf = None
        if set(engine.inputs) == {"rows", "present"} and LinearCrf.suits(tensors):
            self._crf = LinearCrf(tensors, int(engine.inputs["rows"].shape[0]), len(self._table))
        self._passes: dict[int, ForwardBackward] = {}
        self._improper = improper_pairs(self._moves)
        if "votes" in engine.inputs:
            self._rules = BrillTaggers.from_tensors(tensors)
            self._block_items = RULE_BLOCK
        if "patterns" in engine.inputs:
            self._parser = PhraseParser(engine, tensors, len(self.columns), metadata["nested"])
            self._block_items = self._parser.block_tokens

    @property
    def is_parser(self) -> bool:
        return self._parser is not None

    def tag(self, sequence: Any) -> list[str]:
        """A label for each item. Chunk tags always form proper chunks."""
        sequence = self._checked(sequence)
        length = len(sequence)
        if self._crf and 0 < length <= SHORT_SENTENCE and length <= self._crf.max_steps:
            # Buffers are kept for each length. Out of the dict, they are safe from other threads.
            passes = self._passes.pop(length, None) or ForwardBackward(
                self._crf, _presence((length,))
            )
            best = passes.marginals(self._rows([sequence], length)).argmax(1).tolist()
            self._passes[length], labels = passes, self.labels
            if not self._improper or self._improper.isdisjoint(pairwise([-1, *best, -1])):
                return [labels[index] for index in best]
        if self.reads_frames and self._moves is None and length:
            best = self._probabilities([sequence])[0][0].argmax(1).tolist()
            return [self.labels[index] for index in best]
        return self._tag_block([sequence])[0] if length else []

    def tag_many(self, sequences: Iterable[Any]) -> list[list[str]]:
        """`tag` for each sequence, and several times as fast."""
        return self._in_blocks(sequences, self._tag_block, list)

    def predict_proba(self, sequence: Any) -> Array:
        """(items, labels): the probability of each label, given the whole sequence.

        A parser's labels are "other" and "NP", and it gives the likeliest phrase around each token.
        """
        return self.predict_proba_many([sequence])[0]

    def predict_proba_many(self, sequences: Iterable[Any]) -> list[Array]:
        def block(part: Sequence[Any]) -> list[Array]:
            if self._parser:
                return self._parser.coverage(part)
            return [rows[mask] for rows, mask in zip(*self._probabilities(part), strict=True)]

        return self._in_blocks(sequences, block, lambda: np.empty((0, len(self.labels)), "f4"))

    def parse(self, tokens: Any) -> list[Phrase]:
        """A parser's noun phrases, each with its probability."""
        return self.parse_many([tokens])[0]

    def parse_many(self, sentences: Iterable[Any]) -> list[list[Phrase]]:
        if not self._parser:
            raise InputError("this model is a tagger, not a phrase parser: use tag()")
        return self._in_blocks(sentences, self._parser.parse, list)

    def examples(self) -> list[Any]:
        """Made-up sequences of one length, to time the model on."""
        pairs = [token.split("/") for token in _EXAMPLE.split()]
        if self.reads_frames:
            values = np.arange(len(pairs) * len(self.columns), dtype=np.float32)
            return [np.sin(values**2).reshape(len(pairs), -1)]
        further = len(self.columns) - 1
        tokens = [(word, *[tag] * further) if further else word for word, tag in pairs]
        return [tokens[start:] + tokens[:start] for start in range(len(tokens))]

    def _in_blocks(
        self,
        sequences: Iterable[Any],
        work: Callable[[Sequence[Any]], list[Result]],
        empty: Callable[[], Result],
    ) -> list[Result]:
        checked = list(map(self._checked, sequences))
        results = {index: empty() for index, sequence in enumerate(checked) if not len(sequence)}
        for block in _blocks(list(map(len, checked)), self._block_items):
            results.update(zip(block, work([checked[index] for index in block]), strict=True))
        return [results[index] for index in range(len(checked))]

    def _tag_block(self, block: Sequence[Any]) -> list[list[str]]:
        if self._parser:
            return [
                as_tags([phrase[:2] for phrase in phrases], len(tokens), self._parser.nested)
                for tokens, phrases in zip(block, self._parser.parse(block), strict=True)
            ]
        present = _presence(tuple(map(len, block)))
        if self._crf and present.shape[1] <= self._crf.max_steps:
            passes = ForwardBackward(self._crf, present)
            marginals = passes.marginals(self._rows(block, present.shape[1]))
            marginals = marginals.reshape(*present.shape, -1)
        else:
            marginals, _ = self._probabilities(block)
        rows = self._names[best_labels(marginals, present, self._moves)].tolist()
        return [row[: len(sequence)] for row, sequence in zip(rows, block, strict=True)]

    def _probabilities(self, block: Sequence[Any]) -> tuple[Array, Array]:
        """(sequences, steps, labels), and which steps hold an item. The longest comes last."""
        present = _presence(tuple(map(len, block)))
        if len(block) == 1 and len(block[0]) > WINDOW + 2 * CONTEXT:
            return self._in_windows(block[0]), present
        feeds = {"present": present}
        if self.reads_frames and len(block) == 1:
            feeds["frames"] = block[0][None]
        elif self.reads_frames:
            feeds["frames"] = np.zeros((*present.shape, len(self.columns)), np.float32)
            feeds["frames"][present] = np.concatenate(block)
        if self._templates:
            feeds["rows"] = self._rows(block, present.shape[1])
        if self._rules:
            atoms = atoms_of(block, len(self.columns), present.shape[1])
            places = token_positions(np.full(len(block), present.shape[1]))
            is_token = np.zeros(len(atoms) - 2 * REACH, bool)
            is_token[places] = present.ravel()
            feeds["votes"] = self._rules.tags(atoms, is_token)[places]
        return self.engine.run(feeds)[0], present

    def _rows(self, block: Sequence[Any], steps: int) -> Array:
        """(features, items): the row of weights for each feature of each token."""
        assert self._templates
        atoms = atoms_of(block, len(self.columns), steps)
        return self._table.rows(self._templates.keys(atoms, steps))

    def _in_windows(self, sequence: Any) -> Array:
        result = np.zeros((1, len(sequence), len(self.labels)), np.float32)
        for start in range(0, len(sequence), WINDOW):
            before, end = min(start, CONTEXT), min(start + WINDOW, len(sequence))
            window, _ = self._probabilities([sequence[start - before : end + CONTEXT]])
            result[0, start:end] = window[0, before : before + end - start]
        return result

    def _checked(self, sequence: Any) -> Any:
        if self.reads_frames:
            return _checked_frames(sequence, len(self.columns))
        if not isinstance(sequence, list):
            if isinstance(sequence, str | bytes) or not isinstance(sequence, Iterable):
                raise InputError('a sentence is a list of tokens, such as ["A", "dog", "barks"]')
            sequence = list(sequence)
        if len(sequence) > MAX_TOKENS:
            raise InputError(f"a sentence may have {MAX_TOKENS:,} tokens, not {len(sequence):,}")
        if sequence and isinstance(sequence[0], _ROWS):
            return [tuple(t) if isinstance(t, _ROWS) else t for t in sequence]
        return sequence


def _blocks(lengths: list[int], items: int) -> Iterator[list[int]]:
    """The indices of the sequences that are not empty, shortest first, so that few steps idle."""
    block: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if block and (len(block) + 1) * (lengths[index] + REACH) > items:
            yield block
            block = []
        if lengths[index]:
            block.append(index)
    if block:
        yield block


@lru_cache(128)
def _presence(lengths: tuple[int, ...]) -> Array:
    present: Array = np.arange(lengths[-1]) < np.array(lengths)[:, None]
    return present


def _checked_frames(sequence: Any, width: int) -> Array:
    try:
        frames = np.asarray(sequence)
        if frames.dtype != np.float32:
            with np.errstate(over="ignore"):
                frames = np.asarray(sequence, np.float32)
    except (TypeError, ValueError) as error:
        raise InputError(f"frames must be an array of numbers, (frames, {width})") from error
    if frames.shape == (0,):
        return frames
    if frames.ndim != 2 or frames.shape[1] != width:
        raise InputError(f"frames must have the shape (frames, {width}), not {frames.shape}")
    if len(frames) > MAX_FRAMES:
        raise InputError(f"a sequence may have {MAX_FRAMES:,} frames, not {len(frames):,}")
    if not np.isfinite(frames).all():
        row = np.flatnonzero(~np.isfinite(frames).all(axis=1))[0]
        raise InputError(f"frame {row} holds NaN, infinity or a number beyond float32")
    return frames
