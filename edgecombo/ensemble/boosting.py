"""Bagging and boosting over weighted units, for any learner.

A unit is a whole sequence; a table's row is a sequence of length one. The learner is a callable
`fit(weights, round)`, given one weight a unit. When units are resampled the weights are whole
numbers, how often each was drawn, and `drawn` turns them into indices.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from joblib import Parallel, delayed

from edgecombo.ensemble.fusion import Fusion
from edgecombo_runtime.arrays import Array
from edgecombo_runtime.errors import InputError


@dataclass(frozen=True)
class Committee[Member]:
    """Members in the order trained, so the first n are the committee after n rounds."""

    members: list[Member]
    weights: Array

    def fusion(self, rule: str = "vote") -> Fusion:
        return Fusion.fixed(rule, self.weights)


def drawn(counts: Array) -> Array:
    """The index of each unit, as often as it was drawn."""
    return np.repeat(np.arange(len(counts)), counts)


def bag[Member](
    fit: Callable[[Array, int], Member],
    units: int,
    rounds: int,
    *,
    seed: int | None = 0,
    n_jobs: int | None = None,
) -> Committee[Member]:
    """Train each member on a bootstrap sample of the units."""
    draws = np.random.default_rng(seed).multinomial(units, np.full(units, 1 / units), rounds)
    members = Parallel(n_jobs)(delayed(fit)(counts, index) for index, counts in enumerate(draws))
    return Committee(members, np.ones(rounds))


def boost[Member](
    fit: Callable[[Array, int], Member],
    errors: Callable[[Member], Array],
    units: int,
    rounds: int,
    *,
    classes: int = 2,
    resample: bool = False,
    learning_rate: float = 1.0,
    seed: int | None = 0,
) -> Committee[Member]:
    """AdaBoost (SAMME). It stops early at a member that is perfect or no better than chance.

    `errors(member)` is the share of wrong items in each unit. Weights have a mean of one.
    """
    random = np.random.default_rng(seed)
    shares = np.full(units, 1 / units)
    members: list[Member] = []
    says = []
    for index in range(rounds):
        member = fit(random.multinomial(units, shares) if resample else shares * units, index)
        wrong = np.asarray(errors(member), np.float64)
        error = float(shares @ wrong)
        if error >= 1 - 1 / classes:
            break
        # A perfect member is taken to have made half an error, so that its weight is finite.
        odds = 2 * units if error == 0 else (1 - error) / error
        members.append(member)
        says.append(learning_rate * np.log(odds * (classes - 1)))
        if error == 0:
            break
        shares = shares * np.exp(says[-1] * (wrong - wrong.max()))
        shares /= shares.sum()
    if not members:
        raise InputError("boosting cannot start: its first member is no better than chance")
    return Committee(members, np.array(says))
