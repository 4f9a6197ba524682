"""What `export --from` gains and keeps, and how well models trained on clips reject.

    python benchmarks/speech_adapting.py [PART ...] [--base MODEL] [--split train] [--effort 1.0]

EDGECOMBO_DATA names the folder of data sets. The split `train` scores training speakers who are
kept out of the run, for choosing settings. CPU-minutes for each part, roughly: adapt 1, shrink 1,
hiss 1, vowels 1, six 3, twelve 4. `--effort` scales them.
"""

import argparse
import os
import time
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from edgecombo.budget.limits import Budget
from edgecombo.data.corpus import Corpus, read_corpus
from edgecombo.data.labelmaps import with_labels
from edgecombo.options import Options
from edgecombo.speech.evaluation import evaluate_corpus
from edgecombo.speech.training import train_on
from edgecombo.speech.transcripts import time_transcripts
from edgecombo_runtime import classify, find_segments, load, score

RATE = 16000
ARPABET = {"ah": "aa", "aw": "ao", "ei": "ey", "oa": "ow", "oo": "uh", "uh": "ah"}
# Every other word, in the alphabet's order. It parts go from no, and five from right.
SIX = "down,five,go,left,one,yes"
SPARED_READERS = ("1272", "1462", "2035", "2428", "3081", "6241")
SPARED_SPEAKERS = ("e", "f")


@cache
def corpus(name, **options):
    return read_corpus(Path(os.environ["EDGECOMBO_DATA"]) / name, **options)


def only(source, wanted, step=1):
    return replace(source, recordings=[each for each in source.recordings if wanted(each)][::step])


def word(recording):
    return recording.audio.path.parent.name


def train(source, arguments, size=None, **more):
    budget = {"budget": Budget(size), "fill_budget": True} if size else {}
    started = time.process_time()
    trained = train_on(source, Options(jobs=1, effort=arguments.effort, **budget, **more))
    draft = trained.draft()
    print(f"  {time.process_time() - started:.0f} CPU-s, {len(draft.to_bytes()) / 1000:.0f} kB")
    return draft.load()


@cache
def sentences(split):
    if split == "test":
        return only(corpus("librispeech/aligned"), bool, 4)
    spared = only(corpus("librispeech/train"), lambda r: r.speaker in SPARED_READERS, 5)
    return time_transcripts(spared, Options(jobs=1))


def native(model, split):
    return f"{evaluate_corpus(model, sentences(split)).figures['speech_frame_accuracy']:.1%}"


def adapt(arguments):
    root = Path(os.environ["EDGECOMBO_DATA"]) / "hillenbrand"
    children = {
        name: only(read_corpus(root / name, label_map=ARPABET), lambda r: r.speaker[0] in "bg")
        for name in ("train", arguments.split)
    }
    four = sorted({each.speaker for each in children["train"].recordings})[arguments.seed :: 6][:4]
    clips = only(children["train"], lambda each: each.speaker in four)
    others = only(children[arguments.split], lambda each: each.speaker not in four)
    adapted = train(clips, arguments, base=Path(arguments.base))
    for name, model in ("before", load(arguments.base)), ("after", adapted):
        figures = evaluate_corpus(model, others).figures
        print(
            f"  {name}: {figures['own_label_accuracy']:.1%} of {figures['segments']} vowels among "
            f"12, {figures['segment_accuracy']:.1%} among all labels; "
            f"{native(model, arguments.split)} of native speech frames"
        )


def shrink(arguments):
    small = train(None, arguments, arguments.size, base=Path(arguments.base))
    before, after = (native(model, arguments.split) for model in (load(arguments.base), small))
    print(f"  native speech frames: {before} before, {after} after")


def commands(split):
    whole = corpus("commands/train")
    if split == "test":
        return whole, corpus("commands/test")
    kept = only(whole, lambda each: not each.audio.path.name.startswith(SPARED_SPEAKERS))
    return kept, only(whole, lambda each: each.audio.path.name.startswith(SPARED_SPEAKERS))


def heard(model, samples):
    return [segment.label for segment in find_segments(model, samples)]


def report_words(model, test):
    own, others, doubles = [], [], []
    for recording in test.recordings:
        samples, said = recording.read(RATE), word(recording)
        answer, found = classify(model, samples).label, heard(model, samples)
        if said not in model.labels:
            others.append((answer is not None, bool(found)))
            continue
        own.append((answer == said, found == [said]))
        start, end = recording.segments[0].start_s, recording.segments[-1].end_s
        twice = np.append(samples[: int(end * RATE)], samples[int(start * RATE) :])
        doubles.append(heard(model, twice) == [said, said])
    for name, rows in ("own words right", own), ("other words accepted", others):
        if rows:
            by_clip, by_segments = np.mean(rows, axis=0)
            print(f"  {name}: {by_clip:.1%} by classify, {by_segments:.1%} by segments")
    print(f"  said twice with no pause, and heard twice: {np.mean(doubles):.1%}")
    talk = only(corpus("librispeech/aligned"), bool, 16).recordings
    alarms = sum(len(heard(model, each.read(RATE))) for each in talk)
    print(f"  words heard in a minute of talk: {60 * alarms / sum(r.duration_s for r in talk):.1f}")


def six(arguments):
    training, test = commands(arguments.split)
    words = arguments.words.split(",")
    report_words(train(only(training, lambda each: word(each) in words), arguments), test)


def twelve(arguments):
    training, test = commands(arguments.split)
    model = train(training, arguments, 96_000)
    print(f"  segments: {evaluate_corpus(model, test).figures['segment_accuracy']:.1%}")
    report_words(model, test)


def hiss(arguments):
    """Trained on the s and sh of two readers, and tried on other people's single words."""
    recordings = []
    for each in with_labels(corpus("librispeech/aligned").recordings[:250], ["s", "sh"]):
        kept = [s for s in each.segments if s.label in ("s", "sh") and s.end_s - s.start_s > 0.09]
        recordings += [replace(each, segments=kept)] * bool(kept)
    model = train(Corpus(recordings, [], []), arguments)
    praised = {True: [], False: []}
    for recording in commands(arguments.split)[1].recordings[::3]:
        samples, has_s = recording.read(RATE), word(recording) in ("stop", "yes")
        targets = ["s"] if has_s else ["s", "sh"]
        praised[has_s].append(any(score(model, samples, target).ok for target in targets))
    print(f"  praised: {np.mean(praised[True]):.1%} of words with s, ", end="")
    print(f"{np.mean(praised[False]):.1%} of words with neither")


def vowels(arguments):
    whole, test = corpus("hillenbrand/train"), corpus("hillenbrand/test")
    if arguments.split == "train":
        test = only(whole, lambda each: each.speaker.endswith("1"))
        whole = only(whole, lambda each: not each.speaker.endswith("1"))
    model = train(whole, arguments)
    right = [
        classify(model, each.read(RATE), span_s=each.segments[0][:2]).label
        == each.segments[0].label
        for each in test.recordings
    ]
    print(f"  segments: {evaluate_corpus(model, test).figures['segment_accuracy']:.1%}, ", end="")
    print(f"by classify: {np.mean(right):.1%}")


PARTS = {part.__name__: part for part in (adapt, shrink, hiss, vowels, six, twelve)}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(PARTS))
    parser.add_argument("--base", default="en-phones")
    parser.add_argument("--split", choices=["train", "test"], default="test")
    parser.add_argument("--effort", type=float, default=1.0)
    parser.add_argument("--size", type=int, default=150_000, help="bytes, for shrink")
    parser.add_argument("--words", default=SIX, help="for six")
    parser.add_argument("--seed", type=int, default=0, help="0 to 5: which four children")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        print(name, flush=True)
        PARTS[name](arguments)


if __name__ == "__main__":
    main()
