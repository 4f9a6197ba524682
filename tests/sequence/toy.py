"""A made-up language with known tags, chunks and trees, and made-up sensor recordings."""

import numpy as np

from edgecombo.sequence.corpus import ColumnSchema, TaggedCorpus

ENDINGS = {"NOUN": "ék", "ADJ": "os", "VERB": "ít"}


def sentence(rng):
    """Rows of (word, UPOS, chunk, head, relation). "fog" is a noun or a verb, as its place says."""
    rows = []

    def word(tag):
        if tag != "ADJ" and rng.random() < 0.2:
            return "fog"
        return "".join(rng.choice(list("bdkmrtaeu"), 3)) + ENDINGS[tag]

    def noun_phrase():
        start = len(rows)
        rows.append([str(rng.choice(["az", "egy"])), "DET", "B-NP", 0, "det"])
        rows.extend([word("ADJ"), "ADJ", "I-NP", 0, "amod"] for _ in range(rng.integers(3)))
        rows.append([word("NOUN"), "NOUN", "I-NP", 0, "obj"])
        for row in rows[start:-1]:
            row[3] = len(rows)
        if rng.random() < 0.3:
            rows[-1][3:] = len(rows) + 2, "nmod:poss"
            rows.append(["nak", "ADP", "O", len(rows), "case"])
            rows.append([word("NOUN"), "NOUN", "B-NP", 0, "obj"])

    noun_phrase()
    rows.append([word("VERB"), "VERB", "B-VP", 0, "root"])
    verb = len(rows)
    noun_phrase()
    rows.append([".", "PUNCT", "O", 0, "punct"])
    for row in rows:
        if not row[3] and row[4] != "root":
            row[3] = verb
    return rows


def sentences(count, seed=0):
    rng = np.random.default_rng(seed)
    return [sentence(rng) for _ in range(count)]


def conllu(rows_of_sentences):
    return "".join(
        f"# sent_id = {number}\n"
        + "".join(
            f"{place}\t{word}\t_\t{tag}\t_\t_\t{head}\t{relation}\t_\t_\n"
            for place, (word, tag, _, head, relation) in enumerate(rows, 1)
        )
        + "\n"
        for number, rows in enumerate(rows_of_sentences)
    )


def columns(rows_of_sentences):
    return "".join(
        "".join(f"{' '.join(row[:3])}\n" for row in rows) + "\n" for rows in rows_of_sentences
    )


def words(count, seed=0):
    rows = sentences(count, seed)
    inputs, tags = ([[row[part] for row in one] for one in rows] for part in (0, 1))
    return TaggedCorpus.of(inputs, tags, ColumnSchema(["form"], "upos"))


def chunked(count, seed=0):
    rows = sentences(count, seed)
    inputs = [[tuple(row[:2]) for row in one] for one in rows]
    return TaggedCorpus.of(
        inputs, [[row[2] for row in one] for one in rows], ColumnSchema(["1", "2"], "3")
    )


def recordings(count, seed=0, length=12):
    """Activities that last, seen through so much noise that single frames often mislead."""
    rng = np.random.default_rng(seed)
    states = (
        rng.integers(3, size=(count, 1)) + np.cumsum(rng.random((count, length)) < 0.1, 1)
    ) % 3
    frames = np.eye(3)[states] + rng.normal(0, 0.55, (count, length, 3))
    tags = np.array(["rest", "run", "walk"])[states].tolist()
    schema = ColumnSchema(["x", "y", "z"], "label", "take")
    return TaggedCorpus.of(list((1000 + 50 * frames).astype(np.float32)), tags, schema)


def table(corpus):
    return "take,label,x,y,z\n" + "".join(
        f"t{number},{tag},{','.join(map(str, frame))}\n"
        for number, (frames, tags) in enumerate(zip(corpus.inputs, corpus.tags, strict=True))
        for frame, tag in zip(frames, tags, strict=True)
    )
