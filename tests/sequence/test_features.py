import numpy as np
import pytest

from edgecombo.sequence.templates import compile_terms, crf_templates
from edgecombo_export.sequence.crf import as_gaps
from edgecombo_runtime.sequence import atoms
from edgecombo_runtime.sequence.atoms import ATOMS, atom, atoms_of
from edgecombo_runtime.sequence.features import KeyTable, Templates


def keys(template, words):
    return Templates(compile_terms([template], 1)).keys(atoms_of([words], 1))[0].tolist()


@pytest.mark.parametrize(
    ("word", "expected"),
    [
        ("dog", "a"),
        ("Éva", "Aa"),
        ("McKay-2b", "AaAa-0a"),
        ("1,999", "0,0"),
        ("猫が", "x"),
        ("", ""),
    ],
)
def test_shapes(word, expected):
    assert atoms_of([[word]], 1)[2, ATOMS.index("shape")] == atom(expected)


def test_keys_are_equal_just_where_the_feature_is():
    rng = np.random.default_rng(0)
    words = ["".join(rng.choice(list("abÁá猫"), rng.integers(1, 9))) for _ in range(400)]
    lower = [word.lower() for word in words]
    plain = {
        "suffix3": [word[-3:] for word in lower],
        "prefix2 word@1": list(zip([word[:2] for word in lower], [*lower[1:], None], strict=True)),
        "suffix1@-2": [None, None, *(word[-1] for word in lower[:-2])],
    }
    for template, values in plain.items():
        found = keys(template, words)
        assert len(set(zip(found, values, strict=True))) == len(set(found)) == len(set(values))


def test_keys_are_exact_for_the_largest_code_points():
    found = atoms_of([["\U0010ffff" * 20] * 5], 1)
    terms = compile_terms(crf_templates(1), 1)
    expected = [0] * (terms[-1, 0] + 1)
    for feature, offset, column, multiplier in terms.tolist():
        expected[feature] += int(found[4 + offset, column]) * multiplier
    assert Templates(terms).keys(found)[:, 2].tolist() == [key % 2**32 for key in expected]


def test_a_key_table_finds_its_keys_and_hardly_any_other():
    rng = np.random.default_rng(0)
    slots = np.sort(rng.choice(2**14, 1000, replace=False))
    known = (rng.integers(2**18, size=1000) << 14 | slots).astype(np.uint32)
    checks = np.zeros(2**14, np.uint8)
    checks[slots] = KeyTable.check(known)
    table = KeyTable(checks)
    assert table.rows(known).tolist() == list(range(1000))
    assert (table.rows(rng.integers(2**32, size=100_000, dtype=np.uint32)) != 1000).mean() < 0.001


def test_gaps_give_their_places_back():
    places = np.cumsum([0, 1, 254, 255, 256, 510, 511, 3, 5000])
    gaps, own = as_gaps(places)
    assert (np.cumsum(gaps)[own] - 1).tolist() == places.tolist()


def test_the_token_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(atoms, "CACHED_TOKENS", 10)
    words = [f"w{number}" for number in range(50)]
    assert (atoms_of([words], 1) == atoms_of([words], 1)).all()
    assert len(atoms.records_for(1)) <= 10
