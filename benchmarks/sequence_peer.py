"""The sequence benchmarks' data, and their peer: python-crfsuite with its usual features."""

from collections.abc import Callable
from typing import NamedTuple

import pycrfsuite

from edgecombo.options import Options
from edgecombo.sequence.reading import read_corpus
from timing import data_folder

SETTINGS = {"max_iterations": 100, "feature.possible_transitions": True}


def word_features(words):
    """Affixes, case and the neighbouring words, for part-of-speech tagging."""
    lower = ["<s>", *(word.lower() for word in words), "</s>"]
    return [
        [
            "bias",
            "w=" + this,
            "s1=" + this[-1:],
            "s2=" + this[-2:],
            "s3=" + this[-3:],
            "s4=" + this[-4:],
            "s5=" + this[-5:],
            "p1=" + this[:1],
            "p2=" + this[:2],
            "p3=" + this[:3],
            "p4=" + this[:4],
            "upper" if word.isupper() else "title" if word.istitle() else "lower",
            "digit" if word[:1].isdigit() else "letter",
            "-w=" + before,
            "-s3=" + before[-3:],
            "+w=" + after,
            "+s3=" + after[-3:],
        ]
        for word, before, this, after in zip(words, lower, lower[1:], lower[2:], strict=False)
    ]


def chunk_features(tokens):
    """The word and tag n-grams in a window of five that chunkers commonly use."""
    w = ["<s>", "<s>", *(word.lower() for word, _ in tokens), "</s>", "</s>"]
    t = ["<s>", "<s>", *(tag for _, tag in tokens), "</s>", "</s>"]
    windows = zip(w, w[1:], w[2:], w[3:], w[4:], t, t[1:], t[2:], t[3:], t[4:], strict=False)
    return [
        [
            *(f"a{w0}", f"b{w1}", f"c{w2}", f"d{w3}", f"e{w4}", f"f{w1}|{w2}", f"g{w2}|{w3}"),
            *(f"h{t0}", f"i{t1}", f"j{t2}", f"k{t3}", f"l{t4}"),
            *(f"m{t0}|{t1}", f"n{t1}|{t2}", f"o{t2}|{t3}", f"p{t3}|{t4}"),
            *(f"q{t0}|{t1}|{t2}", f"r{t1}|{t2}|{t3}", f"s{t2}|{t3}|{t4}"),
        ]
        for w0, w1, w2, w3, w4, t0, t1, t2, t3, t4 in windows
    ]


def pixel_features(frames):
    """The pixels that are on, and marks for a word's ends, for which CRFsuite has no weights."""
    items = [["bias", *map(str, frame.nonzero()[0].tolist())] for frame in frames]
    items[0].append("first")
    items[-1].append("last")
    return items


class DataSet(NamedTuple):
    files: str
    features: Callable
    penalties: dict
    sequence: str | None = None


DATA_SETS = {
    "ud-hungarian": DataSet("hu_szeged-ud-{}.conllu", word_features, {"c1": 0.05, "c2": 0.05}),
    "conll2000": DataSet("{}.txt", chunk_features, {"c1": 0.1, "c2": 0.1}),
    "ocr": DataSet("{}.csv.gz", pixel_features, {"c2": 1.0}, "sequence"),
}


def paths_of(name):
    return [data_folder() / name / DATA_SETS[name].files.format(part) for part in ("train", "test")]


def read_parts(name):
    return [
        read_corpus(path, Options(sequence=DATA_SETS[name].sequence)) for path in paths_of(name)
    ]


def train_peer(name, corpus, path):
    """A function from a sequence to its tags."""
    _, features, penalties, _ = DATA_SETS[name]
    trainer = pycrfsuite.Trainer(params=SETTINGS | penalties, verbose=False)
    for sequence, tags in zip(corpus.inputs, corpus.tags, strict=True):
        trainer.append(features(sequence), tags)
    trainer.train(str(path))
    tagger = pycrfsuite.Tagger()
    tagger.open(str(path))
    return lambda sequence: tagger.tag(features(sequence))
