"""Trains the generator of made-up speech, edgecombo/speech/generator.npz, in about two minutes.

Usage: python recipes/speech_generator.py CORPUS

CORPUS is the folder that english_corpus.py gathers. Aligning it first takes a few minutes more.
The file holds a network and statistics of whole groups, and no speaker's own frames or voice.
"""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from edgecombo.data.corpus import read_corpus
from edgecombo.ensemble.backprop import MLP, Schedule, fit
from edgecombo.options import Options
from edgecombo.speech import generator
from edgecombo.speech.generator import CARRIED, COMPONENTS, Script, context
from edgecombo.speech.timelines import SENTENCE_SOUNDS
from edgecombo.speech.transcripts import time_transcripts
from edgecombo.speech.utterances import UNLABELLED, LabelSet, Utterance, read_utterances
from edgecombo_runtime.arrays import Array

HIDDEN = (288, 256)
BATCH, SCHEDULE = 1024, Schedule(4000, 0.006, 0.03)
POOL_UTTERANCES = 400
# The kinds of speaker, and how often each is heard.
VOICE_SHARES = {"adult": 0.5, "learner": 0.125, "child": 0.25, "word": 0.125}
# This share of frames is learned without the frames before them.
DEAF_SHARE = 0.45
# Of the long pauses at an utterance's ends, so much is learned from.
EDGE_HOPS = 25


def script_of(utterance: Utterance) -> Script:
    edges = np.flatnonzero(np.diff(utterance.truth, prepend=-2, append=-2))
    phones = utterance.truth[edges[:-1]].astype(int)
    return Script(phones, np.diff(edges), len(phones) < SENTENCE_SOUNDS)


def phone_statistics(scripts: Sequence[Script], labels: LabelSet) -> dict[str, Array]:
    """Of running speech: which phones follow which, and their lengths within and before a pause."""
    count, sentences = labels.classes, [script for script in scripts if not script.is_word]
    trigrams = np.zeros((count,) * 3)
    for script in sentences:
        phones = np.append(labels.background, script.phones)
        np.add.at(trigrams, (phones[:-2], phones[1:-1], phones[2:]), 1)
    # A pair that never came is followed as its second phone is.
    trigrams += trigrams.sum(axis=0) / trigrams.sum(axis=(0, 2))[:, None]
    roots = np.sqrt(trigrams / trigrams.max(axis=2, keepdims=True))
    said = np.concatenate([script.phones[1:-1] for script in sentences])
    is_last = np.concatenate([script.phones[2:] == labels.background for script in sentences])
    logs = np.log(np.concatenate([script.hops[1:-1] for script in sentences]))
    log_hops = np.zeros((count, 2, 2), np.float32)
    for phone, last in np.ndindex(count, 2):
        chosen = (said == phone) & (is_last == last)
        own = logs[chosen if chosen.sum() > 20 else said == phone]
        log_hops[phone, last] = own.mean(), own.std()
    return {"root_trigrams": np.rint(63 * roots).astype(np.uint8), "log_hops": log_hops}


def train(utterances: Sequence[Utterance], labels: LabelSet) -> dict[str, Array]:
    random = np.random.default_rng(0)
    utterances = [u for u in utterances if UNLABELLED not in u.truth and 0 < u.sounding.mean() < 1]
    scripts = list(map(script_of, utterances))
    sample = np.concatenate([u.fine[::10] for u in utterances[::5]])
    mean, (variances, axes) = sample.mean(axis=0), np.linalg.eigh(np.cov(sample.T))
    axes, spreads = axes[:, ::-1][:, :COMPONENTS], np.sqrt(variances[::-1][:COMPONENTS])
    projection = (axes / spreads).astype(np.float32)

    def frames_of(utterance: Utterance) -> Array:
        return np.asarray((utterance.fine[1 : len(utterance.truth) + 1] - mean) @ projection)

    def own_voice(utterance: Utterance) -> Array:
        frames, sounding = frames_of(utterance), utterance.sounding
        sound = frames[sounding, : generator.SOUND_COMPONENTS].mean(axis=0)
        return np.append(sound, frames[~sounding, : generator.PAUSE_COMPONENTS].mean(axis=0))

    speakers = np.unique([str(u.speaker) for u in utterances], return_inverse=True)[1]
    own = np.array(list(map(own_voice, utterances)))
    voices = np.array([own[speakers == s].mean(axis=0) for s in range(speakers.max() + 1)])
    pairs = zip(utterances, scripts, strict=True)
    kinds = np.array(["word" if s.is_word else u.recording.group for u, s in pairs])
    by_kind = [voices[np.unique(speakers[kinds == kind])] for kind in VOICE_SHARES]

    def rows_of(index: int) -> tuple[Array, Array]:
        frames, (picks, timing) = frames_of(utterances[index]), context(scripts[index], count)
        phones = np.zeros((len(frames), 3 * count), np.float32)
        np.put_along_axis(phones, picks, 1, axis=1)
        voice = np.tile(voices[speakers[index]], (len(frames) - 2, 1))
        hears = random.random((len(voice), 1)) > DEAF_SHARE
        before, last = frames[:-2] * hears, frames[1:-1] * hears
        rows = np.hstack([phones[2:], timing[2:], voice, 2 * hears, before, last], dtype="f4")
        targets = frames[2:] - CARRIED * last
        start, end = np.flatnonzero(utterances[index].sounding)[[0, -1]]
        kept = slice(max(start - EDGE_HOPS, 0), end + EDGE_HOPS)
        return rows[kept], targets[kept]

    def batches() -> Iterator[tuple[Array, Array]]:
        while True:
            pool = map(rows_of, random.integers(len(utterances), size=POOL_UTTERANCES))
            rows, targets = map(np.concatenate, zip(*pool, strict=True))
            for batch in np.array_split(random.permutation(len(rows)), len(rows) // BATCH):
                yield rows[batch], targets[batch]

    def backward(batch: tuple[Array, Array]) -> None:
        """The gradient of a normal likelihood. The mean's is scaled by the spread, to be steady."""
        values = network.forward(batch[0])
        change, log_spread = np.hsplit(values[-1], 2)
        misses = ((change - batch[1]) * np.exp(-log_spread.clip(-4, 2))).clip(-5, 5)
        network.backward(values, np.hstack([misses, 0.25 * (1 - misses**2)]))

    count = labels.classes
    network = MLP([rows_of(0)[0].shape[1], *HIDDEN, 2 * COMPONENTS], random)
    steps = zip(range(SCHEDULE.steps), batches(), strict=False)
    fit([network], backward, (batch for _, batch in steps), SCHEDULE)
    arrays = {
        "phones": np.array(labels.labels),
        "mean": mean,
        "components": (axes * spreads).T.astype(np.float16),
        "voice_shares": np.array(list(VOICE_SHARES.values())),
        "voice_means": np.array([each.mean(axis=0) for each in by_kind], np.float16),
        "voice_factors": np.array([np.linalg.cholesky(np.cov(v.T)) for v in by_kind], np.float16),
        **phone_statistics(scripts, labels),
    }
    for index, layer in enumerate(network.layers()):
        scales = np.abs(layer.weights).max(axis=0) / 127
        arrays[f"weights{index}"] = np.rint(layer.weights / scales).astype(np.int8)
        arrays[f"scales{index}"], arrays[f"bias{index}"] = scales, layer.bias
    return arrays


def main(folder: Path) -> None:
    corpus = time_transcripts(read_corpus(folder, speakers=folder / "speakers.csv"), Options())
    labels = LabelSet.of(corpus.recordings)
    with threadpool_limits(1):
        arrays = train(read_utterances(corpus.recordings, labels), labels)
    np.savez_compressed(generator.WEIGHTS, allow_pickle=False, **arrays)


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(Path(sys.argv[1]))
