"""Test error of what `edgecombo export` writes for the public tables.

python benchmarks/table_accuracy.py seeds    defaults, and AHP against other weights (10 minutes)
python benchmarks/table_accuracy.py sizes    `letter` from 20 kB to 1 MB (5 minutes)
"""

import sys
import time

import numpy as np

from edgecombo.budget.limits import Budget
from edgecombo.table.training import train_table
from edgecombo_export.table.structure import probabilities_of
from table_data import SETS, print_table, read_part
from timing import data_folder

RIVALS = ("best member", "average", "weighted", "learned")


def export(name, **options):
    """The selection, its validation, the test error in percent, and the CPU seconds taken."""
    start = time.process_time()
    trained = train_table(data_folder() / name / "train.csv", jobs=1, **options)
    selection, validation = trained.selection, trained.validation
    seconds = time.process_time() - start
    rows, labels = read_part(name, "test")
    error = 100 * np.mean(selection.chosen.draft.load().predict(rows) != labels)
    return selection, validation, error, seconds


def errors_by_combiner(name, validation, members):
    """The same calibrated float members under each rival, and last under AHP."""
    rows, labels = read_part(name, "test")
    tested = [probabilities_of(member.final, rows) for member in members]
    best = tested[np.argmax([validation.accuracy(member.probabilities) for member in members])]
    fused = [validation.fuse(members, combiner)(tested) for combiner in (*RIVALS[1:], "ahp")]
    return [100 * np.mean(validation.classes[p.argmax(axis=1)] != labels) for p in (best, *fused)]


def against_ahp(errors):
    """AHP's mean error, then each rival's excess over it with its standard error over seeds."""
    excess = errors[:, :-1] - errors[:, -1:]
    spreads = excess.std(axis=0, ddof=1) / np.sqrt(len(excess))
    cells = [f"{a:+.2f} ± {b:.2f}" for a, b in zip(excess.mean(axis=0), spreads, strict=True)]
    return [f"{errors[:, -1].mean():.2f}", *cells]


def over_seeds():
    defaults, combiners = [], []
    for name in SETS:
        runs = [export(name, seed=seed) for seed in range(5)]
        errors, first = [run[2] for run in runs], runs[0][0].chosen
        spread = f"{np.mean(errors):.2f} ({min(errors):.2f} to {max(errors):.2f})"
        kilobytes, seconds = first.cost.size_bytes / 1000, max(run[3] for run in runs)
        defaults.append(
            [name, first.name, f"{kilobytes:.0f}", f"{errors[0]:.2f}", spread, round(seconds)]
        )
        fused = [
            errors_by_combiner(name, validation, [*s.whole.members.values()])
            for s, validation, *_ in runs
        ]
        combiners.append([name, *against_ahp(np.array(fused))])
    columns = ["set", "model", "kB", "error, %", "over five seeds", "most CPU seconds"]
    print_table("With defaults", columns, defaults)
    print_table("Default members: error, and excess over AHP's", ["set", "AHP", *RIVALS], combiners)


def over_sizes():
    for kilobytes in (20, 50, 100, 200, 400, 1000):
        budget = Budget(max_size_bytes=1000 * kilobytes)
        selection, _, error, seconds = export("letter", budget=budget)
        chosen = selection.chosen
        size = f"{chosen.cost.size_bytes / 1000:.1f}"
        yield [kilobytes, size, chosen.name, f"{error:.2f}", round(seconds)]


if __name__ == "__main__":
    parts = sys.argv[1:] or ["seeds", "sizes"]
    if "seeds" in parts:
        over_seeds()
    if "sizes" in parts:
        columns = ["--max-size, kB", "file, kB", "model", "error, %", "CPU seconds"]
        print_table("Accuracy against size on letter", columns, over_sizes())
