"""A trained model within a smaller budget: pruned, and then taught by the model that it was."""

from collections.abc import Callable
from dataclasses import replace

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import RESERVE_BYTES, widest
from edgecombo.options import Options
from edgecombo.speech.graphs import FineGraph
from edgecombo.speech.pruning import BLOCK_HOPS, as_float, pruned
from edgecombo.speech.words import budget_for, with_phrases
from edgecombo_export.draft import Draft
from edgecombo_export.speech.model import AcousticModel
from edgecombo_export.speech.quantisation import quantise
from edgecombo_export.speech.writer import draft_speech
from edgecombo_runtime.arrays import Array

# Widths that are tried, in hundredths of the model's own.
PERCENTS = range(3, 100)
# A scorer was fitted to the whole model's probabilities, and a much narrower one's are flatter.
LEAST_SHARE_FOR_SCORER = 0.6


def plan(model: AcousticModel, was_int8: bool, fine: Array, options: Options) -> tuple[float, bool]:
    """The share of the model's width that the budget allows, and whether that is as int8.

    `fine` is a little speech. Raises `BudgetError` if no width fits.
    """
    fine = fine[:BLOCK_HOPS]

    def drafter(int8: bool) -> Callable[[int], Draft]:
        def draft_at(percent: int) -> Draft:
            shaped = narrowed(model, percent / 100, fine)
            if int8:
                shaped = quantise(shaped, FineGraph(shaped.features)(fine[:2]))
            return with_phrases(draft_speech(shaped), options)

        return draft_at

    wanted = options.precision
    choices = [wanted == "int8"] if wanted != "auto" else [True] if was_int8 else [False, True]
    for int8 in choices:
        budget = budget_for(whole := drafter(int8)(100), options)
        if price(whole, budget).padded(RESERVE_BYTES).fits(budget):
            return 1.0, int8
    return widest(drafter(int8), PERCENTS, options.budget) / 100, int8


def narrowed(model: AcousticModel, share: float, fine: Array) -> AcousticModel:
    if share == 1:
        return as_float(model)
    metadata = dict(model.metadata)
    if share < LEAST_SHARE_FOR_SCORER:
        metadata.pop("scorer", None)
    model = pruned(model, share, fine)
    members = [replace(m, name=f"{i}: pruned") for i, m in enumerate(model.members, 1)]
    return replace(model, members=members, metadata=metadata)
