"""CPU time of each way to use a table model, on made-up tables and on ten times their rows.

python benchmarks/table_interfaces.py
"""

import contextlib
import io
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

from edgecombo import EnsembleClassifier, export
from edgecombo.cli.main import main as command
from edgecombo.data.tables import read_table
from edgecombo.ensemble.network import AnnealedMLP
from edgecombo_runtime import load
from table_data import made_up, print_table

# Classes, features and members.
SHAPES = [(2, 8, 1), (200, 8, 20), (2, 1000, 20), (200, 1000, 1)]
ROWS = (1000, 10_000)
COLUMNS = ["estimator's predict", "export", "file's predict", "reading", "run", "evaluate"]


def read(path):
    table = read_table(path)
    return table.numbers(table.others("label"))


def quietly(*words):
    with contextlib.redirect_stdout(io.StringIO()):
        assert command(list(map(str, words))) == 0


def milliseconds(job, *arguments, **options):
    start = time.process_time()
    job(*arguments, **options)
    return f"{(time.process_time() - start) * 1000:,.1f}"


def measure(ensemble, rows, labels, folder):
    model, table, answers = (folder / name for name in ("model.onnx", "table.csv", "answers.csv"))
    header = ",".join([*(f"x{place}" for place in range(rows.shape[1])), "label"])
    np.savetxt(table, np.c_[rows, labels], "%.5g", ",", header=header, comments="")
    return [
        milliseconds(ensemble.predict, rows),
        milliseconds(export, ensemble, model, sample=rows),
        milliseconds(load(model).predict, rows),
        milliseconds(read, table),
        milliseconds(quietly, "run", model, table, "--probabilities", "-o", answers),
        milliseconds(quietly, "evaluate", model, table),
    ]


def over_shapes(folder):
    for shape in SHAPES:
        classes, features, count = shape
        rows, labels = made_up(classes, features, max(ROWS))
        members = [(f"mlp{i}", AnnealedMLP((64,), steps=20, random_state=i)) for i in range(count)]
        ensemble = EnsembleClassifier(members, refit=False).fit(rows[:1000], labels[:1000])
        measure(ensemble, rows[:10], labels[:10], folder)  # so that imports are not timed
        for length in ROWS:
            yield [
                *shape,
                f"{length:,}",
                *measure(ensemble, rows[:length], labels[:length], folder),
            ]


if __name__ == "__main__":
    with TemporaryDirectory() as folder, threadpool_limits(1):
        columns = ["classes", "features", "members", "rows", *COLUMNS]
        print_table("CPU milliseconds", columns, over_shapes(Path(folder)))
