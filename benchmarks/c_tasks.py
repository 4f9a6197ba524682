"""Models trained for a Cortex-M4F, scored as C on test data, with emlearn beside the table's.

    python benchmarks/c_tasks.py [letter] [commands]

It needs what c_footprint.py does, and emlearn.
"""

import sys
import warnings
from contextlib import chdir
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier

from c_footprint import COLUMNS, hops_of, on_m4
from edgecombo import export, train_speech
from edgecombo.budget.devices import find_device
from edgecombo.table.training import train_table
from edgecombo_export.c.folder import compile_model
from edgecombo_runtime import load
from table_data import print_table, read_part
from timing import data_folder

sys.path.append(str(Path(__file__).resolve().parents[1] / "portability"))
from compiled import on_cortex_m

FLASH_BYTES, RAM_BYTES = 48_000, 4_000
# Each fills the flash. emlearn keeps a network's weights as float32.
PEERS = {
    "MLP 256": MLPClassifier((256,), alpha=0.003),
    "MLP 84 x 84": MLPClassifier((84, 84), alpha=0.01),
    "MLP 84 x 84, more decay": MLPClassifier((84, 84), alpha=0.03),
    "MLP 63 x 63 x 63": MLPClassifier((63, 63, 63), alpha=0.02),
    "3 trees": RandomForestClassifier(3, max_leaf_nodes=1900),
    "6 trees": RandomForestClassifier(6, max_leaf_nodes=950),
    "10 trees": RandomForestClassifier(10, max_leaf_nodes=570),
    "6 extra trees": ExtraTreesClassifier(6, max_leaf_nodes=950, max_features=0.6),
}
PEER_HEADER = """#include <stdbool.h>
#include <stdint.h>
#define MODEL_FEATURE_COUNT 16
#define MODEL_LABEL_COUNT 26
int model_predict(const float *features, float *answer);
"""
PEER_SOURCE = """#include <string.h>
#include "model.h"
#include "peer.h"
int model_predict(const float *features, float *answer) {{
    {element} row[MODEL_FEATURE_COUNT];
    for (int i = 0; i < MODEL_FEATURE_COUNT; ++i) row[i] = {scaled};
    int label = peer_predict(row, MODEL_FEATURE_COUNT);
    memset(answer, 0, MODEL_LABEL_COUNT * sizeof *answer);
    answer[label] = 1;
    return label;
}}
"""


def scaled(estimator, rows):
    """Standardised for a network. For trees, spread over int16, as emlearn's thresholds are."""
    return (rows - 7) / 2.5 if isinstance(estimator, MLPClassifier) else rows * 2000


def fit_peer(estimator, rows, labels):
    """A network ends at a low rate, which lowers its error."""
    rows = scaled(estimator, rows)
    estimator.set_params(random_state=0)
    if not isinstance(estimator, MLPClassifier):
        return estimator.fit(rows, labels)
    estimator.set_params(max_iter=1, batch_size=128, warm_start=False)
    for rate, epochs in ((0.004, 60), (0.001, 25), (0.0002, 15)):
        with warnings.catch_warnings(action="ignore"):
            estimator.set_params(learning_rate_init=rate, max_iter=epochs, n_iter_no_change=epochs)
            estimator.fit(rows, labels).set_params(warm_start=True)
    return estimator


def peer_on_m4(estimator, rows):
    import emlearn

    is_network = isinstance(estimator, MLPClassifier)
    form = (
        ("float", "(features[i] - 7) / 2.5f") if is_network else ("int16_t", "features[i] * 2000")
    )
    with TemporaryDirectory() as name, chdir(name):
        folder = Path(name)
        emlearn.convert(estimator, method="loadable").save(name="peer", file="peer.h")
        (folder / "model.h").write_text(PEER_HEADER)
        (folder / "model.c").write_text(PEER_SOURCE.format(element=form[0], scaled=form[1]))
        rows.astype(np.float32).tofile(folder / "inputs.bin")
        # The functions of its headers that nothing calls are not counted.
        flags = ["-O2", "-ffunction-sections", "-fdata-sections", f"-I{emlearn.includedir}"]
        run = on_cortex_m("cortex-m4", folder, flags, roots=["model_predict"])
    return run, run.answers.reshape(len(rows), -1).argmax(axis=1)


def peer_rows(test_rows, test_labels):
    """The best network and the best forest, chosen on a fifth of the training rows."""
    rows, labels = read_part("letter", "train")
    classes, codes = np.unique(labels, return_inverse=True)
    fit_rows, held_rows, fit_codes, held_codes = train_test_split(
        rows, codes, test_size=0.2, random_state=0
    )
    for is_network in (True, False):
        peers = {k: e for k, e in PEERS.items() if isinstance(e, MLPClassifier) == is_network}
        held = scaled(next(iter(peers.values())), held_rows)
        name = max(
            peers, key=lambda k: fit_peer(peers[k], fit_rows, fit_codes).score(held, held_codes)
        )
        run, given = peer_on_m4(fit_peer(peers[name], rows, codes), test_rows)
        figures = (f"{figure:,}" for figure in (run.flash_bytes, run.ram_bytes, run.instructions))
        yield [f"emlearn, {name}", *figures, "", f"{np.mean(classes[given] != test_labels):.2%}"]


def letter(folder):
    budget = find_device("cortex-m4f").budget
    budget = replace(budget, max_size_bytes=FLASH_BYTES, max_memory_bytes=RAM_BYTES)
    trained = train_table(data_folder() / "letter" / "train.csv", budget=budget, jobs=1)
    model = load(export(trained, folder / "letter.onnx"))
    rows, labels = read_part("letter", "test")
    run, cells = on_m4(model, rows.astype(np.float32))
    error = np.mean(np.array(model.labels)[run.answers.argmax(axis=1)] != labels)
    table = [["edgecombo", *cells, f"{error:.2%}"], *peer_rows(rows, labels)]
    print_table("letter", [*COLUMNS, "Test error"], table)


def commands(folder):
    """A clip's word is the one with the most probability over its frames of speech."""
    data = data_folder() / "commands"
    path = export(
        train_speech(data / "train", budget="cortex-m4f", jobs=1), folder / "commands.onnx"
    )
    compile_model(path, folder / "commands")
    model, clips = load(path, engine="c"), sorted(data.glob("test/*/*"))
    right = 0
    for clip in clips:
        probabilities, _, activity = model.analyse(hops_of([clip]).ravel())
        totals = dict(zip(model.labels, activity @ probabilities, strict=True))
        right += max(totals.keys() - model.silence_labels, key=totals.get) == clip.parent.name
    _, cells = on_m4(load(path), hops_of(clips[::40]))
    row = ["edgecombo", *cells, f"{right / len(clips):.2%} of {len(clips):,}"]
    print_table("commands", [*COLUMNS, "Test clips right"], [row])


if __name__ == "__main__":
    tasks = {"letter": letter, "commands": commands}
    with TemporaryDirectory() as scratch:
        for task in sys.argv[1:] or tasks:
            tasks[task](Path(scratch))
