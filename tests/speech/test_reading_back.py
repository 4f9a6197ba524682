"""A file gives back the model that it was written from."""

from pathlib import Path

import numpy as np
import pytest

from edgecombo import export, train_speech
from edgecombo_export.speech.reader import read_speech
from edgecombo_export.speech.writer import draft_speech
from edgecombo_runtime import load
from edgecombo_runtime.errors import InputError

FIXTURES = Path(__file__).parent.parent / "fixtures"
LAYOUTS = [
    {},
    {"members": ["mlp", "lstm"], "vtln": "concat", "combiner": "product", "warp_shape": "linear"},
    {"members": ["mlp"], "vtln": "off"},
]


@pytest.mark.parametrize("options", LAYOUTS, ids=str)
def test_a_model_read_back_and_written_again_answers_the_same(demo_corpus, tmp_path, options):
    trained = train_speech(demo_corpus, effort=0.02, **options)
    for precision in ("int8", "float32"):
        path = export(trained, tmp_path / "m.onnx", precision=precision)
        model = read_speech(path)
        assert model.is_int8 == (precision == "int8")
        assert [m.name for m in model.members] == [m.name for m in trained.model.members]
        again, samples = draft_speech(model).load(), trained.clips[0]
        for given, expected in zip(
            again.analyse(samples), load(path).analyse(samples), strict=True
        ):
            np.testing.assert_allclose(given, expected, atol=2e-6)


@pytest.mark.parametrize(
    ("name", "cause"), [("speech-v1", "written before 0.3.0"), ("table-v1", "is a table model")]
)
def test_other_files_are_named_for_what_they_are(name, cause):
    with pytest.raises(InputError, match=cause):
        read_speech(FIXTURES / f"{name}.onnx")
