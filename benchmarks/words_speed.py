"""Spotting phrases in 10 ms pushes, against PocketSphinx's keyword search.

    python benchmarks/words_speed.py [MODEL]

Both start from 16-bit samples in memory, with their models loaded, on one thread.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pocketsphinx

from edgecombo_export.words import add_words
from edgecombo_runtime import Spotter, load
from timing import Ratio, interleave
from words_data import books, cut_phrases, read

THREE = ["lights on", "open the door", "good morning"]


def sphinx_spotter(phrases):
    """At its default threshold."""
    with tempfile.TemporaryDirectory() as folder:
        listing = Path(folder) / "phrases"
        listing.write_text("".join(f"{phrase}\n" for phrase in phrases))
        return pocketsphinx.Decoder(kws=str(listing), loglevel="FATAL")


def main():
    model = load(sys.argv[1] if len(sys.argv) > 1 else "en-phones")
    clips = books("test")
    samples = np.concatenate([read(clip.path) for clip in clips[::300]])[: 20 * 16000]
    hops = list(np.rint(samples * 32767).astype(np.int16).reshape(-1, 160))
    hundred = THREE + cut_phrases(books("train"), 97, range(6, 15))
    sphinx, chunks = sphinx_spotter(THREE), [hop.tobytes() for hop in hops]

    def peer():
        sphinx.start_utt()
        for chunk in chunks:
            sphinx.process_raw(chunk)
            sphinx.hyp()
        sphinx.end_utt()

    def pushing(stream):
        return lambda: ([stream.push(hop) for hop in hops], stream.flush())

    jobs = {
        "PocketSphinx, 3 phrases": peer,
        "3 phrases": pushing(Spotter(model, THREE, warn=False)),
        "100 phrases": pushing(Spotter(model, hundred, warn=False)),
    }
    for phrases in THREE, hundred:
        listening = add_words(model.engine.data, phrases).load()
        jobs[f"{len(phrases)} in a file, Spotter"] = pushing(Spotter(listening, warn=False))
        jobs[f"{len(phrases)} in a file, hop by hop"] = pushing(listening.stream())
    seconds = interleave(jobs, rounds=5)
    for name, taken in seconds.items():
        ratio = Ratio.of(seconds["PocketSphinx, 3 phrases"], taken)
        print(f"{name:28} {np.median(taken) / len(hops) * 1e6:7.1f} us a hop   {ratio}")
    print("100 phrases against 3:", Ratio.of(seconds["100 phrases"], seconds["3 phrases"]))


if __name__ == "__main__":
    main()
