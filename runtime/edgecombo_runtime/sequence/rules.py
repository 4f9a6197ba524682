"""Applying Brill taggers: a lexicon, then an ordered list of rules. Training calls this too."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.atoms import ATOMS, REACH
from edgecombo_runtime.sequence.features import Templates, find

# What stands in place of a tag between sentences, and in a lexicon for a word that it lacks.
NO_TAG = -1


class Rule(NamedTuple):
    """Change `source` to `target` on tokens that have the feature `key`, if the context fits.

    The context is the tags at two offsets; an offset of zero asks nothing.
    """

    key: int
    source: int
    target: int
    unknown_only: int
    offset_a: int
    tag_a: int
    offset_b: int
    tag_b: int

    def fires_at(self, places: Array, tags: Array, unknown: Array) -> Array:
        """Those of `places`, which have the rule's feature, where it changes the tag."""
        places = places.compress(tags[places] == self.source)
        if self.unknown_only:
            places = places[unknown[places]]
        for offset, tag in (self.offset_a, self.tag_a), (self.offset_b, self.tag_b):
            if offset and len(places):
                places = places[tags[places + offset] == tag]
        return places


class FeatureIndex:
    """Which places have a given feature."""

    def __init__(self, keys: Array) -> None:
        order = np.argsort(keys, axis=None)
        self._keys, self._places = keys.ravel()[order], order % keys.shape[1]

    def places(self, keys: Array) -> list[tuple[int, Array]]:
        """For each of `keys` that occurs: its index, and where it occurs."""
        starts, ends = (np.searchsorted(self._keys, keys, side) for side in ("left", "right"))
        found = np.flatnonzero(ends > starts).tolist()
        return [(index, self._places[starts[index] : ends[index]]) for index in found]


def lexical_atoms(atoms: Array) -> Array:
    """What a lexicon looks up: the word or, if tokens have more columns, the last of them."""
    column = ATOMS.index("word") if atoms.shape[1] == len(ATOMS) else -1
    return atoms[REACH:-REACH, column]


def first_tags(known: Array, guess: int, is_token: Array) -> tuple[Array, Array]:
    """The tags before any rule, and which tokens are unknown.

    `NO_TAG`s follow the last place, and negative indices let them precede the first as well.
    """
    unknown = known == NO_TAG
    tags = np.full(len(known) + REACH, NO_TAG)
    tags[:-REACH] = np.where(is_token, np.where(unknown, guess, known), NO_TAG)
    return tags, unknown


class BrillTaggers:
    """Taggers that share a vocabulary and features.

    `lexicons` is (taggers, vocabulary + 1), the last column being the guess for unknown words.
    """

    def __init__(
        self, terms: Array, vocabulary: Array, lexicons: Array, rules: Sequence[Sequence[Rule]]
    ) -> None:
        self.templates = Templates(terms)
        self.vocabulary = vocabulary
        self.lexicons = lexicons
        self.rules = rules
        self._keys = [np.array([rule.key for rule in own], np.uint32) for own in rules]

    @classmethod
    def from_tensors(cls, tensors: Mapping[str, Array]) -> "BrillTaggers":
        fields = zip(tensors["rule_keys"].tolist(), tensors["rules"].tolist(), strict=True)
        rules = [Rule(key, *rest) for key, rest in fields]
        ends = tensors["rule_ends"].tolist()
        lists = [rules[start:end] for start, end in zip([0, *ends], ends, strict=False)]
        return cls(tensors["rule_terms"], tensors["vocabulary"], tensors["lexicons"], lists)

    def tags(self, atoms: Array, is_token: Array) -> Array:
        """Each tagger's label index for each place: (places, taggers). Blanks get label 0."""
        index = FeatureIndex(self.templates.keys(atoms))
        words = find(self.vocabulary, lexical_atoms(atoms))
        result = np.empty((len(words), len(self.rules)), np.int32)
        for column, (lexicon, rules) in enumerate(zip(self.lexicons, self.rules, strict=True)):
            known = np.where(words < 0, NO_TAG, lexicon[words])
            tags, unknown = first_tags(known, lexicon[-1], is_token)
            for number, places in index.places(self._keys[column]):
                rule = rules[number]
                tags[rule.fires_at(places, tags, unknown)] = rule.target
            result[:, column] = np.maximum(tags[:-REACH], 0)
        return result
