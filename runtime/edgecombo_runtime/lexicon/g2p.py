"""Letter-to-sound (grapheme-to-phoneme) prediction for English."""

from edgecombo_runtime.lexicon.words import Variants


def predict(word: str) -> Variants:
    return ()
