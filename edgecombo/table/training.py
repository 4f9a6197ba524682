"""`train_table`: from a labelled table to the most accurate ensemble within a budget."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from pathlib import Path

from edgecombo.budget.cost import price
from edgecombo.budget.fitting import INT8_ALLOWANCE
from edgecombo.budget.limits import Budget
from edgecombo.ensemble.classifier import EnsembleClassifier
from edgecombo.ensemble.fusion import check_combiner
from edgecombo.options import AnyPath, Options, make_options
from edgecombo.pipeline import TrainingPipeline
from edgecombo.report.outcome import Outcome
from edgecombo.table.dataset import read_training_table
from edgecombo.table.selection import TableCandidate, TableSelection, adds_nothing, score_file
from edgecombo.table.sizing import MemberSearch
from edgecombo.table.summary import summarise
from edgecombo.table.validation import TableEnsemble, TableValidation
from edgecombo_export.draft import Draft
from edgecombo_export.table.verify import TieWarning
from edgecombo_runtime.errors import BudgetError
from edgecombo_runtime.table import TableModel


@dataclass
class TrainedTable:
    """What `train_table` gives and `export` takes. `summary` is what the command prints."""

    validation: TableValidation
    selection: TableSelection
    summary: Outcome = field(default_factory=lambda: Outcome(""))

    @property
    def labels(self) -> list[str]:
        return list(map(str, self.validation.classes))

    @property
    def ensemble(self) -> EnsembleClassifier:
        """The members and their weights. It takes rows after imputing and one-hot encoding."""
        return self.selection.chosen.ensemble.final

    def draft(self, precision: str = "auto") -> Draft[TableModel]:
        if precision == "auto":
            return self.selection.chosen.draft
        draft = self.validation.draft(self.ensemble, precision)
        price(draft, self.validation.options.budget)
        return draft


def train_table(
    data: AnyPath,
    *,
    label: str = "label",
    budget: Budget | AnyPath | None = None,
    members: Sequence[str] | None = None,
    combiner: str = "ahp",
    precision: str = "auto",
    class_weights: str | None = None,
    group: str | None = None,
    group_weights: Mapping[str, float] | None = None,
    ignore: Sequence[str] = (),
    keep: Sequence[str] = (),
    encoding: str | None = None,
    seed: int = 0,
    jobs: int = -1,
) -> TrainedTable:
    """Train on a CSV or TSV file. Pass the result to `export`.

    The arguments are the options of `edgecombo export`. `budget` is a `Budget`, or a device's
    name or TOML file. If nothing fits it, `BudgetError` is raised.
    """
    options = make_options(locals())
    return TablePipeline(Path(data), options).run()[0]


class TablePipeline(TrainingPipeline[TableEnsemble, TableCandidate, TrainedTable]):
    """Each member is refitted on all rows as it is trained, since that can change its size."""

    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(options)
        check_combiner(self.combiner)
        self._path = path
        self._validation = TableValidation(read_training_table(path, options), options)

    def select(self, precisions: Sequence[str]) -> TableSelection:
        """If int8 turns out to cost accuracy, members are also sized and trained for float."""
        # The scores printed are the file's own, so how it settles a tie needs no warning.
        with warnings.catch_warnings(action="ignore", category=TieWarning):
            first = super().select(precisions)
            chosen = first.chosen
            if len(precisions) == 1 or (chosen.usable and chosen.int8_loss < INT8_ALLOWANCE):
                return first
            try:
                in_float = super().select(["float32"])
            except BudgetError:
                return first
        best = first if self.choose([chosen, in_float.chosen]) is chosen else in_float
        return replace(best, candidates=first.candidates + in_float.candidates)

    def fit(self, precision: str) -> TableEnsemble:
        return MemberSearch(self._validation, precision, self.combiner).ensemble()

    def without_weakest(self, ensemble: TableEnsemble) -> TableEnsemble | None:
        if len(members := dict(ensemble.members)) < 2:
            return None
        del members[[*members][self._validation.least_useful([*members.values()], self.combiner)]]
        return self._validation.ensemble(members, self.combiner)

    def is_as_good(self, fewer: TableEnsemble, before: TableEnsemble, whole: TableEnsemble) -> bool:
        named = self.options.members
        return not named and adds_nothing(self._validation, fewer, before, self.combiner)

    def shortlist(
        self, good: list[TableEnsemble], worse: list[TableEnsemble], precisions: Sequence[str]
    ) -> tuple[list[tuple[TableEnsemble, str]], list[tuple[TableEnsemble, str]]]:
        """Only the smallest good subset competes: few held-out rows make accuracy a noisy guide."""
        others = [*worse, good[0]] if len(good) > 1 else worse
        return list(product(good[-1:], precisions)), list(product(others, precisions[:1]))

    def evaluate(self, ensemble: TableEnsemble, precision: str) -> TableCandidate:
        return score_file(self._validation, ensemble, precision)

    def choose(self, candidates: Sequence[TableCandidate]) -> TableCandidate:
        usable = [each for each in candidates if each.usable and each.cost.fits(self.budget)]
        return super().choose(usable or candidates)

    def refit(self, selection: TableSelection) -> TrainedTable:
        return TrainedTable(self._validation, selection)

    def summarise(self, trained: TrainedTable, selection: TableSelection) -> Outcome:
        trained.summary = summarise(self._path, self._validation, selection)
        return trained.summary
