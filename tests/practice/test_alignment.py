import itertools

import numpy as np
import pytest

from edgecombo_runtime.speech import alignment
from edgecombo_runtime.speech.alignment import ScoredUtterance, Topology, align_words

SILENCE = 0


def random_words(rng, count, classes, longest=3):
    return [
        [rng.integers(1, classes, rng.integers(1, longest + 1)).tolist() for _ in range(variants)]
        for variants in rng.integers(1, 3, count)
    ]


def best_of_chain(scores, columns, shortest):
    """The textbook search, through one chain with `shortest` states a unit."""
    states = np.repeat(columns, shortest)
    totals = np.full(len(states), -np.inf)
    totals[0] = scores[0, states[0]]
    for row in scores[1:]:
        totals = np.maximum(totals, np.append(-np.inf, totals[:-1])) + row[states]
    return totals[-1]


def best_of_all_readings(scores, words, topology):
    best = -np.inf
    for reading in itertools.product(*words):
        for pauses in itertools.product([0, 1], repeat=len(words) + 1):
            columns = []
            for pause, phones in zip(pauses, [*reading, []], strict=True):
                columns += [SILENCE] * pause + phones
            total = best_of_chain(scores, columns, topology.shortest)
            best = max(best, total - topology.pause_nats * sum(pauses[1:-1]))
    return best


def spoken(rng, words, classes):
    """Noisy scores of the first pronunciations, with pauses, and each frame's true column."""
    columns = [SILENCE] * 9
    for word in words:
        columns += np.repeat(word[0], rng.integers(4, 12, len(word[0]))).tolist()
        columns += [SILENCE] * rng.choice([0, 0, 0, 15, 400], p=[0.3, 0.3, 0.2, 0.19, 0.01])
    scores = rng.normal(size=(len(columns), classes))
    scores[np.arange(len(columns)), columns] += 6
    return scores, np.array(columns)


@pytest.mark.parametrize("shortest", [1, 3])
def test_a_batch_finds_the_best_of_all_pronunciations_and_pauses(shortest):
    rng = np.random.default_rng(shortest)
    topology = Topology(SILENCE, shortest, pause_nats=2)
    utterances = [
        ScoredUtterance(rng.integers(-8, 1, (frames, 5)) * 1.0, random_words(rng, 3, 5))
        for frames in rng.integers(4, 40, 20)
    ]
    for (scores, words, _), found in zip(
        utterances, align_words(utterances, topology), strict=True
    ):
        best = best_of_all_readings(scores, words, topology)
        if found is None:
            assert best == -np.inf
            continue
        for at, word in enumerate(words):
            own = found.words == at
            assert found.columns[own].tolist() == word[found.variants[own][0]]
        assert (found.ends - found.starts).min() >= shortest
        total = scores[np.arange(len(scores)), found.frame_columns(len(scores), SILENCE)].sum()
        assert total - 2 * (found.starts[1:] > found.ends[:-1]).sum() == best


def test_windows_give_the_path_of_one_whole_search(monkeypatch):
    rng = np.random.default_rng(0)
    words = random_words(rng, 130, 30, 6)
    scores, truth = spoken(rng, words, 30)
    found = []
    for window in (8000, 300):
        monkeypatch.setattr(alignment, "WINDOW_FRAMES", window)
        monkeypatch.setattr(alignment, "OVERLAP_FRAMES", 100)
        (one,) = align_words([ScoredUtterance(scores, words)], Topology(SILENCE))
        found.append(one.frame_columns(len(scores), SILENCE))
    assert (found[0] == found[1]).all()
    assert (found[0] == truth).mean() > 0.99


def test_another_text_fits_worse():
    rng = np.random.default_rng(1)
    words = random_words(rng, 10, 30)
    scores, _ = spoken(rng, words, 30)
    own, other = align_words(
        [ScoredUtterance(scores, words), ScoredUtterance(scores, words[::-1])], Topology(SILENCE)
    )
    assert own.fit > -0.1 > -1 > other.fit


def test_words_that_were_not_said_are_skipped_if_that_is_allowed():
    rng = np.random.default_rng(2)
    words = random_words(rng, 12, 60, 5)
    said = [1, 2, 3, 6, 7, 9]
    scores, _ = spoken(rng, [words[at] for at in said], 60)
    (found,) = align_words([ScoredUtterance(scores, words)], Topology(SILENCE, skip_nats=3))
    assert np.unique(found.words).tolist() == said
