"""Inference in a linear chain, and the gradients of its two objectives, a batch at a time.

Arrays are (steps, sequences, states). The last state is the *boundary*: it stands before and after
every sequence and fills the shorter ones up, so that starts, ends and padding need no own code.
The last step of a batch holds boundaries only.
"""

import numpy as np

from edgecombo_runtime.arrays import Array


def _both_ways(steps: Array) -> Array:
    return np.stack([steps, steps[::-1]], axis=1)


class LinearChain:
    """The forward and backward passes over `scores`, which are -inf where a state cannot be."""

    def __init__(self, scores: Array, transitions: Array) -> None:
        # The floor keeps a state that the scores all but rule out from giving 0 / 0 later.
        shifted = (scores - scores.max(axis=2, keepdims=True)).astype(np.float64)
        self._emissions = np.exp(shifted) + 1e-100
        self._potentials = np.exp(transitions.astype(np.float64))
        steps, sequences, states = scores.shape
        # Both directions advance in one loop, as axis 1.
        self._two_way_potentials = np.stack([self._potentials, self._potentials.T])
        self._two_way_emissions = _both_ways(self._emissions)
        self._messages = np.empty((steps, 2, sequences, states))
        self._beliefs = np.zeros((steps + 1, 2, sequences, states))
        self._totals = np.empty((steps, 2, sequences, 1))
        self._beliefs[0, :, :, -1] = 1
        ones = np.ones((states, 1))
        for before, message, emissions, belief, total in zip(
            self._beliefs[:-1],
            self._messages,
            self._two_way_emissions,
            self._beliefs[1:],
            self._totals,
            strict=True,
        ):
            np.matmul(before, self._two_way_potentials, out=message)
            np.multiply(message, emissions, out=belief)
            belief /= np.matmul(belief, ones, out=total)
        self._forward, self._backward = self._messages[:, 0], self._messages[::-1, 1]
        self._emissions /= (self._forward * self._emissions * self._backward) @ ones
        self.marginals: Array = self._forward * self._emissions * self._backward

    def joint_gradient(self, truth: Array) -> tuple[Array, Array]:
        """Of -log P(true path), by the scores and by the transitions."""
        states = len(self._potentials)
        by_scores = self.marginals.copy()
        by_scores.reshape(-1, states)[np.arange(truth.size), truth.ravel()] -= 1
        previous = np.roll(truth, 1, axis=0)
        taken = np.bincount((previous * states + truth).ravel(), minlength=states**2)
        expected = self._pairs(self._beliefs[:-1, 0], self._backward)
        return by_scores, expected - taken.reshape(states, states)

    def framewise_gradient(self, truth: Array, weights: Array) -> tuple[Array, Array]:
        """Of -sum_t w_t log P(true state at t), by the scores and by the transitions.

        The gradient is the covariance of each feature with sum_t r_t(y_t), where r_t is `reward`
        below. One more two-way pass carries that sum's expectation along the chain.
        """
        hits = truth[..., None] == np.arange(len(self._potentials))
        reward = weights[..., None] * (hits / self.marginals - 1)
        gains = self._messages * _both_ways(reward)
        kept = self._two_way_emissions / self._totals
        messages, beliefs = np.empty_like(self._messages), np.zeros_like(self._beliefs)
        for step, message in enumerate(messages):
            np.matmul(beliefs[step], self._two_way_potentials, out=message)
            np.multiply(message + gains[step], kept[step], out=beliefs[step + 1])
        from_here = messages[::-1, 1] + self._backward * reward
        by_scores = (messages[:, 0] * self._backward + self._forward * from_here) * self._emissions
        by_transitions = self._pairs(beliefs[:-1, 0], self._backward)
        by_transitions += self._pairs(self._beliefs[:-1, 0], from_here)
        return -by_scores, -by_transitions

    def _pairs(self, before: Array, after: Array) -> Array:
        states = len(self._potentials)
        outer = before.reshape(-1, states).T @ (self._emissions * after).reshape(-1, states)
        pairs: Array = outer * self._potentials
        return pairs
