"""Tables whose held-out score could flatter, and tables that only look like them."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.datasets import load_breast_cancer, load_digits, load_iris
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier

from edgecombo import EnsembleClassifier, export
from edgecombo.budget.limits import Budget
from edgecombo.cli.main import main
from edgecombo.data.order import is_id, read_columns, tells_time
from edgecombo.data.tables import read_table
from edgecombo.options import Options
from edgecombo.table.dataset import read_training_table
from edgecombo.table.holdout import split_table
from edgecombo.table.training import train_table
from edgecombo_runtime import load

COUNT = 300
STEPS = np.arange(COUNT)
RANDOM = np.random.default_rng(0)
SMALL = Budget(max_size_bytes=8000)


@pytest.fixture
def saved(tmp_path):
    def save(table, name="t.csv"):
        table.rename(columns=str).to_csv(tmp_path / name, index=False)
        return tmp_path / name

    return save


def order_columns(table):
    return [c.name for c in read_columns(table, table.columns) if tells_time(c) or is_id(c)]


def held_out(path, **options):
    return train_table(path, **options).summary.figures["held_out"]


def noise(count=COUNT, width=6, seed=0):
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(count, width)).round(4))


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("timestamp", STEPS * 16),
        ("x", np.delete(np.arange(COUNT + 9), range(40, 49))),
        ("x", np.cumsum(RANDOM.integers(1, 6, COUNT))),
        ("x", -np.cumsum(RANDOM.normal(0.02, 0.002, COUNT))),
        ("x", RANDOM.permutation(COUNT)),
        ("x", 1.7e9 + np.cumsum(RANDOM.exponential(60, COUNT))),
        ("Time (s)", np.cumsum(RANDOM.exponential(1, COUNT))),
        ("time", STEPS // 10),
        ("t_ms", STEPS % 12 * 10),
        ("PatientID", RANDOM.integers(10**6, size=COUNT)),
        ("session", [f"s{step // 100}" for step in STEPS]),
        ("when", pd.date_range("2026-03-01", periods=COUNT, freq="min")),
        ("when", pd.date_range("2026-03-01", periods=COUNT, freq="h").strftime("%d.%m.%Y")),
        ("when", pd.date_range("2026-03-01", periods=COUNT, freq="s").strftime("%H:%M:%S")),
    ],
)
def test_a_clock_counter_or_id_is_no_feature(saved, name, values):
    table = read_table(saved(noise().assign(**{name: values})))
    assert order_columns(table) == [name]


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("weight", np.sort(RANDOM.normal(70, 9, COUNT))),
        ("level", np.sort(RANDOM.random(COUNT)).round(3)),
        ("age", np.sort(RANDOM.integers(18, 90, COUNT))),
        ("income", np.sort(RANDOM.integers(10**4, 10**5, COUNT))),
        ("reaction_time", np.sort(RANDOM.exponential(size=COUNT))),
        ("time", RANDOM.exponential(size=COUNT)),
        ("hour", STEPS % 24),
        ("sensor_id", STEPS % 3),
        ("shift", RANDOM.choice(["06:00", "14:00"], COUNT)),
    ],
)
def test_a_measurement_stays_a_feature_even_if_sorted(saved, name, values):
    table = read_table(saved(noise().assign(**{name: values})))
    assert order_columns(table) == []


def test_a_timestamp_does_not_give_the_label_away_unless_kept(saved):
    path = saved(noise().assign(timestamp=STEPS * 16, label=STEPS // 150))
    trained = train_table(path, members=["lda"])
    assert trained.summary.figures["held_out"]["error"] > 0.3
    assert "'timestamp'" in trained.summary.notes[0]
    assert held_out(path, members=["lda"], keep=["timestamp"])["error"] < 0.1


@pytest.mark.parametrize("jitter", [0, 0.01])
def test_copies_of_a_row_are_held_out_together(saved, jitter):
    rows = noise(150).assign(label=STEPS[:150] % 2)
    table = pd.concat([rows] * 4, ignore_index=True).sample(frac=1, random_state=0)
    table.iloc[:, :6] += jitter * noise(600, seed=1).to_numpy()
    low, high = held_out(saved(table), members=["knn"])["interval"]
    assert 0.25 < low < 0.5 < high


def test_the_library_holds_copies_out_together():
    X, y = np.tile(noise(100), (4, 1)), np.tile(STEPS[:100] % 2, 4)
    ensemble = EnsembleClassifier([("knn", KNeighborsClassifier(1))]).fit(X, y)
    assert ensemble.held_out_accuracy_["knn"] < 0.8


def test_rows_that_are_equal_by_chance_are_no_copies(saved):
    bits = pd.DataFrame(np.random.default_rng(0).integers(2, size=(COUNT, 3)))
    assert held_out(saved(bits.assign(label=bits.sum(axis=1) % 2)), members=["knn"])["error"] == 0


@pytest.mark.parametrize("form", ["log", "shuffled, with times", "two slow features", "subjects"])
def test_neighbours_in_a_log_are_held_out_in_runs(saved, form):
    table = pd.DataFrame(lfilter([1], [1, -0.99], noise(900), axis=0))
    episodes = np.arange(900) // 20
    table["label"] = np.random.default_rng(0).integers(2, size=45)[episodes]
    if form == "two slow features":
        table.iloc[:, :4] = noise(900, 4, seed=1) / 100
    elif form == "subjects":
        table = table.assign(subject=episodes).sample(frac=1, random_state=0)
    elif form != "log":
        table = table.assign(timestamp=range(900)).sample(frac=1, random_state=0)
    assert held_out(saved(table), members=["knn"])["error"] > 0.3


@pytest.mark.parametrize("loader", [load_iris, load_breast_cancer, load_digits])
@pytest.mark.parametrize("by", [["label"], [2], ["label", 2], [3, 2]])
def test_a_sorted_table_of_independent_rows_is_split_by_rows(saved, loader, by):
    X, y = loader(return_X_y=True)
    table = pd.DataFrame(X).assign(label=y).sample(frac=1, random_state=0).sort_values(by)
    data = read_training_table(saved(table), Options())
    assert data.rows.shape == X.shape
    assert not any("runs" in note for note in split_table(data, Options()).notes)


def falls(count, rare, seed):
    table = noise(count + rare, 4, seed).assign(label=["normal"] * count + ["fall"] * rare)
    table.iloc[count:, :2] += 1.7
    return table


def test_balanced_class_weights_find_a_rare_class(saved, tmp_path, capsys):
    path, test = saved(falls(800, 12, 0)), falls(300, 300, 1)
    words = ["export", path, "-o", tmp_path / "m.onnx", "--max-size", "6kB", "--json"]
    recalls = []
    for more in ([], ["--class-weights", "balanced"]):
        assert main(list(map(str, words + more))) == 0
        assert set(json.loads(capsys.readouterr().out)["held_out"]["recall"]) == {"fall", "normal"}
        right = load(tmp_path / "m.onnx").predict(test.rename(columns=str)) == test.label
        recalls.append(right.groupby(test.label).mean())
    assert recalls[0]["fall"] < 0.6
    assert recalls[1].min() > 0.7


@pytest.mark.parametrize("member", [LogisticRegression(), LinearDiscriminantAnalysis()])
def test_sample_weights_reach_members_that_take_none(member):
    (X, y), (falling, _) = ((t.iloc[:, :4], t.label) for t in (falls(800, 12, 0), falls(0, 300, 1)))
    weights = np.where(y == "fall", 800 / 12, 1)
    plain = EnsembleClassifier([("one", member)]).fit(X, y)
    weighted = EnsembleClassifier([("one", member)]).fit(X, y, sample_weight=weights)
    balanced = EnsembleClassifier([("one", member)], class_weight="balanced").fit(X, y)
    found = [np.mean(each.predict(falling) == "fall") for each in (plain, weighted, balanced)]
    assert found[0] < 0.5 < 0.7 < min(found[1:])


def mixed(seed, names=("lab", "hall", "shed")):
    random = np.random.default_rng(seed)
    table = noise(width=2, seed=seed).add_prefix("x")
    table = table.assign(room=random.choice(names, COUNT), door=random.random(COUNT) < 0.5)
    table["label"] = np.where(table.x0 + 2 * (table.room == "shed") + table.door > 1, "on", "off")
    table.loc[random.random(COUNT) < 0.1, ["x1", "room"]] = np.nan
    return table.assign(
        day=pd.date_range("2026-01-01", periods=COUNT), remark=STEPS.astype(str) + " a remark"
    )


def test_categories_booleans_and_gaps_reach_the_device(saved, tmp_path, capsys):
    trained = train_table(saved(mixed(0)), budget=SMALL, ignore="remark")
    path, test = export(trained, tmp_path / "m.onnx"), mixed(1, ("lab", "hall", "shed", "new"))
    assert main(["run", str(path), str(saved(test))]) == 0
    printed = capsys.readouterr().out.split()[1:]
    assert (printed != test.label)[test.room != "new"].mean() < 0.1
    for engine in ("onnxruntime", "numpy"):
        model = load(path, engine=engine)
        assert model.categories == [None, None, ["hall", "lab", "shed"], None]
        assert model.predict(test).tolist() == printed
        assert model.predict(test.assign(room=test.room.str.title())).tolist() == printed
        assert (
            model.predict(test.iloc[0].to_dict() | {"x0": None, "room": "shed", "door": True})
            == "on"
        )


def test_a_row_of_totals_gets_no_answer(saved, tmp_path, capsys):
    table = noise().assign(label=STEPS % 2)
    path = export(train_table(saved(table), members="lda"), tmp_path / "m.onnx")
    table.insert(0, "name", [*(f"row {n}" for n in range(len(table) - 1)), "Total"])
    assert main(["run", str(path), str(saved(table))]) == 2
    assert f"line {len(table) + 1}: this looks like a row of totals" in capsys.readouterr().err


def test_only_rows_of_data_get_answers_from_a_model_that_takes_gaps(saved, tmp_path, capsys):
    table = noise().iloc[:, :2].assign(label=STEPS % 2)
    table.iloc[::9, :2] = np.nan
    path = export(train_table(saved(table), members="lda"), tmp_path / "m.onnx")

    def run(text):
        (tmp_path / "new.csv").write_text(text)
        status, printed = main(["run", str(path), str(tmp_path / "new.csv")]), capsys.readouterr()
        return printed.err if status else len(printed.out.split()[1:])

    assert run("```csv\nname,0,1\na,0.5,1\nb,2,0.1\n```\n") == 2
    assert "line 2: this looks like a row of units" in run("name,0,1\n,-,-\na,0.5,1\nb,2,0.1\n")
    assert run("0,1\n-,-\n0.5,-\n2,0.1\n") == 3


def test_a_model_that_saw_no_gap_refuses_one_by_its_line(saved, tmp_path, capsys):
    table = noise().assign(label=STEPS % 2)
    path = export(train_table(saved(table), members="lda"), tmp_path / "m.onnx")
    table.iloc[3, 1] = np.nan
    assert main(["run", str(path), str(saved(table))]) == 2
    assert "line 5: the column '1' is empty" in capsys.readouterr().err


def test_only_named_members_put_training_rows_in_the_file(saved):
    X, y = load_iris(return_X_y=True)
    path = saved(pd.DataFrame(X).assign(label=y))
    default, named = train_table(path, budget=Budget(30_000)), train_table(path, members=["svm"])
    assert "holds_training_rows" not in default.draft().metadata
    assert named.draft().metadata["holds_training_rows"]
    assert any("holds training rows" in note for note in named.summary.notes)


@pytest.mark.parametrize(("budget", "dtype"), [("phone-low", "float32"), ("rpi-4", "float64")])
def test_a_phone_feeds_float32(saved, tmp_path, budget, dtype):
    table = (noise() + 1000).assign(label=lambda rows: rows[0] > 1000)
    trained = train_table(saved(table), members=["trees", "logistic"], budget=budget)
    model = load(export(trained, tmp_path / "m.onnx", precision="float32"))
    assert model.engine.inputs["features"].dtype == dtype
    assert np.mean(model.predict(table.to_numpy(float)[:, :6]) == table.label.astype(str)) > 0.97


def test_a_windows_1252_table_is_read_by_every_command(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "t.csv").write_bytes("x,label\n1,thé\n2,thé\n8,café\n9,café\n".encode("cp1252"))
    for words in (
        "export t.csv -o m.onnx --members bayes",
        "evaluate m.onnx t.csv",
        "run m.onnx t.csv",
    ):
        assert main(words.split()) == 2
        assert "--encoding" in capsys.readouterr().err
        assert main([*words.split(), "--encoding", "cp1252"]) == 0
    assert capsys.readouterr().out.split()[1:] == ["thé", "thé", "café", "café"]
