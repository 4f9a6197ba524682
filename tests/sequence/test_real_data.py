import pytest

from edgecombo.options import Options
from edgecombo.sequence.commands import evaluate
from edgecombo.sequence.training import train_tagger

pytestmark = pytest.mark.slow
HUNGARIAN = "ud-hungarian/hu_szeged-ud-{}.conllu"


def figures(files, **options):
    model = train_tagger(str(files).format("train"), Options(**options)).draft().load()
    assert model.size_bytes <= 400_000
    return evaluate(model, files.with_name(files.name.format("test")), Options()).figures


@pytest.mark.parametrize(("members", "floor"), [(None, 0.942), (("tbl",), 0.9)])
def test_hungarian_parts_of_speech(data_dir, members, floor):
    assert figures(data_dir / HUNGARIAN, members=members)["accuracy"] >= floor


def test_the_default_chunker(data_dir):
    found = figures(data_dir / "conll2000/{}.txt")
    assert found["f1"] >= 0.939 and found["f1_by_type"]["NP"] >= 0.944


def test_one_pattern_parser(data_dir):
    assert figures(data_dir / "conll2000/{}.txt", members=("patterns",))["f1"] >= 0.88


def test_the_default_ensemble_beats_one_crf_on_handwriting(data_dir):
    files = data_dir / "ocr/{}.csv.gz"
    single = figures(files, sequence="sequence", members=("crf",))["accuracy"]
    assert figures(files, sequence="sequence")["accuracy"] > single > 0.83
