from dataclasses import replace

import pytest

from edgecombo.sequence import families, sizing
from edgecombo.sequence.crf import CrfHyperparameters


@pytest.fixture(scope="module")
def short_training():
    """Toy data needs few epochs and few members."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            sizing,
            "CrfHyperparameters",
            lambda **settings: replace(CrfHyperparameters(**settings), epochs=6),
        )
        patch.setattr(families, "ROUNDS", {"crf": 2, "tbl": 3, "patterns": 3})
        patch.setattr(families, "MOST_STAGES", 2)
        yield
