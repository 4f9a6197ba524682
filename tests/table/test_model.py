from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from edgecombo_runtime import load
from edgecombo_runtime.errors import InputError

# An MLP, an SVC and a kNN, which tell the sign of x - y. Never write it again: later releases must
# still open it.
FIXTURE = Path(__file__).parents[1] / "fixtures" / "table-v1.onnx"
ROWS = np.random.default_rng(0).normal(size=(2500, 2))


@pytest.fixture(params=["onnxruntime", "numpy"])
def model(request):
    return load(FIXTURE, engine=request.param)


def test_a_file_of_format_version_1_answers_as_when_it_was_written(model):
    assert (model.labels, model.columns) == (["above", "below"], ["x", "y"])
    assert model.predict([[0, 1], [1, 0]]).tolist() == ["above", "below"]
    np.testing.assert_allclose(model.predict_proba([[0.1, 0.0]]), [[0.202127, 0.797873]], atol=1e-5)


@pytest.mark.parametrize("engine", ["onnxruntime", "numpy"])
def test_a_file_of_format_version_2_answers_as_when_it_was_written(engine):
    # Logistic regression and a forest, after an imputer and a one-hot encoder. The answers are
    # scikit-learn's. Never write this one again either.
    model = load(FIXTURE.with_name("table-v2.onnx"), engine=engine)
    assert (model.categories, model.gaps) == ([None, ["hall", "lab", "shed"], None], [0, 1, 2])
    rows = [[0.5, "lab", True], [None, "shed", False], [-1, "cellar", True], [1, None, False]]
    np.testing.assert_allclose(
        model.predict_proba(rows)[:, 1], [0.830522, 0.324542, 0.084527, 0.637823], atol=1e-5
    )


def test_rows_in_any_form_give_the_same_answer(model):
    rows = ROWS[:5]
    frame = pd.DataFrame({"note": "unused", "y": rows[:, 1], "x": rows[:, 0]})
    for form in (
        rows.tolist(),
        rows.astype(">f4"),
        np.asfortranarray(rows),
        rows.astype(object),
        pd.DataFrame(rows),
        frame,
        frame.to_dict("list"),
        frame.to_dict("records"),
        frame.to_records(),
    ):
        np.testing.assert_allclose(model.predict_proba(form), model.predict_proba(rows), atol=1e-6)
    for one in (frame.iloc[0], frame.iloc[0].to_dict(), rows[:1].astype(">f8")):
        np.testing.assert_allclose(
            model.predict_proba(one), model.predict_proba(rows)[:1], atol=1e-6
        )


def test_threads_that_share_a_model_each_get_their_own_rows_answer(model):
    with ThreadPoolExecutor(6) as pool:
        answers = list(pool.map(model.predict_proba, ROWS[::3, None]))
    np.testing.assert_allclose(np.vstack(answers), model.predict_proba(ROWS)[::3], atol=1e-5)


def test_no_rows_give_no_rows(model):
    for nothing in ([], np.empty((0, 2)), pd.DataFrame(columns=["y", "x"])):
        assert model.predict_proba(nothing).shape == (0, 2)
        assert model.predict(nothing).shape == (0,)


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ([[1, np.nan]], "row 0, column 'y' is nan"),
        (np.vstack([ROWS, [np.inf, 0]]), "row 2500, column 'x' is inf"),
        ([[None, 1]], "column 'x' is nan"),
        (np.ma.masked_equal([[1, -99]], -99), "column 'y' is nan"),
        ([[1, 1e300]], "too large"),
        ([[1, 2], [1e300, 1]], "row 1, column 'x' is 1e.300: it is too large"),
        (np.float32([[1, 1e35]]), "too large"),
        (np.float16([[1, np.inf]]), "column 'y' is inf"),
        ([[1, 2, 3]], r"rows of 2 features, not \(1, 3\)"),
        ([1, 2], r"pass one row as \[row\]"),
        ([[1, 2], [3]], "rows of 2 numbers"),
        ([["1", "2"]], "not text"),
        ([[1j, 2]], "rows of 2 numbers"),
        (pd.DataFrame({"x": [1], "z": [2]}), "lack the model's columns 'y'"),
    ],
)
@pytest.mark.filterwarnings("error")
def test_bad_rows_get_a_clear_error(model, rows, message):
    with pytest.raises(InputError, match=message):
        model.predict(rows)
