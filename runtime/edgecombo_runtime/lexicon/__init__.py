"""Text to phones: pronouncing dictionaries, and English spelling."""

from edgecombo_runtime.lexicon.lexicon import Lexicon
from edgecombo_runtime.lexicon.words import Pronunciation, UnknownWordError, Word

__all__ = ["Lexicon", "Pronunciation", "UnknownWordError", "Word"]
