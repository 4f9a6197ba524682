"""What `export` says of an ensemble, for every kind of model."""

from collections.abc import Mapping, Sequence
from itertools import chain

from edgecombo.report.outcome import Outcome, Table


def add_members(
    outcome: Outcome,
    title: str,
    weights: Mapping[str, float],
    columns: Mapping[str, Mapping[str, str]],
    footer: Sequence[Sequence[str]] = (),
) -> None:
    """A row for each member. `columns` has, by heading, the cells of the members that it knows."""
    outcome.member_weights = dict(weights)
    rows = [
        [
            name,
            *(column.get(name, "") for column in columns.values()),
            f"{weights[name]:.3f}" if name in weights else "dropped",
        ]
        for name in dict.fromkeys(chain(*columns.values(), weights))
    ]
    outcome.tables.append(Table(title, ["member", *columns, "weight"], [*rows, *footer]))


def note_consistency(outcome: Outcome, ratio: str) -> None:
    outcome.notes.append(f"AHP consistency ratio: {ratio} (under 0.1 is consistent).")


def add_int8_agreement(outcome: Outcome, agreement: float) -> None:
    """To follow the note on the held-out score."""
    outcome.figures["held_out"]["int8_agreement"] = agreement
    outcome.notes.append(f"There, int8 gives the same label as float32 on {agreement:.2%}.")
