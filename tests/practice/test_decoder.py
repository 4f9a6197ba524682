"""The search, against trying every path, on made-up rows of probabilities."""

from itertools import combinations, pairwise
from types import SimpleNamespace

import numpy as np
import pytest

from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.segments import SegmentDecoder, SegmentStream, sliced
from edgecombo_runtime.speech.sounds import Sounds
from edgecombo_runtime.speech.stream import Frames
from words.scripted import babble, scripted_draft

TYPICAL_FRAMES = 11


def model_of(labels):
    metadata = {"priors": [1 / len(labels)] * len(labels), "segment_hops": TYPICAL_FRAMES}
    silence = [label for label in labels if label == "sil"]
    return SimpleNamespace(kind="speech", labels=labels, silence_labels=silence, metadata=metadata)


MODEL = model_of(["a", "b", "c", "sil"])


def frames_of(probabilities, activity=1.0):
    ones = np.ones(len(probabilities), np.float32)
    return Frames(np.float32(probabilities), ones, ones * np.float32(activity))


def random_frames(seed, count):
    random = np.random.default_rng(seed)
    steady = np.repeat(random.dirichlet([0.4] * 4, count), random.integers(1, 9, count), axis=0)
    return frames_of(0.9 * steady[:count] + 0.1 * random.dirichlet([0.4] * 4, count))


def decode(frames, cuts=(), model=MODEL, **options):
    decoder = SegmentDecoder(model, **options)
    parts = [Frames(*(rows[a:b] for rows in frames)) for a, b in pairwise([0, *cuts, None])]
    return [segment for part in parts for segment in decoder.push(part)] + decoder.flush()


def partitions(count):
    for pieces in range(count // 3):
        for cuts in combinations(range(3, count - 2), pieces):
            spans = list(pairwise([0, *cuts, count]))
            if all(b - a >= 3 for a, b in spans):
                yield spans


@pytest.mark.parametrize("seed", range(20))
def test_segments_are_the_best_of_all_paths(seed):
    frames = random_frames(seed, 16)
    logs = np.log(frames.probabilities + 1e-4)

    def units(start, end):
        return logs[start:end].sum(axis=0) - ([TYPICAL_FRAMES**2 / 30] * 3 + [3])

    best = max(partitions(16), key=lambda spans: sum(units(*span).max() for span in spans))
    expected = [(a / 100, b / 100, MODEL.labels[units(a, b).argmax()]) for a, b in best]
    found = decode(frames)
    assert [segment[:3] for segment in found] == [row for row in expected if row[2] != "sil"]
    for start_s, end_s, label, score in found:
        own = logs[round(100 * start_s) : round(100 * end_s), MODEL.labels.index(label)]
        assert score == pytest.approx(np.exp(own.mean()), abs=0.002)


@pytest.mark.parametrize("seed", range(5))
def test_chunking_changes_nothing(seed):
    frames = random_frames(seed, 1500)
    whole = decode(frames)
    assert len(whole) > 50
    assert decode(frames, np.sort(np.random.default_rng(seed).integers(1500, size=200))) == whole
    assert decode(frames, range(1500)) == whole


def test_a_segment_arrives_soon_after_its_end():
    frames = frames_of(np.repeat(np.eye(4)[[3, 0, 1, 3]] * 0.96 + 0.01, 20, axis=0))
    decoder, arrivals = SegmentDecoder(MODEL), {}
    for now in range(80):
        for segment in decoder.push(Frames(*(rows[now : now + 1] for rows in frames))):
            arrivals[segment[:3]] = now
    assert list(arrivals) == [(0.2, 0.4, "a"), (0.4, 0.6, "b")]
    assert all(now <= 100 * end_s + 6 for (_, end_s, _), now in arrivals.items())
    assert decoder.flush() == []
    assert decoder.push(frames)[0][:3] == (1.0, 1.2, "a")


def test_a_model_without_a_silence_label_goes_by_activity():
    frames = frames_of(
        np.tile([0.9, 0.1], (500, 1)), np.repeat([0.02, 0.98, 0.02], [100, 300, 100])
    )
    assert [s[:3] for s in decode(frames, model=model_of(["a", "b"]))] == [(1, 4, "a")]


def test_an_exercise_restricts_the_answer():
    near, far = [0.7, 0.2, 0.05, 0.05], [0.996, 0.002, 0.001, 0.001]
    frames = frames_of(np.repeat([near, [0, 0, 0, 1], far], 20, axis=0))
    assert [segment[:3] for segment in decode(frames, only="b,c")] == [(0, 0.2, "b")]
    with pytest.raises(InputError, match="'x' is not one of the sounds here: a b c"):
        decode(frames, only=["b", "x"])


@pytest.mark.parametrize(
    ("labels", "typed", "meant"),
    [
        (["aa", "sh"], "SH, AA1", ["sh", "aa"]),
        (["s", "S"], "S s", ["S", "s"]),
        (["long a", "b"], "long a,b", ["long a", "b"]),
        ([",", "b"], ", b", [",", "b"]),
    ],
)
def test_sounds_as_people_type_them(labels, typed, meant):
    assert Sounds(model_of(labels), typed).labels == meant


@pytest.mark.parametrize("count", [0, 1, 2])
def test_a_clip_shorter_than_a_segment_has_none(count):
    assert decode(frames_of(np.tile([1, 0, 0, 0], (count, 1)))) == []


def test_a_rare_sound_gets_a_fairer_chance():
    model = model_of(["common", "rare"])
    model.metadata["priors"] = [0.9, 0.1]
    choices = Sounds(model).choices(frames_of([[0.6, 0.4]], activity=0.9))
    np.testing.assert_allclose(choices, [[0.3, 0.6, 0.1]], atol=0.002)


@pytest.mark.parametrize("batch_ms", [10, 80])
def test_a_stream_gives_the_same_segments_at_most_a_batch_later(batch_ms):
    model = scripted_draft().load()
    samples = babble(0, ["s", "aa", "m", "sil"], 80)
    frames, hops = model.analyse(samples), list(enumerate(samples.reshape(-1, 160)))
    stream, eager = SegmentStream(model, batch_ms=batch_ms), SegmentDecoder(model)
    found = {segment: now for now, hop in hops for segment in stream.push(hop)}
    due = {s: now for now, _ in hops for s in eager.push(sliced(frames, now, now + 1))}
    assert len(found) > 20 and [*found, *stream.flush()] == [*due, *eager.flush()]
    assert max(now - due[segment] for segment, now in found.items()) < batch_ms / 10
