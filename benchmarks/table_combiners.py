"""The thesis's Table 1 on `letter`, and AHP over members of unlike kinds (3 minutes).

python benchmarks/table_combiners.py
"""

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from edgecombo.ensemble.fusion import fit_fusion
from edgecombo.ensemble.network import AnnealedMLP
from edgecombo.ensemble.split import hold_out
from edgecombo_export.table.structure import probabilities_of
from table_accuracy import RIVALS, against_ahp
from table_data import SETS, print_table, read_part

# The thesis gives neither its sets' widths nor its sample sizes.
WIDTH_SETS = [
    (5, 5, 10, 20, 80),
    (5, 10, 20, 40, 80),
    (10, 20, 40, 60, 80),
    (20, 30, 40, 60, 80),
    (40, 50, 60, 70, 80),
]
SAMPLE_SIZES = (50, 200, 800, 3200)


class Study:
    """Members trained on four fifths of a training set, and weighed on the rest."""

    def __init__(self, name, members, seed):
        (rows, labels), (test_rows, test_labels) = (read_part(name, p) for p in ("train", "test"))
        scaler, classes = StandardScaler().fit(rows), np.unique(labels)
        rows, test_rows = scaler.transform(rows), scaler.transform(test_rows)
        held = hold_out(labels, share=0.2, seed=seed)
        fitted = [member.fit(rows[~held], labels[~held]) for member in members]
        self.held = np.stack([probabilities_of(member, rows[held]) for member in fitted])
        self.tested = np.stack([probabilities_of(member, test_rows) for member in fitted])
        self.truth, self.test_truth = (classes.searchsorted(y) for y in (labels[held], test_labels))

    def error(self, combiner, members=slice(None), **options):
        held, tested = self.held[members], self.tested[members]
        if combiner == "best member":
            fused = tested[(held.argmax(axis=2) == self.truth).sum(axis=1).argmax()]
        else:
            fused = fit_fusion(held, self.truth, combiner, **options)(tested)
        return 100 * np.mean(fused.argmax(axis=1) != self.test_truth)


def small_network(width, seed):
    return AnnealedMLP((width,), noise=0, label_smoothing=0, random_state=seed)


def table_one():
    studies = [
        Study("letter", [small_network(w, 5 * index + i) for i, w in enumerate(widths)], index)
        for index, widths in enumerate(WIDTH_SETS)
    ]
    rows = {"best member": ("best member", {}), "SA": ("average", {}), "WA": ("weighted", {})}
    for size in SAMPLE_SIZES:
        rows[f"AHP, {size} rows a pair"] = "ahp", {"criteria": {"error": 1}, "sample_size": size}
    rows["AHP, default criteria"] = "ahp", {}
    print_table(
        "Table 1: test error on letter, %",
        ["hidden units", *(" ".join(map(str, widths)) for widths in WIDTH_SETS)],
        (
            [name, *(f"{study.error(combiner, **options):.2f}" for study in studies)]
            for name, (combiner, options) in rows.items()
        ),
    )


def unlike_members(seed):
    return [
        AnnealedMLP((100,), random_state=seed),
        SVC(C=10),
        KNeighborsClassifier(weights="distance"),
        LogisticRegression(max_iter=300),
        GaussianNB(),
        ExtraTreesClassifier(30, random_state=seed),
    ]


def unlike_rows():
    for name in SETS:
        studies = [Study(name, unlike_members(seed), seed) for seed in range(5)]
        for title, members in ("MLP, SVC, kNN", slice(3)), ("all six", slice(6)):
            errors = [[study.error(c, members) for c in (*RIVALS, "ahp")] for study in studies]
            yield [name, title, *against_ahp(np.array(errors))]


if __name__ == "__main__":
    with threadpool_limits(1):
        table_one()
        columns = ["set", "members", "AHP", *RIVALS]
        print_table("Unlike members: error, and excess over AHP's", columns, unlike_rows())
