"""An aligner that starts from nothing: a hidden Markov model with three states for each phone.

Gaussians are fitted to an even split of each sentence, and refitted to their own alignments. A
small network then takes their place. Unlike the device's model, both see as far ahead as back, so
the boundaries do not drift late from one round to the next.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
from joblib import Parallel, delayed
from scipy.fft import dct
from scipy.ndimage import binary_closing
from scipy.special import log_softmax

from edgecombo.ensemble.backprop import MLP, Schedule, fit, shuffled_batches, softmax_error
from edgecombo.speech.trainer import Trainer
from edgecombo.speech.utterances import NATS_A_DB, UNLABELLED
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.frontend import BAND_CHANNELS
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.speech.alignment import Alignment, align_words
from edgecombo_runtime.speech.wordgraph import ScoredUtterance, Topology

STATES = 3
CEPSTRA, GAUSSIAN_CEPSTRA = 20, 13
# Below the loudest band: where all recordings are given one noise floor, and where speech ends.
FLOOR_DB, SPEECH_DB = 60, 30
# In the first, even split, a quiet stretch of this length is taken for a pause.
PAUSE_FRAMES = 12
CONTEXT = np.array([-5, -3, -2, -1, 0, 1, 2, 3, 5])
GAUSSIAN_ROUNDS, GAUSSIAN_FRAMES = 8, 300_000
# For each round of the network: the most frames that it is given, and how many it learns from.
NETWORK_ROUNDS = ((300_000, 900_000), (1_000_000, 1_500_000), (2_500_000, 2_500_000))
HIDDEN, BATCH_SIZE, POOL_FRAMES, MOST_PASSES = (192, 192), 1024, 100_000, 4
LEARNING_RATE, WEIGHT_DECAY = 0.008, 0.1
PRIOR_POWER, PAUSE_NATS = 0.8, 6.0
MISFIT_NATS = 1.2
SEARCHED_TOGETHER = 64

Scorer = Callable[[Array], Array]


@dataclass
class Sentence:
    """`words` has each word's pronunciations as phone numbers. Without words, `states` are given.

    A phone's states are numbered from `STATES * phone`, and silence comes after them all.
    """

    cepstra: Array
    is_loud: Array
    words: Sequence[Sequence[Sequence[int]]]
    states: Array


def new_sentence(fine: Array, words: Sequence[Sequence[Sequence[int]]]) -> Sentence:
    """Frame i lies where Kaldi's and HTK's does, so that boundaries agree with those tools'."""
    frames = len(fine) - LOOK_AHEAD_HOPS
    bands = (fine[1:, BAND_CHANNELS][:frames] + fine[2:, BAND_CHANNELS][:frames]) / 2
    levels = bands.max(axis=1)
    loudest = np.quantile(levels, 0.98)
    bands = np.logaddexp(bands - loudest, -FLOOR_DB * NATS_A_DB)
    cepstra = dct(bands, norm="ortho")[:, :CEPSTRA].astype(np.float16)
    is_loud = levels >= loudest - SPEECH_DB * NATS_A_DB
    return Sentence(cepstra, is_loud, words, np.full(frames, UNLABELLED, np.int16))


def normalise(sentences: Sequence[Sentence]) -> None:
    """Take one speaker's mean spectrum out of their sentences."""
    loud = np.concatenate([sentence.cepstra[sentence.is_loud] for sentence in sentences])
    mean = loud.sum(axis=0, dtype=np.float32) / len(loud)
    for sentence in sentences:
        sentence.cepstra -= mean.astype(np.float16)


def even_states(phones: Sequence[int], frames: int) -> Array:
    states = STATES * np.array(phones)[:, None] + np.arange(STATES)
    return np.asarray(states.ravel()[(2 * np.arange(frames) + 1) * states.size // (2 * frames)])


def align_sentences(
    sentences: Sequence[Sentence], phones: int, trainer: Trainer, effort: float
) -> list[Alignment | None]:
    """The alignment, in states, of each sentence that has words."""
    silence = STATES * phones
    shuffled = [sentences[index] for index in trainer.random.permutation(len(sentences)).tolist()]
    known = _first_frames(shuffled, GAUSSIAN_FRAMES)
    for sentence in (each for each in known if each.words):
        is_speech = binary_closing(np.pad(sentence.is_loud, PAUSE_FRAMES), np.ones(PAUSE_FRAMES))
        is_speech = is_speech[PAUSE_FRAMES:-PAUSE_FRAMES]
        spoken = list(chain.from_iterable(word[0] for word in sentence.words))
        sentence.states[:] = silence
        sentence.states[is_speech] = even_states(spoken, is_speech.sum())
    for _ in range(GAUSSIAN_ROUNDS):
        scorer = _fit_gaussians(known, silence + 1)
        _realign(known, scorer, silence, trainer.jobs)
    network = MLP([CEPSTRA * len(CONTEXT), *HIDDEN, silence + 1], trainer.random)
    for number, (given, learned) in enumerate(NETWORK_ROUNDS):
        known = _first_frames(shuffled, given)
        if number:
            _realign(known, scorer, silence, trainer.jobs)
        frames = min(learned, MOST_PASSES * sum(len(sentence.states) for sentence in known))
        scorer = _fit_network(network, known, frames * min(effort, 1) ** 0.5, trainer)
    return _realign(sentences, scorer, silence, trainer.jobs)


def least_fit(fits: Sequence[float]) -> float:
    """The `Alignment.fit` below which a sentence is taken not to be what its text says."""
    return float(np.median(fits or [0])) - MISFIT_NATS


def _first_frames(sentences: Sequence[Sentence], frames: int) -> Sequence[Sentence]:
    totals = np.cumsum([len(sentence.states) for sentence in sentences])
    return sentences[: int(np.searchsorted(totals, frames)) + 1]


def _realign(
    sentences: Sequence[Sentence], scorer: Scorer, silence: int, jobs: int
) -> list[Alignment | None]:
    def in_states(phones: Sequence[int]) -> list[int]:
        return [STATES * phone + state for phone in phones for state in range(STATES)]

    def align(group: list[Sentence]) -> list[Alignment | None]:
        utterances = [
            ScoredUtterance(
                scorer(each.cepstra), [list(map(in_states, word)) for word in each.words]
            )
            for each in group
        ]
        return align_words(utterances, Topology(silence, shortest=1, pause_nats=PAUSE_NATS))

    transcribed = [sentence for sentence in sentences if sentence.words]
    order = np.argsort([len(sentence.states) for sentence in transcribed], kind="stable")
    groups = np.split(order, range(SEARCHED_TOGETHER, len(order), SEARCHED_TOGETHER))
    tasks = (delayed(align)([transcribed[index] for index in group]) for group in groups)
    by_length = list(chain.from_iterable(Parallel(jobs, require="sharedmem")(tasks)))
    alignments = [by_length[place] for place in np.argsort(order)]
    least = least_fit([alignment.fit for alignment in alignments if alignment])
    for sentence, alignment in zip(transcribed, alignments, strict=True):
        # Learning from a wrong text would make it seem to fit.
        sentence.states[:] = UNLABELLED
        if alignment and alignment.fit >= least:
            sentence.states[:] = alignment.frame_columns(len(sentence.states), silence)
    return alignments


def _with_deltas(cepstra: Array) -> Array:
    """Cepstra with their slopes and curvatures, then the squares of all those."""
    parts = [cepstra[:, :GAUSSIAN_CEPSTRA].astype(np.float32)]
    for _ in range(2):
        x = np.pad(parts[-1], ((2, 2), (0, 0)), "edge")
        parts.append((2 * (x[4:] - x[:-4]) + x[3:-1] - x[1:-3]) / 10)
    return np.hstack([*parts, *map(np.square, parts)])


def _fit_gaussians(sentences: Sequence[Sentence], states: int) -> Scorer:
    """One diagonal Gaussian a state. A state with few frames stays near the overall one."""
    sums, counts = np.zeros((states, 6 * GAUSSIAN_CEPSTRA)), np.zeros((states, 1))
    for sentence in sentences:
        membership = (np.arange(states)[:, None] == sentence.states).astype(np.float32)
        sums += membership @ _with_deltas(sentence.cepstra)
        counts += membership.sum(axis=1, keepdims=True)
    means, squares = np.hsplit((sums + 5 * sums.sum(axis=0) / counts.sum()) / (counts + 5), 2)
    variances = squares - means**2 + 1e-4
    # Neighbouring frames and their deltas repeat each other, so their evidence is scaled down.
    weights = (np.hstack([means / variances, -0.5 / variances]).T / 3).astype(np.float32)
    bias = (-0.5 * (means**2 / variances + np.log(variances)).sum(axis=1) / 3).astype(np.float32)
    return lambda cepstra: _with_deltas(cepstra) @ weights + bias


def _in_context(cepstra: Array) -> Array:
    places = (np.arange(len(cepstra))[:, None] + CONTEXT).clip(0, len(cepstra) - 1)
    # Higher cepstra are smaller. This brings them all near unit size.
    scales = np.sqrt(np.arange(1, CEPSTRA + 1, dtype=np.float32)) / 10
    return np.asarray((cepstra * scales)[places].reshape(len(cepstra), -1))


def _fit_network(
    network: MLP, sentences: Sequence[Sentence], frames: float, trainer: Trainer
) -> Scorer:
    random, states = trainer.random.spawn(1)[0], np.concatenate([s.states for s in sentences])

    def pools() -> Iterator[tuple[Array, Array]]:
        while True:
            order = random.permutation(len(sentences))
            for part in np.array_split(order, min(-(-len(states) // POOL_FRAMES), len(order))):
                rows = np.concatenate([_in_context(sentences[i].cepstra) for i in part.tolist()])
                truth = np.concatenate([sentences[i].states for i in part.tolist()])
                yield rows, truth

    def backward(batch: tuple[Array, Array]) -> None:
        values = network.forward(batch[0])
        network.backward(values, softmax_error(values[-1], batch[1]) * (batch[1] >= 0)[:, None])

    size = min(BATCH_SIZE, max(len(states) // 100, 128))
    steps = int(frames // size) + 1
    batches = trainer.fed("Learning to align", shuffled_batches(pools(), size, random), steps)
    fit([network], backward, batches, Schedule(steps, LEARNING_RATE, WEIGHT_DECAY))
    counts = np.bincount(states[states >= 0], minlength=len(network.intercepts[-1])) + 10
    offsets = (-PRIOR_POWER * np.log(counts / counts.sum())).astype(np.float32)
    return lambda cepstra: log_softmax(network.forward(_in_context(cepstra))[-1], axis=1) + offsets
