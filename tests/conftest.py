import os
import signal
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# A shell starts background jobs with Ctrl-C ignored, which the tested commands would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_configure():
    """Drop the libraries from Linux's cache, so that memory is measured as it is after a boot.

    Just after an install they are cached in large pages, which add 13 MB to a resident size.
    """
    for name in ("numpy", "onnxruntime") if sys.platform == "linux" else ():
        for path in Path(find_spec(name).origin).parent.parent.glob(f"{name}*/**/*.so*"):
            with path.open("rb") as file:
                os.fsync(file.fileno())
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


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
