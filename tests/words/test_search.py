"""The search against every path tried in turn."""

from itertools import combinations, product

import numpy as np
import pytest

from edgecombo_runtime.speech.phrasegraph import ENDED, PAUSE_NATS, Chain, Rules, build_graph
from edgecombo_runtime.speech.phrasesearch import PhraseSearch, unpacked

RULES = Rules(span=2, entering=0.5, staying=0.3, frame_nats=0.01)
WORDS = [[[0, 1], [2]], [[1, 3], [0]]]


def paths_ending_now(shortfalls):
    """Each path's total and length."""
    now = len(shortfalls)
    for first, second in product(*WORDS):
        sounds = first + second
        for starts in combinations(range(now - 1), len(sounds)):
            if any(np.diff(starts) < 2):
                continue
            total = 0
            for place, (start, end) in enumerate(zip(starts, [*starts[1:], now], strict=True)):
                total += shortfalls[start : start + 2, sounds[place]].mean()
                for row in shortfalls[start + 2 : end]:
                    if place == len(sounds) - 1:
                        total += ENDED.weight * row[sounds[place]] + ENDED.offset
                    elif place == len(first) - 1:
                        either = row[sounds[place]], row[1], row[0], row[-1] - PAUSE_NATS
                        total += 0.3 * max(either) - 0.01
                    else:
                        total += 0.3 * row[sounds[place : place + 2]].max() - 0.01
            yield total, now - starts[0]


@pytest.mark.parametrize("seed", range(8))
def test_the_best_path_is_found(seed):
    shortfalls = -np.random.default_rng(seed).uniform(0, 3, (13, 5)).astype(np.float32)
    shortfalls[:2] = -9
    search = PhraseSearch(build_graph([Chain([[[3]]]), Chain(WORDS)], RULES, labels=4))
    nats, lengths = unpacked(search.advance(shortfalls)[-1])
    assert (nats[1], lengths[1]) == pytest.approx(max(paths_ending_now(shortfalls)), abs=1e-3)
