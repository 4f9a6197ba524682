from itertools import product

import numpy as np
import pytest

from edgecombo.sequence.chunks import allowed_transitions, are_chunk_tags, bracketed, chunks
from edgecombo.sequence.corpus import ColumnSchema, TaggedCorpus
from edgecombo.sequence.scoring import score
from edgecombo_runtime.sequence.chart import THRESHOLD, as_tags, best_phrases
from edgecombo_runtime.sequence.decoding import best_labels, best_path

SCHEMES = {
    "IOB2": "B-A I-A B-A O B-C I-C I-C B-A",
    "IOB1": "I-A I-A B-A O I-C I-C I-C I-A",
    "BIOES": "B-A E-A S-A O B-C I-C E-C S-A",
    "BILOU": "B-A L-A U-A O B-C I-C L-C U-A",
}


def spelled(spans, length, scheme):
    tags = ["O"] * length
    for start, end, kind in spans:
        letters = ["B", *"I" * (end - start - 1)]
        if scheme == "IOB1" and not (start and tags[start - 1][2:] == kind):
            letters[0] = "I"
        if scheme in ("BIOES", "BILOU"):
            last, single = "ES" if scheme == "BIOES" else "LU"
            letters[-1] = last if end - start > 1 else single
        tags[start:end] = [f"{letter}-{kind}" for letter in letters]
    return tags


@pytest.mark.parametrize("scheme", SCHEMES)
def test_every_scheme_reads_as_the_same_chunks(scheme):
    assert chunks(SCHEMES[scheme].split()) == [(0, 2, "A"), (2, 3, "A"), (4, 7, "C"), (7, 8, "A")]


def test_which_labels_are_chunk_tags():
    assert are_chunk_tags(["B-NP", "I-NP", "O"]) and are_chunk_tags("BIO")
    assert not any(map(are_chunk_tags, [["NOUN", "B-X"], ["O"], "BEILS", ["S", "L"]]))


@pytest.mark.parametrize("scheme", SCHEMES)
def test_decoding_gives_the_likeliest_well_formed_tags(scheme):
    example = SCHEMES[scheme].split()
    labels = sorted(set(example))
    moves, rng = allowed_transitions(labels, [example]), np.random.default_rng(0)
    probabilities = rng.dirichlet(np.ones(len(labels)), (30, 5))
    present = np.arange(5) < rng.integers(1, 5, (30, 1))
    proper = {length: [] for length in range(1, 5)}
    for length, paths in proper.items():
        for path in product(range(len(labels)), repeat=length):
            tags = [labels[index] for index in path]
            if spelled(chunks(tags), length, scheme) == tags:
                paths.append(path)
    found = best_labels(probabilities, present, moves)
    for rows, mask, path in zip(probabilities, present, found, strict=True):
        paths = np.array(proper[mask.sum()])
        best = paths[rows[np.arange(mask.sum()), paths].prod(axis=1).argmax()]
        assert path[mask].tolist() == best.tolist()


@pytest.mark.parametrize("scheme", SCHEMES)
def test_mending_a_stretch_equals_decoding_the_whole_sentence(scheme):
    example = SCHEMES[scheme].split() * 5
    labels = sorted(set(example))
    moves, rng = allowed_transitions(labels, [example]), np.random.default_rng(0)
    usual = 0.4 * np.eye(len(labels))[[labels.index(tag) for tag in example]]
    probabilities = usual + rng.dirichlet(np.ones(len(labels)), (100, 40))
    present = np.arange(40) < rng.integers(1, 40, (100, 1))
    found = best_labels(probabilities, present, moves)
    assert (found != probabilities.argmax(axis=2)).any(axis=1).sum() > 20
    for rows, mask, path in zip(probabilities, present, found, strict=True):
        assert path[mask].tolist() == best_path(rows[mask], moves)


def test_f1_counts_whole_chunks():
    corpus = TaggedCorpus.of(
        [list("abcde")], [["B-NP", "I-NP", "B-VP", "B-NP", "O"]], ColumnSchema(["1"], "2")
    )
    scores = score(corpus, [["B-NP", "B-NP", "B-VP", "B-NP", "O"]])
    assert scores.phrases == {"all": (2, 4, 3), "NP": (1, 3, 2), "VP": (1, 1, 1)}
    assert (scores.f1(), scores.f1("NP"), scores.accuracy) == (4 / 7, 2 / 5, 4 / 5)


@pytest.mark.parametrize("nested", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_the_chart_finds_the_best_set_of_phrases(seed, nested):
    rng = np.random.default_rng(seed)
    spans = rng.permutation(np.transpose(np.triu_indices(7, 1)))[:9]
    chances = dict(zip(map(tuple, spans.tolist()), rng.uniform(0.3, 1, 9), strict=True))

    def is_parse(chosen):
        pairs = [(a, b) for a in chosen for b in chosen if a < b]
        return all(a[1] <= b[0] or (nested and (b[1] <= a[1] or a[0] == b[0])) for a, b in pairs)

    subsets = [
        [s for s, on in zip(chances, mask, strict=True) if on] for mask in np.ndindex((2,) * 9)
    ]
    best = max(filter(is_parse, subsets), key=lambda c: sum(chances[s] - THRESHOLD for s in c))
    found = [p[:2] for p in best_phrases(*spans.T, np.array([*chances.values()]), nested)]
    assert found == sorted(best, key=lambda span: (span[0], -span[1]))
    read = bracketed if nested else chunks
    assert sorted(span[:2] for span in read(as_tags(found, 6, nested))) == sorted(best)
