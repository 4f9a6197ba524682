"""Which features text taggers see.

A template lists atoms, each with its offset: "word@-1 word". "suffix3" stands for the last three
letters, "prefix3" for the first three, and "column2" for a token's second column. Templates that
end in the same "=name" share their keys, which makes a feature that does not depend on its place.
"""

import re
from collections.abc import Sequence
from zlib import crc32

import numpy as np

from edgecombo_runtime.arrays import Array
from edgecombo_runtime.sequence.atoms import ATOMS
from edgecombo_runtime.sequence.features import MAX_MULTIPLIER


def _listed(text: str) -> list[str]:
    return [template.strip() for template in text.split(",")]


_INNER_LETTERS = [
    " ".join(f"last{place}" for place in range(start, start + size)) + f"=inner{size}"
    for size in (2, 3)
    for start in range(2, 8 - size)
]
_CRF_WORDS = _INNER_LETTERS + _listed(
    """word, shape, length, shape suffix1, shape suffix2,
    suffix1, suffix2, suffix3, suffix4, suffix5, suffix6,
    prefix2, prefix3, prefix4, prefix5, prefix6,
    word@-1, word@1, word@-1 word, word word@1, shape@-1 shape, shape shape@1,
    suffix1@-1, suffix1@1, suffix2@-1, suffix2@1,
    suffix1 suffix1@1, suffix2 suffix2@1, word@-1 suffix2, suffix2 word@1"""
)
# Beside a column such as a part of speech, a word's letters add little.
_CRF_WORDS_BESIDE_COLUMNS = _listed(
    """word, word@-2, word@-1, word@1, word@2, word@-1 word, word word@1,
    suffix2, suffix3, suffix3@-1, suffix3@1, shape@-1 shape shape@1"""
)
_CRF_COLUMN = _listed(
    """#@-2, #@-1, #, #@1, #@2, #@-2 #@-1, #@-1 #, # #@1, #@1 #@2, #@-1 #@1,
    #@-2 #@-1 #, #@-1 # #@1, # #@1 #@2,
    word #, word #@-1, word #@1, word@-1 #, # word@1, shape #"""
)
_BRILL_CONTEXT = _listed("one, word, word@-1, word@1, word@-1 word, word word@1, shape")
_BRILL_SPELLING = _listed(
    """shape@1, shape@-1 shape, shape suffix1, shape suffix2, length,
    suffix1, suffix2, suffix3, suffix4, suffix5, suffix6,
    prefix1, prefix2, prefix3, prefix4, prefix5,
    last2 last3, last3 last4, last2 last3 last4, last3 last4 last5, last4 last5 last6,
    suffix1@-1, suffix1@1, suffix2@-1, suffix2@1,
    suffix1 suffix1@1, suffix2 suffix1@1, word@-1 suffix1, suffix1 word@1"""
)
_BRILL_COLUMN = _listed("#@-1, #, #@1, #@2, #@-1 #, # #@1, word #@1")


def crf_templates(columns: int) -> list[str]:
    words = _CRF_WORDS if columns == 1 else _CRF_WORDS_BESIDE_COLUMNS
    return words + _for_columns(_CRF_COLUMN, columns)


def brill_templates(columns: int) -> list[str]:
    if columns == 1:
        return _BRILL_CONTEXT + _BRILL_SPELLING
    return _BRILL_CONTEXT + _for_columns(_BRILL_COLUMN, columns)


def _for_columns(templates: Sequence[str], columns: int) -> list[str]:
    return [t.replace("#", f"column{n}") for n in range(2, columns + 1) for t in templates]


def compile_terms(templates: Sequence[str], columns: int) -> Array:
    """The rows (feature, offset, atom, multiplier) that `Templates` takes."""
    atoms = [*ATOMS, *(f"column{number}" for number in range(2, columns + 1))]
    terms = []
    for feature, template in enumerate(templates):
        parts, _, shared = template.partition("=")
        rng = np.random.default_rng(crc32((shared or parts).encode()))
        for name, offset in dict.fromkeys([("one", 0), *_atoms_in(parts)]):
            multiplier = rng.integers(MAX_MULTIPLIER // 2, MAX_MULTIPLIER) | 1
            terms.append((feature, offset, atoms.index(name), multiplier))
    return np.array(terms)


def _atoms_in(template: str) -> list[tuple[str, int]]:
    found = []
    for part in template.split():
        name, _, offset = part.partition("@")
        names = [name]
        if affix := re.fullmatch(r"(prefix|suffix)(\d)", name):
            side = "first" if affix[1] == "prefix" else "last"
            names = [f"{side}{place}" for place in range(1, int(affix[2]) + 1)]
        found += [(name, int(offset or 0)) for name in names]
    return found
