"""Nested noun phrases, read from Universal Dependencies trees.

A noun, name or pronoun heads a phrase, unless it is part of a name or a compound. The phrase spans
the head and the whole subtrees of its modifiers. Adpositions, conjuncts, appositions and clauses
after the head stay outside.
"""

from edgecombo_runtime.sequence.chart import as_tags
from edgecombo_runtime.sequence.conll import FIELDS, ConllFile

NOMINALS = {"NOUN", "PROPN", "PRON"}
NAME_PARTS = {"flat", "compound", "fixed", "goeswith"}
MODIFIERS = NAME_PARTS | {"det", "amod", "nummod", "nmod", "clf"}

_UPOS, _HEAD, _DEPREL = map(FIELDS.index, ("upos", "head", "deprel"))


def noun_phrase_tags(file: ConllFile) -> tuple[list[list[str]], int]:
    """Each sentence's phrases as bracket tags, and how many were left out because they cross."""
    tags, crossing = [], 0
    for first, after in file.sentences:
        kept, open_ends = [], [after - first]
        for start, end in sorted(_spans(file, first, after), key=lambda span: (span[0], -span[1])):
            while open_ends[-1] <= start:
                open_ends.pop()
            if end <= open_ends[-1]:
                kept.append((start, end))
                open_ends.append(end)
            else:
                crossing += 1
        tags.append(as_tags(kept, after - first, nested=True))
    return tags, crossing


def _spans(file: ConllFile, start: int, end: int) -> set[tuple[int, int]]:
    rows = list(map(file.row, range(start, end)))
    relations = [row[_DEPREL].partition(":")[0] for row in rows]
    subtrees = [[word, word] for word in range(len(rows))]
    phrases = [[word, word] for word in range(len(rows))]
    for word, head in _leaves_first(file, start, rows):
        modifies = relations[word] in MODIFIERS or (relations[word] == "acl" and word < head)
        for span in (subtrees[head], phrases[head]) if modifies else (subtrees[head],):
            span[:] = min(span[0], subtrees[word][0]), max(span[1], subtrees[word][1])
    return {
        (first, last + 1)
        for (first, last), row, relation in zip(phrases, rows, relations, strict=True)
        if row[_UPOS] in NOMINALS and relation not in NAME_PARTS
    }


def _leaves_first(file: ConllFile, start: int, rows: list[list[str]]) -> list[tuple[int, int]]:
    """Each (word, head) pair, after those of the word's own dependents."""
    dependents: list[list[int]] = [[] for _ in range(len(rows) + 1)]
    for word, row in enumerate(rows):
        head = row[_HEAD]
        if not (head.isdecimal() and len(head) < 10 and int(head) <= len(rows)):
            raise file.error(
                start + word, f"noun phrases need a tree, but the HEAD is {head[:20]!r}"
            )
        dependents[int(head) - 1].append(word)
    pairs = [(word, -1) for word in dependents[-1]]
    for word, _ in pairs:
        pairs += [(dependent, word) for dependent in dependents[word]]
    if len(pairs) < len(rows):
        raise file.error(start, "this sentence's HEADs form a cycle")
    return [pair for pair in reversed(pairs) if pair[1] >= 0]
