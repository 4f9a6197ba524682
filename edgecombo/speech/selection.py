"""What the held-out speakers decide: the members' weights, which members stay, and int8."""

from dataclasses import dataclass, replace
from itertools import cycle, islice

import numpy as np
from sklearn.metrics import confusion_matrix

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import Candidate
from edgecombo.ensemble.fusion import Fusion, fit_fusion
from edgecombo.ensemble.predictions import HeldOutPredictions
from edgecombo.options import Options
from edgecombo.report.outcome import Confusion, counted
from edgecombo.speech.augmentation import conditions
from edgecombo.speech.dataset import Dataset
from edgecombo.speech.graphs import FineGraph
from edgecombo.speech.network import SpeechNetwork
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.utterances import UNLABELLED
from edgecombo_export.speech.features import LOOK_AHEAD_HOPS
from edgecombo_export.speech.model import AcousticModel
from edgecombo_export.speech.writer import draft_speech
from edgecombo_runtime.arrays import Array

# A sound's frames are right or wrong together. Fewer held-out sounds than this cannot show how
# best to blend two members, so AHP goes by criteria that stay nearer to equal weights.
LEAST_SOUNDS_FOR_BLEND = 1000
CAUTIOUS_CRITERIA = {"error": 0.4, "log_loss": 0.4, "disputes": 0.2}
CLEAN = "as recorded"


@dataclass(frozen=True, kw_only=True)
class SpeechCandidate(Candidate):
    """`predicted` is its file's class for each held-out frame whose class is known."""

    trained: TrainedSpeech
    predicted: Array


class Validation:
    """A model's members, scored on the held-out utterances.

    Each utterance is heard as recorded, which gives the scores, and once more in a hard
    condition. AHP compares the members within each group of speakers and each condition.
    """

    def __init__(self, model: AcousticModel, held: Dataset, options: Options) -> None:
        self._options, self._labels = options, list(model.labels)
        random, hard = np.random.default_rng(options.seed), conditions(held.augmentation.noises)
        utterances = held.utterances
        names = [CLEAN] * len(utterances) + list(islice(cycle(hard), len(utterances)))
        self._clean = [utterance.fine for utterance in utterances]
        altered = [
            hard[name].played(utterance, np.arange(len(utterance.truth)), random).fine
            for utterance, name in zip(utterances, names[len(utterances) :], strict=True)
        ]
        frames = np.concatenate([utterance.truth for utterance in utterances])
        self._known = frames != UNLABELLED
        self._truth = frames[self._known]
        # Background frames shape the weights, but only frames with a label count in a score.
        self._scored = self._truth < len(model.labels)
        self._sounds = np.count_nonzero(
            np.diff(frames, prepend=UNLABELLED)[self._known][self._scored]
        )
        lengths = [np.count_nonzero(utterance.truth != UNLABELLED) for utterance in utterances]
        self._groups = np.repeat([u.recording.group or "" for u in utterances], lengths)
        self._conditions = np.repeat(names, lengths * 2)
        features, network = FineGraph(model.features), SpeechNetwork(model)
        answers = [network.probabilities(features(fine)) for fine in self._clean + altered]
        known = np.concatenate(answers, axis=1)[:, np.tile(self._known, 2)]
        self._answers = dict(zip((member.name for member in model.members), known, strict=True))

    @property
    def member_accuracy(self) -> dict[str, float]:
        return {
            name: self._accuracy(rows[: len(self._truth), : len(self._labels)].argmax(axis=1))
            for name, rows in self._answers.items()
        }

    def fit_fusion(self, model: AcousticModel, combiner: str | None = None) -> Fusion:
        """For some or all of the members."""
        options, is_large = self._options, self._sounds >= LEAST_SOUNDS_FOR_BLEND
        groups, weights = np.tile(self._groups, 2), options.group_weights or {}
        if is_large:
            groups = np.strings.add(np.strings.add(groups, "/"), self._conditions)
            weights = {str(g): weights.get(g.rpartition("/")[0], 1) for g in np.unique(groups)}
        return fit_fusion(
            self._probabilities(model),
            np.tile(self._truth, 2),
            combiner or options.combiner or "ahp",
            groups=groups if weights else None,
            group_weights=weights,
            criteria=None if is_large else CAUTIOUS_CRITERIA,
            seed=options.seed,
        )

    def score_file(self, trained: TrainedSpeech, precision: str) -> SpeechCandidate:
        model = trained.exported(precision)
        graph = FineGraph(model)
        rows = np.concatenate([graph(fine)[LOOK_AHEAD_HOPS:] for fine in self._clean])
        predicted = rows.argmax(axis=1)[self._known]
        return SpeechCandidate(
            f"{counted(len(model.members), 'member')}, {precision}",
            price(draft_speech(model), self._options.budget),
            self._accuracy(predicted),
            model.is_int8,
            trained=replace(trained, int8=model.is_int8),
            predicted=predicted,
        )

    def confusion(self, predicted: Array) -> Confusion:
        pairs, labels = (self._truth[self._scored], predicted[self._scored]), self._labels
        return Confusion(labels, confusion_matrix(*pairs, labels=range(len(labels))))

    def group_accuracy(self, predicted: Array) -> dict[str, float]:
        right, groups = (predicted == self._truth)[self._scored], self._groups[self._scored]
        return {g: float(right[groups == g].mean()) for g in sorted(set(groups)) if g}

    def condition_accuracy(self, trained: TrainedSpeech) -> dict[str, float]:
        fused = trained.fusion(self._probabilities(trained.model))[:, : len(self._labels)]
        scored = np.tile(self._scored, 2)
        right, names = (
            (fused.argmax(axis=1) == np.tile(self._truth, 2))[scored],
            self._conditions[scored],
        )
        return {str(name): float(right[names == name].mean()) for name in np.unique(names)}

    def log_loss(self, trained: TrainedSpeech) -> float:
        fused = trained.fusion(self._probabilities(trained.model))
        return float(
            -np.log(HeldOutPredictions(fused[None], np.tile(self._truth, 2)).likelihoods).mean()
        )

    def _probabilities(self, model: AcousticModel) -> list[Array]:
        return [self._answers[member.name] for member in model.members]

    def _accuracy(self, answers: Array) -> float:
        return float((answers == self._truth)[self._scored].sum() / max(self._scored.sum(), 1))
