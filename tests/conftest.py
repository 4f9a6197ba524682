import os
import signal
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A shell starts background jobs with Ctrl-C ignored, which the tested commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets."""
    if not os.environ.get("EDGECOMBO_DATA"):
        pytest.skip("set EDGECOMBO_DATA to the folder of real data sets")
    return Path(os.environ["EDGECOMBO_DATA"]).resolve()


@pytest.fixture(scope="session")
def demo_corpus(tmp_path_factory):
    """Synthetic vowels of nine speakers, with silence labelled. Do not change it."""
    from edgecombo.data.synthetic import write_demo_corpus

    return write_demo_corpus(tmp_path_factory.mktemp("vowels"), speakers_per_group=3)


@pytest.fixture(scope="session")
def trained_speech(demo_corpus):
    from edgecombo import train_speech

    return train_speech(demo_corpus, speakers=demo_corpus / "speakers.csv", effort=0.5)


@pytest.fixture(scope="session")
def speech_model(trained_speech, tmp_path_factory):
    """The path of an int8 model of `demo_corpus`."""
    from edgecombo import export

    return export(
        trained_speech, tmp_path_factory.mktemp("model") / "vowels.onnx", precision="int8"
    )
