import numpy as np
import pytest

from edgecombo.ensemble.split import hold_out


@pytest.mark.parametrize("seed", range(40))
def test_something_is_held_out_and_every_class_still_trains(seed):
    random = np.random.default_rng(seed)
    truth = np.repeat(np.arange(5), random.integers([2, 1, 1, 1, 1], [4, 3, 5, 40, 200]))
    units = random.integers(random.integers(1, 12), size=len(truth)) if seed % 4 else None
    held = hold_out(truth, units, seed=seed)
    assert held.any()
    assert set(truth[~held]) == set(truth)


def test_speakers_stay_whole_and_come_from_every_group():
    speakers = np.repeat(np.arange(30), 20)
    groups = np.array(["man", "woman", "child"])[speakers // 10]
    held = hold_out(np.arange(600) % 4, speakers, groups=groups, share=0.2)
    assert not set(speakers[held]) & set(speakers[~held])
    assert np.unique(groups[held], return_counts=True)[1].tolist() == [40, 40, 40]


def test_a_single_speaker_gives_up_the_end_of_each_class():
    held = hold_out(np.repeat([0, 1], 10), np.zeros(20), share=0.2)
    assert np.flatnonzero(held).tolist() == [8, 9, 18, 19]
