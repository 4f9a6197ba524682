import numpy as np
import pytest
from sklearn.datasets import load_wine
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from edgecombo import EnsembleClassifier, export
from edgecombo.cli.main import main
from edgecombo.ensemble.network import AnnealedMLP


@pytest.fixture(scope="session")
def wine_rows():
    """Standardised, so that the profiler's synthetic rows fall between the classes."""
    rows, labels = load_wine(return_X_y=True)
    return StandardScaler().fit_transform(rows).astype(np.float32), labels


@pytest.fixture(scope="session")
def table_model(wine_rows, tmp_path_factory):
    members = [
        ("mlp", AnnealedMLP((16,), steps=100, random_state=0)),
        ("svm", make_pipeline(StandardScaler(), SVC())),
        ("knn", KNeighborsClassifier()),
        ("trees", HistGradientBoostingClassifier(max_iter=5)),
    ]
    ensemble = EnsembleClassifier(members, combiner="average").fit(*wine_rows)
    return export(ensemble, tmp_path_factory.mktemp("table") / "wine.onnx", sample=wine_rows[0])


@pytest.fixture
def command(capsys):
    """Runs `edgecombo`, and gives its status, output and messages."""

    def run(*arguments):
        return main(list(map(str, arguments))), *capsys.readouterr()

    return run
