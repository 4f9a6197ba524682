"""LD-VTLN: one warp for each speaker, chosen in turn to make the classes most separable.

A warp is linear in the fine bank, so a speaker's sums and scatter are all that it needs.
"""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np
from scipy.fft import dct

from edgecombo.speech.utterances import Utterance
from edgecombo_export.speech.frontend import CHANNELS
from edgecombo_export.speech.warping import band_positions, interpolation
from edgecombo_runtime.arrays import Array

GRID = np.exp(np.arange(-14, 15) * 0.02)
# Low cepstra follow the formants; the first is only loudness, and high ones follow the pitch.
CEPSTRA = slice(1, 13)
ROUNDS = 4


@dataclass(frozen=True)
class Scatter:
    """Of speech frames' cepstra: frames and sums by class, and the total second moment.

    `sums` and `moment` may have a leading axis with an entry for each warp of the grid.
    """

    counts: Array
    sums: Array
    moment: Array

    def at(self, index: int) -> Scatter:
        return Scatter(self.counts, self.sums[index], self.moment[index])

    def plus(self, other: Scatter, sign: int = 1) -> Scatter:
        return Scatter(
            self.counts + sign * other.counts,
            self.sums + sign * other.sums,
            self.moment + sign * other.moment,
        )

    def separability(self) -> Array:
        """log(|total scatter| / |within-class scatter|)."""
        by_class = self.sums.mT @ (self.sums / np.maximum(self.counts, 1)[:, None])
        total = self.sums.sum(axis=-2, keepdims=True)
        overall = total.mT @ total / self.counts.sum()
        moment = self.moment + np.eye(self.moment.shape[-1])
        return np.asarray(
            np.linalg.slogdet(moment - overall)[1] - np.linalg.slogdet(moment - by_class)[1]
        )


class OfflineWarps:
    """`warps` has each known speaker who said two sounds or more. Their mean log is zero."""

    def __init__(self, utterances: Iterable[Utterance], classes: int, shape: str) -> None:
        self._classes = classes
        matrices = np.stack([interpolation(band_positions(shape, warp)) for warp in GRID])
        self._to_cepstra = dct(matrices.astype(np.float64), norm="ortho")[..., CEPSTRA]
        scatters = self._scatters(utterances)
        self.warps: dict[str, float] = {}
        self._pooled: Scatter | None = None
        if len(scatters) < 2:
            return
        centre = len(GRID) // 2
        places = dict.fromkeys(scatters, centre)
        for _ in range(ROUNDS):
            pooled = _pool(scatters, places)
            for speaker, scatter in scatters.items():
                trials = pooled.plus(scatter.at(places[speaker]), -1).plus(scatter)
                places[speaker] = int(trials.separability().argmax())
                pooled = trials.at(places[speaker])
            drift = round(np.mean(list(places.values()))) - centre
            places = {s: min(max(place - drift, 0), len(GRID) - 1) for s, place in places.items()}
        self._pooled = _pool(scatters, places)
        self._mean = float(np.exp(np.log(GRID[list(places.values())]).mean()))
        self.warps = {speaker: float(GRID[place]) / self._mean for speaker, place in places.items()}

    def of_new_speakers(self, utterances: Iterable[Utterance]) -> dict[str, float]:
        """Each one's best warp among the training speakers. It takes their labels: an oracle."""
        if self._pooled is None:
            return {}
        return {
            speaker: float(GRID[self._pooled.plus(scatter).separability().argmax()]) / self._mean
            for speaker, scatter in self._scatters(utterances).items()
        }

    def _scatters(self, utterances: Iterable[Utterance]) -> dict[str, Scatter]:
        by_speaker = defaultdict(list)
        for utterance in utterances:
            if utterance.speaker is not None:
                by_speaker[utterance.speaker].append(utterance)
        scatters = {speaker: self._scatter(own) for speaker, own in by_speaker.items()}
        return {speaker: s for speaker, s in scatters.items() if np.count_nonzero(s.counts) > 1}

    def _scatter(self, utterances: list[Utterance]) -> Scatter:
        counts, sums = np.zeros(self._classes), np.zeros((self._classes, CHANNELS))
        moment = np.zeros((CHANNELS, CHANNELS))
        for utterance in utterances:
            frames = np.flatnonzero(utterance.sounding)
            fine = utterance.fine[frames + 1].astype(np.float64)
            membership = np.arange(self._classes)[:, None] == utterance.truth[frames]
            counts += membership.sum(axis=1)
            sums += membership @ fine
            moment += fine.T @ fine
        cepstra = self._to_cepstra
        return Scatter(counts, sums @ cepstra, cepstra.mT @ moment @ cepstra)


def _pool(scatters: dict[str, Scatter], places: dict[str, int]) -> Scatter:
    return reduce(Scatter.plus, (scatters[speaker].at(place) for speaker, place in places.items()))
