"""`edgecombo align` against PocketSphinx: word boundaries, and time from files to results.

    python benchmarks/corpus_alignment.py [MODEL] [--every N]

The reference is librispeech/aligned, which the Montreal Forced Aligner labelled. Both aligners get
only the words, and run on one thread. PocketSphinx is timed with words alone and, as its second
pass, with phones too; it is given the pronunciations that its dictionary lacks.
"""

import argparse
import re
import tempfile
import time
from pathlib import Path

import numpy as np
import pocketsphinx
import soundfile
from praatio.textgrid import openTextgrid
from threadpoolctl import threadpool_limits

from edgecombo.speech.textgrids import align_corpus
from edgecombo_runtime import Lexicon, load
from timing import Ratio, data_folder

ROUNDS = 4


def words_of(path):
    return openTextgrid(path, includeEmptyIntervals=False).getTier("words").entries


def sphinx_align(decoder, audio, text):
    """The words' times, and the CPU seconds to find them and then to find the phones as well."""
    start = time.process_time()
    samples = soundfile.read(audio, dtype="int16")[0].tobytes()

    def search():
        decoder.start_utt()
        decoder.process_raw(samples, full_utt=True)
        decoder.end_utt()

    decoder.set_align_text(text)
    search()
    found = [s for s in decoder.seg() or [] if re.match("[a-z']", s.word)]
    times = [(s.start_frame / 100, (s.end_frame + 1) / 100) for s in found]
    for_words = time.process_time() - start
    if found:
        decoder.set_alignment()
        search()
        list(decoder.get_alignment().phones())
    return times, (for_words, time.process_time() - start)


def errors_s(found, given):
    """Of each word's start and end. A sentence that was not aligned is wrong throughout."""
    if len(found) != len(given):
        return [np.inf] * (2 * len(given))
    return np.abs(np.subtract([w[:2] for w in found], [w[:2] for w in given])).ravel().tolist()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("model", metavar="MODEL", nargs="?", default="en-phones")
    parser.add_argument("--every", type=int, default=4, metavar="N", help="for PocketSphinx")
    arguments = parser.parse_args()
    grids = sorted((data_folder() / "librispeech" / "aligned").rglob("*.TextGrid"))
    given = {grid: words_of(grid) for grid in grids}
    texts = {grid: " ".join(word.label for word in words) for grid, words in given.items()}
    # The reference has no word for some stretches of speech, so those sentences have no full text.
    grids = [grid for grid in grids if "<" not in texts[grid]]
    model, decoder = load(arguments.model), pocketsphinx.Decoder(lm=None, bestpath=False)
    pocketsphinx.set_loglevel("FATAL")
    for word in Lexicon.english().transcribe(" ".join(texts[grid] for grid in grids)):
        if decoder.lookup_word(word.text) is None:
            decoder.add_word(word.text, " ".join(word.pronunciations[0]).upper())

    def ours(chosen):
        with tempfile.TemporaryDirectory() as folder:
            for grid in chosen:
                Path(folder, f"{grid.stem}.flac").write_bytes(
                    grid.with_suffix(".flac").read_bytes()
                )
                Path(folder, f"{grid.stem}.txt").write_text(texts[grid])
            start = time.process_time()
            align_corpus(model, folder, Path(folder, "out"), jobs=1)
            seconds = time.process_time() - start
            found = {grid: words_of(Path(folder, "out", grid.name)) for grid in chosen}
        return [e for grid in chosen for e in errors_s(found[grid], given[grid])], seconds

    shared = grids[:: arguments.every]
    errors = {f"edgecombo, {len(grids)} sentences": ours(grids)[0]}
    our_errors = errors[f"edgecombo, {len(shared)} sentences, timed"] = []
    peer_errors = errors["PocketSphinx, the same"] = []
    our_seconds, peer_seconds = np.zeros(ROUNDS), np.zeros((ROUNDS, 2))
    for part in range(ROUNDS):
        found, our_seconds[part] = ours(shared[part::ROUNDS])
        our_errors += found
        for grid in shared[part::ROUNDS]:
            times, seconds = sphinx_align(decoder, grid.with_suffix(".flac"), texts[grid])
            peer_errors += errors_s(times, given[grid])
            peer_seconds[part] += seconds
    for name, values in errors.items():
        within = (f"{ms} ms {np.mean(np.round(values, 6) <= ms / 1000):.1%}" for ms in (20, 30, 50))
        print(f"{name:32} {len(values):6,} word edges within", ", ".join(within))
    frames = 100 * sum(soundfile.info(grid.with_suffix(".flac")).duration for grid in shared)
    print(f"{'edgecombo, words and phones':32} {our_seconds.sum() / frames * 1e6:6.1f} us a frame")
    for name, seconds in zip(("words", "words and phones"), peer_seconds.T, strict=True):
        line = f"{'PocketSphinx, ' + name:32} {seconds.sum() / frames * 1e6:6.1f} us a frame"
        print(f"{line}   {Ratio.of(seconds, our_seconds)}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
