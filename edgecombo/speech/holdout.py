"""Setting aside speakers, or what comes nearest to that, for the weights and the scores."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from edgecombo.ensemble.split import hold_out
from edgecombo.report.outcome import counted
from edgecombo.speech.utterances import UNLABELLED, Utterance
from edgecombo_runtime.arrays import Array

SHARE = 0.12
# Weights and scores gain nothing from more frames than this.
MAX_FRAMES = 100_000
# With fewer, holding one out would take too much of the training data.
LEAST_SPEAKERS = 4


class Split(NamedTuple):
    """`description` says what is held out, such as "14 speakers"."""

    training: list[Utterance]
    held: list[Utterance]
    description: str


def split_utterances(utterances: Sequence[Utterance], seed: int) -> Split:
    by_speaker = len({u.speaker for u in utterances} - {None}) >= LEAST_SPEAKERS
    units = [u.speaker if by_speaker and u.speaker else f"/{i}" for i, u in enumerate(utterances)]
    lengths = [len(utterance.truth) for utterance in utterances]
    truth = np.concatenate([utterance.truth for utterance in utterances])
    labelled = truth != UNLABELLED

    def by_frame(values: list[str]) -> Array:
        indices = np.unique(values, return_inverse=True)[1].astype(np.int32)
        return np.compress(labelled, np.repeat(indices, lengths))

    is_held = np.zeros(len(truth), bool)
    is_held[labelled] = hold_out(
        truth[labelled],
        by_frame(units),
        groups=by_frame([_stratum(utterance, by_speaker) for utterance in utterances]),
        share=min(SHARE, MAX_FRAMES / labelled.sum()),
        seed=seed,
    )
    masks = np.split(is_held, np.cumsum(lengths)[:-1])
    training, held = _kept(utterances, [~mask for mask in masks]), _kept(utterances, masks)
    return Split(training, held, _description(training, held))


def _stratum(utterance: Utterance, by_speaker: bool) -> str:
    """Speakers are drawn evenly from each group, and clips of one sound from each label."""
    sounds = np.unique(utterance.truth[utterance.sounding])
    return (utterance.recording.group or "") if by_speaker or len(sounds) != 1 else f"/{sounds[0]}"


def _kept(utterances: Sequence[Utterance], masks: list[Array]) -> list[Utterance]:
    return [
        replace(u, truth=np.where(mask, u.truth, UNLABELLED), sounding=u.sounding & mask)
        for u, mask in zip(utterances, masks, strict=True)
        if (u.truth[mask] != UNLABELLED).any()
    ]


def _description(training: list[Utterance], held: list[Utterance]) -> str:
    speakers = {utterance.speaker for utterance in held}
    if None not in speakers and speakers.isdisjoint(u.speaker for u in training):
        if any(utterance.recording.speaker_is_guess for utterance in held):
            folders = counted(len(speakers), "held-out folder")
            return f"{folders}, which may be of the training speakers"
        return counted(len(speakers), "held-out speaker")
    frames = sum((utterance.truth != UNLABELLED).sum() for utterance in held)
    return f"{frames / 100:.1f} s of held-out audio, which may be of the training speakers"
