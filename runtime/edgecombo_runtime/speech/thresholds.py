"""The least totals, in nats, at which phrases are accepted.

Arrays have an entry for each phrase, and `lengths` counts its sounds. `eased` is the sensitivity
less its default. The figures were fitted on speakers that the ready models were not trained on.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edgecombo_runtime.arrays import Array

# Running speech reaches a total of CHANCE_NATS, less each sound's worth, about once in two hours.
# A sound's worth grows with its surprise, which is minus the log of its share of speech.
CHANCE_NATS, SOUND_NATS, SURPRISE_WEIGHT, LEAST_SHARE = 16.0, 1.35, 0.71, 1e-3
# False alarms double with each fall of this much.
DOUBLING_NATS = 1.5
# A word is worth less by this times the log of its number of pronunciations.
VARIANT_NATS, MOST_VARIANTS = 2.0, 4
# People pause before they address a device, and most false alarms come in the middle of a sentence.
# So a phrase that runs on from other speech pays a cost, and a share of it comes off the threshold.
RUN_ON_SOUND_NATS, MOST_RUN_ON_NATS, RUN_ON_SHARE = 0.5, 3.0, 0.8
# A threshold asks of the average sound no more than the first, and no less than the second.
STRICTEST_NATS, LOOSEST_NATS = -0.75, -2.5
# The least total that `choose` accepts, by the number of sounds. Short words are easily mistaken.
CHOICE_NATS = {1: -2.0, 2: -3.8, 3: -8.6, 4: -12.4, 1000: -2200.0}
# For each span of a word that the model names outright.
WHOLE_NATS = -0.5
# The whole range of sensitivities moves a threshold by so many nats, or by such a factor. The last
# is for thresholds near 0, which no total is above.
SPOTTING_RANGE_NATS, CHOOSING_RANGE, STRICT_RANGE = 15.0, 3.0, 8.0


class Spotting(NamedTuple):
    """`safe` is the threshold that false alarms alone would call for."""

    thresholds: Array
    safe: Array
    too_short: Array


def sound_worths(shares: Array) -> Array:
    worths: Array = SOUND_NATS - SURPRISE_WEIGHT * np.log(shares + LEAST_SHARE)
    return worths


def run_on_nats(lengths: Array) -> Array:
    costs: Array = np.minimum(RUN_ON_SOUND_NATS * lengths, MOST_RUN_ON_NATS)
    return costs


def for_spotting(
    worths: Sequence[Sequence[Array]], lengths: Array, run_on: Array, eased: float
) -> Spotting:
    """`worths` has, for each word of each phrase, the worth of each pronunciation."""
    safe = CHANCE_NATS - np.array([sum(map(_word_worth, words)) for words in worths])
    too_short = safe - DOUBLING_NATS > STRICTEST_NATS * lengths
    usual = np.clip(safe, LOOSEST_NATS * lengths, STRICTEST_NATS * lengths) - RUN_ON_SHARE * run_on
    # Whichever moves it less.
    moved = usual - eased * SPOTTING_RANGE_NATS, usual * STRICT_RANGE**eased
    thresholds = np.maximum(*moved) if eased > 0 else np.minimum(*moved)
    return Spotting(thresholds, safe - RUN_ON_SHARE * run_on, too_short)


def for_choosing(lengths: Array, eased: float) -> Array:
    usual: Array = np.interp(lengths, [*CHOICE_NATS], [*CHOICE_NATS.values()])
    return usual * float(CHOOSING_RANGE**eased)


def for_whole_words(lengths: Array, eased: float) -> Array:
    return lengths * float(WHOLE_NATS * STRICT_RANGE**eased)


def _word_worth(worths: Array) -> float:
    return float(worths.max() - VARIANT_NATS * np.log(min(len(worths), MOST_VARIANTS)))
