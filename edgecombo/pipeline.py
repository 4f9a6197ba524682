"""From data to the most accurate model within a budget: the steps that every kind takes.

Speech, tables and taggers each subclass `TrainingPipeline` in their `training.py`. The subclass
holds out part of its data, and supplies the steps that depend on what its models are.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Protocol

from threadpoolctl import threadpool_limits

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import Candidate, choose, require_fit
from edgecombo.budget.tradeoff import NEIGHBOURS
from edgecombo.options import Options
from edgecombo.report.outcome import Outcome
from edgecombo_export.draft import Draft


class Exportable(Protocol):
    def draft(self) -> Draft: ...


# Weighted members that did not train on the held-out data.


@dataclass(frozen=True)
class Selection[EnsembleT, CandidateT: Candidate]:
    """`whole` is the ensemble before pruning, and `candidates` all the files that were scored."""

    whole: EnsembleT
    candidates: list[CandidateT]
    chosen: CandidateT


class TrainingPipeline[EnsembleT, CandidateT: Candidate, TrainedT: Exportable](ABC):
    def __init__(self, options: Options) -> None:
        self.options, self.budget = options, options.budget
        self.combiner = options.combiner or "ahp"
        self.precisions = (
            ["int8", "float32"] if options.precision == "auto" else [options.precision]
        )

    def run(self) -> tuple[TrainedT, Draft, Outcome]:
        """The model, its file and its summary. `Draft.write` verifies the file."""
        # The matrices are too small to gain from BLAS threads, and with one thread the file is the
        # same on any number of cores.
        with threadpool_limits(1):
            selection = self.select(self.precisions)
            trained = self.refit(selection)
            draft = trained.draft()
            final = replace(selection.chosen, cost=price(draft, self.budget))
            require_fit(final.cost, self.budget, "the trained model")
            shown = [final if each is selection.chosen else each for each in selection.candidates]
            return trained, draft, self.summarise(trained, Selection(selection.whole, shown, final))

    def select(self, precisions: Sequence[str]) -> Selection[EnsembleT, CandidateT]:
        """Train for the first of `precisions`, prune, and choose on the held-out data."""
        whole = self.fit(precisions[0])
        contenders, others = (
            [self.evaluate(ensemble, precision) for ensemble, precision in pairs]
            for pairs in self.shortlist(*self._prune(whole), precisions)
        )
        # A worse subset is chosen only to meet the budget, and never if the user named the members.
        settled = self.options.members or any(each.cost.fits(self.budget) for each in contenders)
        chosen = self.choose(contenders if settled else contenders + others)
        return Selection(whole, contenders + others, chosen)

    def choose(self, candidates: Sequence[CandidateT]) -> CandidateT:
        return choose(candidates, self.budget)

    def _prune(self, whole: EnsembleT) -> tuple[list[EnsembleT], list[EnsembleT]]:
        """Ever fewer members: `whole` and the subsets as good as it, then a few worse subsets."""
        good, ensemble = [whole], whole
        worse: list[EnsembleT] = []
        while len(worse) < NEIGHBOURS and (fewer := self.without_weakest(ensemble)):
            is_good = not worse and self.is_as_good(fewer, ensemble, whole)
            (good if is_good else worse).append(ensemble := fewer)
        return good, worse

    @abstractmethod
    def fit(self, precision: str) -> EnsembleT:
        """Size the members to fill the budget at this precision, train them, and weigh them."""

    def without_weakest(self, ensemble: EnsembleT) -> EnsembleT | None:
        """With the other members weighed again, or None if no member can be left out."""
        return None

    def is_as_good(self, fewer: EnsembleT, before: EnsembleT, whole: EnsembleT) -> bool:
        """Whether the member that `before` has and `fewer` lacks added nothing."""
        return False

    def shortlist(
        self, good: list[EnsembleT], worse: list[EnsembleT], precisions: Sequence[str]
    ) -> tuple[list[tuple[EnsembleT, str]], list[tuple[EnsembleT, str]]]:
        """The files to choose among, and those that only show what another size would score."""
        return list(product(good, precisions)), list(product(worse, precisions))

    @abstractmethod
    def evaluate(self, ensemble: EnsembleT, precision: str) -> CandidateT:
        """The cost of its file, and that file's score on the held-out data."""

    @abstractmethod
    def refit(self, selection: Selection[EnsembleT, CandidateT]) -> TrainedT:
        """The chosen model, having learned from the held-out data too."""

    @abstractmethod
    def summarise(self, trained: TrainedT, selection: Selection[EnsembleT, CandidateT]) -> Outcome:
        """What `export` prints. The chosen candidate has the final file's cost."""
