"""The ready models, and PocketSphinx's phone loop, on voices and places that they have not heard.

python benchmarks/ready_models.py [MODEL ...] [--every N]
"""

import argparse
from functools import partial

import numpy as np
import pocketsphinx
import soxr
from scipy.signal import oaconvolve

from edgecombo.data.corpus import read_corpus
from edgecombo.data.labelmaps import with_labels
from edgecombo.data.sounds import read_sounds
from edgecombo.speech.scoring import Scores
from edgecombo_runtime import classify, load
from timing import data_folder

VOWELS = ["aa", "ae", "ah", "ao", "eh", "er", "ey", "ih", "iy", "ow", "uh", "uw"]
HILLENBRAND_CODES = {"ah": "aa", "aw": "ao", "ei": "ey", "oa": "ow", "oo": "uh", "uh": "ah"}
LABELS = load("en-phones").labels


def through_8_khz(samples, random):
    narrow = np.rint(soxr.resample(samples, 16000, 8000) * 32767) / 32767
    return soxr.resample(narrow, 8000, 16000)


def in_room(rooms, samples, random):
    room = rooms[random.integers(len(rooms))]
    heard = oaconvolve(samples, room)[np.abs(room).argmax() :][: len(samples)]
    return heard * samples.std() / heard.std()


def in_noise(noises, samples, random, snr_db=10):
    """The signal's power is that of the whole file."""
    noise = np.resize(noises[random.integers(len(noises))], len(samples))
    return samples + noise * samples.std() / (noise.std() + 1e-9) * 10 ** (-snr_db / 20)


def places(split):
    rooms, noises = (
        list(read_sounds(data_folder() / n / split, 16000)) for n in ("rooms", "noise")
    )
    return {
        "as recorded": lambda samples, random: samples,
        "8 kHz": through_8_khz,
        "rooms": partial(in_room, rooms),
        "noise at 10 dB": partial(in_noise, noises),
    }


def sphinx_phone_loop():
    """With its own acoustic model and phone language model, on the whole file at once."""
    model = pocketsphinx.get_model_path("en-us/en-us-phone.lm.bin")
    decoder = pocketsphinx.Decoder(
        lm=None, allphone=model, lw=2.0, beam=1e-20, pbeam=1e-20, loglevel="FATAL"
    )

    def answer(samples):
        decoder.start_utt()
        decoder.process_raw((samples * 32767).astype(np.int16).tobytes(), full_utt=True)
        decoder.end_utt()
        names = np.full(-(-len(samples) // 160), "sil")
        for segment in decoder.seg() or ():
            if segment.word.lower() in LABELS:
                names[segment.start_frame : segment.end_frame + 1] = segment.word.lower()
        return names[:, None] == LABELS

    return answer


def speech_frames(answer, recordings, alter=lambda samples, random: samples):
    scores, random = Scores(LABELS, recordings), np.random.default_rng(0)
    for recording in recordings:
        samples = alter(recording.read(16000), random)[: round(recording.duration_s * 16000)]
        scores.add(recording, answer(samples.clip(-1, 1).astype(np.float32)))
    return by_group({g: scores.accuracy("speech_frames", g) for g in (None, *scores.groups)})


def vowels(model, recordings):
    right = {}
    for recording in recordings:
        ((*span, label),) = recording.segments
        answer = classify(model, recording.read(16000), span_s=tuple(span), only=VOWELS)
        for group in (None, recording.group, *(["adult"] if recording.group != "child" else [])):
            right.setdefault(group, []).append(answer.label == label)
    return by_group({group: np.mean(hits) for group, hits in right.items()})


def by_group(shares):
    return ", ".join(f"{group or 'all'} {100 * share:.1f}" for group, share in shares.items())


def recordings_of(name, split, label_map=None):
    speakers = data_folder() / name / "speakers.csv"
    speakers = speakers if speakers.exists() else None
    return read_corpus(
        data_folder() / name / split, speakers=speakers, label_map=label_map
    ).recordings


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", default=["en-phones", "en-phones-tiny", "sphinx"])
    parser.add_argument("--every", type=int, default=1, help="score only every Nth sentence")
    arguments = parser.parse_args()
    readers = with_labels(recordings_of("librispeech", "aligned"), LABELS)[:: arguments.every]
    learners = recordings_of("speechocean", "test")[:: arguments.every]
    for name in arguments.models:
        model = None if name == "sphinx" else load(name)
        answer = (lambda x, m=model: m.analyse(x).probabilities) if model else sphinx_phone_loop()
        print(name)
        for place, alter in places("test").items():
            print(f"  librispeech/aligned, {place}: {speech_frames(answer, readers, alter)}")
        print(f"  speechocean: {speech_frames(answer, learners)}", flush=True)
        if model:
            words = recordings_of("hillenbrand", "test", label_map=HILLENBRAND_CODES)
            print(f"  hillenbrand, vowels: {vowels(model, words)}", flush=True)


if __name__ == "__main__":
    main()
