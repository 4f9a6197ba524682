"""Audio to timed phones, and audio to an alignment, against PocketSphinx doing the same.

    python benchmarks/practice_speed.py [MODEL]

Both start from 16-bit samples in memory, with their models loaded, on one thread.
"""

import sys

import numpy as np
import pocketsphinx

from edgecombo.data.corpus import read_corpus
from edgecombo_runtime import load
from edgecombo_runtime.speech.practice import align
from edgecombo_runtime.speech.segments import SegmentStream, find_segments
from timing import Ratio, data_folder, interleave

CLIPS = 12


def phone_loop():
    """Without a language model, which is PocketSphinx's fastest way to phones."""
    loop = pocketsphinx.Decoder(lm=None, loglevel="FATAL")
    loop.add_allphone_file("phones", None)
    loop.activate_search("phones")
    return loop


def sphinx_segments(decoder, samples):
    decoder.start_utt()
    decoder.process_raw(samples.tobytes(), full_utt=True)
    decoder.end_utt()
    return list(decoder.seg() or [])


def main():
    recordings = read_corpus(data_folder() / "speechocean" / "test").recordings
    recordings = recordings[:: len(recordings) // CLIPS][:CLIPS]
    clips = [np.rint(each.read(16000) * 32767).astype(np.int16) for each in recordings]
    phones = [[s.label for s in each.segments if s.label != "sil"] for each in recordings]
    model = load(sys.argv[1] if len(sys.argv) > 1 else "en-phones")

    loop = phone_loop()
    # For alignment, each phone is a word, which saves PocketSphinx its second pass.
    aligner = pocketsphinx.Decoder(lm=None, dict=None, bestpath=False, loglevel="FATAL")
    for phone in sorted({phone for each in phones for phone in each}):
        aligner.add_word(phone, phone.upper())

    def sphinx_align():
        for samples, each in zip(clips, phones, strict=True):
            aligner.set_align_text(" ".join(each))
            sphinx_segments(aligner, samples)

    def live():
        stream = SegmentStream(model)
        for samples in clips:
            for start in range(0, len(samples), 160):
                stream.push(samples[start : start + 160])
            stream.flush()

    jobs = {
        "segments": lambda: [find_segments(model, samples) for samples in clips],
        "segments, 10 ms pushes": live,
        "PocketSphinx phone loop": lambda: [sphinx_segments(loop, samples) for samples in clips],
        "align": lambda: [align(model, *pair) for pair in zip(clips, phones, strict=True)],
        "PocketSphinx alignment": sphinx_align,
    }
    seconds = interleave(jobs, rounds=5)
    frames = sum(map(len, clips)) / 160
    for name, taken in seconds.items():
        line = f"{name:24} {np.median(taken) / frames * 1e6:7.1f} us a frame"
        if not name.startswith("PocketSphinx"):
            peer = "PocketSphinx alignment" if name == "align" else "PocketSphinx phone loop"
            line += f"   {Ratio.of(seconds[peer], taken)}"
        print(line)


if __name__ == "__main__":
    main()
