"""`train_table`: from a labelled table to the most accurate ensemble within a budget."""

import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from edgecombo.budget.cost import price
from edgecombo.budget.devices import find_device
from edgecombo.budget.limits import Budget
from edgecombo.ensemble.classifier import EnsembleClassifier
from edgecombo.options import PRECISIONS, Options
from edgecombo.report.outcome import Outcome
from edgecombo.table.dataset import read_training_table
from edgecombo.table.selection import TableSelection, select_model
from edgecombo.table.summary import summarise
from edgecombo.table.validation import TableValidation
from edgecombo_export.draft import Draft
from edgecombo_export.table.verify import TieWarning
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.table import TableModel


@dataclass(frozen=True)
class TrainedTable:
    """What `train_table` gives and `export` takes. `summary` is what the command prints."""

    validation: TableValidation
    selection: TableSelection
    summary: Outcome

    @property
    def labels(self) -> list[str]:
        return list(map(str, self.validation.classes))

    @property
    def ensemble(self) -> EnsembleClassifier:
        """The members and their weights. It takes rows after imputing and one-hot encoding."""
        return self.selection.chosen.final

    def draft(self, precision: str = "auto") -> Draft[TableModel]:
        if precision == "auto":
            return self.selection.chosen.draft
        draft = self.validation.draft(self.ensemble, precision)
        price(draft, self.validation.options.budget)
        return draft


def train_table(
    data: str | os.PathLike[str],
    *,
    label: str = "label",
    budget: Budget | str | os.PathLike[str] | None = None,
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
    if isinstance(budget, str | os.PathLike):
        budget = find_device(os.fspath(budget)).budget
    options = Options(
        budget=budget or Budget(),
        members=_names(members or ()) or None,
        combiner=combiner,
        precision=precision,
        seed=seed,
        jobs=jobs,
        group_weights=dict(group_weights or {}),
        encoding=encoding,
        class_weights=class_weights,
        label=label,
        group=group,
        ignore=_names(ignore),
        keep=_names(keep),
    )
    return train_on_table(Path(data), options)


def train_on_table(path: Path, options: Options) -> TrainedTable:
    if options.precision not in PRECISIONS:
        known = ", ".join(PRECISIONS)
        raise InputError(f"the precision is one of {known}, not {options.precision!r}")
    if options.class_weights not in (None, "balanced"):
        raise InputError(f'class_weights is "balanced" or None, not {options.class_weights!r}')
    validation = TableValidation(read_training_table(path, options), options)
    # The scores printed are the file's own, so how it settles a tie is no news.
    with warnings.catch_warnings(action="ignore", category=TieWarning):
        selection = select_model(validation)
    return TrainedTable(validation, selection, summarise(path, validation, selection))


def _names(names: Sequence[str]) -> tuple[str, ...]:
    return (names,) if isinstance(names, str) else tuple(names)
