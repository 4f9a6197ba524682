"""What the held-out speakers decide: the members' weights, which members stay, and int8."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from sklearn.metrics import confusion_matrix

from edgecombo.budget.fitting import Candidate, choose
from edgecombo.budget.tradeoff import NEIGHBOURS
from edgecombo.ensemble.evidence import Evidence
from edgecombo.ensemble.fusion import COMMITTEES, Fusion, fit_fusion
from edgecombo.options import Options
from edgecombo.report.outcome import Confusion, counted
from edgecombo.speech.dataset import Dataset
from edgecombo.speech.members import Member
from edgecombo.speech.result import TrainedSpeech
from edgecombo.speech.trainer import Panel
from edgecombo.speech.utterances import UNLABELLED, Utterance
from edgecombo_runtime.arrays import Array

# A sound's frames are right or wrong together. Fewer held-out sounds than this cannot show how
# best to blend two members, so AHP goes by criteria that stay nearer to equal weights.
LEAST_SOUNDS_FOR_BLEND = 1000
CAUTIOUS_CRITERIA = {"error": 0.4, "log_loss": 0.4, "disputes": 0.2}


@dataclass(frozen=True)
class Choice:
    """Accuracies are of held-out frames. `member_accuracy` has the dropped members too."""

    model: TrainedSpeech
    chosen: Candidate
    candidates: list[Candidate]
    member_accuracy: dict[str, float]
    confusion: Confusion
    group_accuracy: dict[str, float]


class Judge:
    """Scores members and whole models on the held-out utterances."""

    def __init__(self, held: Sequence[Utterance], dataset: Dataset) -> None:
        self._held, self._material = list(held), dataset
        frames = np.concatenate([utterance.truth for utterance in held])
        self._known = frames != UNLABELLED
        self._truth = frames[self._known]
        # Background frames shape the weights, but only frames with a label count in a score.
        self._scored = self._truth < len(dataset.label_set.labels)
        self._sounds = np.count_nonzero(
            np.diff(frames, prepend=UNLABELLED)[self._known][self._scored]
        )
        lengths = [len(utterance.truth) for utterance in held]
        self._groups = np.repeat([u.recording.group or "" for u in held], lengths)[self._known]
        self._answers: dict[Member, Array] = {}

    def fusion(self, panel: Panel, options: Options) -> Fusion:
        return fit_fusion(
            self._probabilities(panel),
            self._truth,
            options.combiner or "ahp",
            groups=self._groups if options.group_weights else None,
            group_weights=options.group_weights,
            criteria=CAUTIOUS_CRITERIA if self._sounds < LEAST_SOUNDS_FOR_BLEND else None,
            seed=options.seed,
        )

    def choose(self, trained: TrainedSpeech) -> Choice:
        """Tries the model without its weakest members, and at each precision that is allowed."""
        options = trained.options
        precisions = {"auto": (True, False), "int8": (True,), "float32": (False,)}[
            options.precision
        ]
        models, all_answers, eligible = {}, {}, []
        for subset, is_as_good in self._subsets(trained):
            for int8 in precisions:
                model = replace(subset, int8=int8)
                name = f"{counted(len(model.members), 'member')}, {'int8' if int8 else 'float32'}"
                answers = np.concatenate(model.graph_answers(self._held))[self._known]
                candidate = Candidate(name, model.priced()[1], self._accuracy(answers), int8)
                models[candidate], all_answers[candidate] = model, answers
                if is_as_good:
                    eligible.append(candidate)
        chosen = choose(eligible, options.budget)
        answers, labels = all_answers[chosen][self._scored], trained.labels
        truth, groups = self._truth[self._scored], self._groups[self._scored]
        return Choice(
            models[chosen],
            chosen,
            list(models),
            self.member_accuracy(trained),
            Confusion(labels, confusion_matrix(truth, answers, labels=range(len(labels)))),
            {g: float(np.mean((answers == truth)[groups == g])) for g in sorted(set(groups)) if g},
        )

    def member_accuracy(self, trained: TrainedSpeech) -> dict[str, float]:
        alone = self._probabilities(trained.panel)
        return {
            member.name: self._accuracy(rows[:, : len(trained.labels)].argmax(axis=1))
            for member, rows in zip(trained.members, alone, strict=True)
        }

    def _subsets(self, trained: TrainedSpeech) -> list[tuple[TrainedSpeech, bool]]:
        """Without one weakest member after another, and whether those added nothing.

        Accuracy alone is too noisy to show that. A few worse subsets are kept for the summary.
        """
        subset, is_as_good, whole_loss = trained, True, self._loss(trained)
        subsets, worse = [(subset, is_as_good)], 0
        droppable = trained.options.combiner not in COMMITTEES
        while droppable and len(subset.members) > 1 and worse < NEIGHBOURS:
            members, weights = subset.members, subset.fusion.weights
            del members[weights.argmin()]
            panel = trained.panel.of(members)
            subset = replace(trained, panel=panel, fusion=self.fusion(panel, trained.options))
            is_minor = weights.min() < weights.mean() / 2
            is_as_good = is_as_good and is_minor and self._loss(subset) <= whole_loss
            worse += not is_as_good
            subsets.append((subset, is_as_good))
        return subsets

    def _probabilities(self, panel: Panel) -> list[Array]:
        if new := [member for member in panel.members if member not in self._answers]:
            probabilities, _ = panel.of(new).labelled(self._held, self._material)
            self._answers.update(zip(new, probabilities, strict=True))
        return [self._answers[member] for member in panel.members]

    def _loss(self, model: TrainedSpeech) -> float:
        fused = model.fusion(self._probabilities(model.panel))
        return float(-np.log(Evidence(fused[None], self._truth).likelihoods).mean())

    def _accuracy(self, answers: Array) -> float:
        return float((answers == self._truth)[self._scored].sum() / max(self._scored.sum(), 1))
