"""Letter-to-sound (grapheme-to-phoneme) prediction for English.

Each letter gives a chunk of no, one or two phones. A bidirectional LSTM reads the word. A small
network then predicts each letter's chunk from the LSTM's state and the chunks before it, and a
beam search finds the likeliest sequences. `recipes/english_lexicon.py` trains the weights.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edgecombo_runtime.lexicon.words import Pronunciation, Variants
from edgecombo_runtime.products import product

WEIGHTS = Path(__file__).with_name("g2p.npz")
LETTERS = "'abcdefghijklmnopqrstuvwxyz"
LAYERS = 2
HISTORY = 4
BEAM = 6
# Another pronunciation is offered only if it is nearly as likely as the best: a reader who says
# "vape" for "vap" must not pass.
MIN_VARIANT_RATIO = 0.3
MAX_VARIANTS = 3

Matrix = NDArray[np.float32]


class LetterToSound:
    def __init__(self, arrays: Mapping[str, np.ndarray]) -> None:
        """Matrices are int8, each with a scale for every row."""
        self._chunks = [tuple(str(chunk).split()) for chunk in arrays["chunks"]]
        self._weights: dict[str, Matrix] = {
            name: (arrays[name] * arrays.get(f"{name}.scale", 1)).astype(np.float32)
            for name in arrays
            if name != "chunks" and not name.endswith(".scale")
        }

    def predict(self, word: str) -> Variants:
        """`word` holds only `LETTERS`."""
        states = self._weights["letters"][[LETTERS.index(letter) for letter in word]]
        for layer in range(LAYERS):
            forward = self._lstm(states, f"forward{layer}")
            backward = self._lstm(states[::-1], f"backward{layer}")[::-1]
            states = np.hstack([forward, backward])
        likelihoods: dict[Pronunciation, float] = defaultdict(float)
        for path, score in zip(*self._beam_search(states), strict=True):
            if phones := tuple(phone for chunk in path for phone in self._chunks[chunk]):
                likelihoods[phones] += float(np.exp(score))
        best = sorted(likelihoods, key=lambda phones: -likelihoods[phones])[:MAX_VARIANTS]
        return tuple(p for p in best if likelihoods[p] >= MIN_VARIANT_RATIO * likelihoods[best[0]])

    def _dense(self, inputs: Matrix, name: str) -> Matrix:
        return np.asarray(product(inputs, self._weights[name].T) + self._weights[f"{name}.bias"])

    def _lstm(self, inputs: Matrix, name: str) -> Matrix:
        recurrent = self._weights[f"{name}.recurrent"]
        hidden = cell = np.zeros(recurrent.shape[1], np.float32)
        outputs = []
        for driven in self._dense(inputs, name):
            gates = (driven + recurrent @ hidden).reshape(4, -1)
            enter, keep, _, leave = 0.5 + 0.5 * np.tanh(0.5 * gates)
            cell = keep * cell + enter * np.tanh(gates[2])
            hidden = leave * np.tanh(cell)
            outputs.append(hidden)
        return np.array(outputs)

    def _beam_search(self, states: Matrix) -> tuple[NDArray[np.intp], Matrix]:
        """The chunk numbers of the best paths, and their log probabilities."""
        # The number after the last chunk's stands for the start of the word.
        paths = np.full((1, HISTORY), len(self._chunks))
        scores = np.zeros(1, np.float32)
        for from_letters in self._dense(states, "hidden"):
            history = self._weights["history"][paths[:, -HISTORY:]].reshape(len(paths), -1)
            hidden = np.maximum(from_letters + history @ self._weights["feedback"].T, 0)
            logits = self._dense(hidden, "output")
            logits -= logits.max(axis=1, keepdims=True)
            totals = logits + (scores - np.log(np.exp(logits).sum(axis=1)))[:, None]
            parents, chunks = np.divmod(
                np.argpartition(-totals, BEAM, None)[:BEAM], logits.shape[1]
            )
            paths, scores = np.column_stack([paths[parents], chunks]), totals[parents, chunks]
        return paths[:, HISTORY:], scores


@cache
def _english() -> LetterToSound:
    with np.load(WEIGHTS) as arrays:
        return LetterToSound(dict(arrays))


@lru_cache(maxsize=10_000)
def predict(word: str) -> Variants:
    return _english().predict(word)
