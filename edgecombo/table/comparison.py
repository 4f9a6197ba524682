"""`compare`: each member and every combiner, as the files that `export` would write."""

from pathlib import Path
from typing import Any

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.ensemble.fusion import COMBINERS, COMMITTEES, check_combiner
from edgecombo.options import Options
from edgecombo.report.errorrate import ErrorRate
from edgecombo.report.outcome import Outcome, SizePoint, Table
from edgecombo.table.dataset import read_test_table, read_training_table
from edgecombo.table.scoring import as_model_labels, unseen_label_notes
from edgecombo.table.sizing import MemberSearch
from edgecombo.table.validation import TableValidation
from edgecombo_runtime.errors import BudgetError, InputError
from edgecombo_runtime.profiling.units import size_text


def compare(data: Path, test: Path, options: Options) -> Outcome:
    combiners = [options.combiner] if options.combiner else [*COMBINERS, *COMMITTEES]
    check_combiner(combiners[0])
    validation = TableValidation(read_training_table(data, options), options)
    tested = read_test_table(test, validation.data.schema, Options(encoding=options.encoding))
    truth = as_model_labels(tested.labels, validation.classes.tolist())
    precision = "float32" if options.precision == "float32" else "int8"
    outcome = Outcome(
        f"Trained on {len(validation.data):,} rows of {data}, tested on {len(tested):,} of {test}",
        notes=validation.data.notes + tested.notes + unseen_label_notes(truth, validation.classes),
    )

    def score(estimator: Any) -> tuple[Any, int]:
        draft = validation.draft(estimator, precision)
        size_bytes = price(draft, options.budget).size_bytes
        return draft.load().predict(tested.rows) != truth, size_bytes

    members = MemberSearch(validation, precision, "ahp").ensemble().members
    results = {name: score(member.final) for name, member in members.items()}
    best = max(members, key=lambda name: validation.accuracy(members[name].probabilities))
    oracle = np.all([wrong for wrong, _ in results.values()], axis=0)
    results |= {"best member": results[best], "oracle": (oracle, 0)}
    for combiner in combiners:
        try:
            ensemble = (
                validation.ensemble(members, combiner)
                if combiner in COMBINERS
                else MemberSearch(validation, precision, combiner).ensemble()
            )
        except (BudgetError, InputError) as error:
            outcome.notes.append(f"No row for {combiner}: {error}.")
        else:
            results[combiner] = score(ensemble.final)
    _add_results(outcome, results)
    outcome.figures |= {"kind": "table", "precision": precision, "best_member": best}
    outcome.notes.append(
        f"Files are {precision}. The best member ({best}), weights and temperatures were chosen on "
        f"{len(validation.truth):,} held-out training rows. The oracle is right wherever any "
        "member is. Bagging and boosting train members of their own."
    )
    return outcome


def _add_results(outcome: Outcome, results: dict[str, tuple[Any, int]]) -> None:
    rows, figures = [], {}
    for name, (wrong, size_bytes) in results.items():
        error = ErrorRate.of(wrong)
        rows.append([name, *error.cells(), size_text(size_bytes) if size_bytes else ""])
        figures[name] = error.figures() | {"size_bytes": size_bytes or None}
        if size_bytes:
            outcome.sizes.append(SizePoint(name, size_bytes, 1 - error.rate))
    outcome.tables.append(Table("Test", ["model", "error", "95% interval", "file size"], rows))
    outcome.figures["models"] = figures
