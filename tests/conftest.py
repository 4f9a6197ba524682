import os
from pathlib import Path

import pytest

os.environ["ORT_DISABLE_TELEMETRY"] = "1"


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets."""
    if not os.environ.get("EDGECOMBO_DATA"):
        pytest.skip("set EDGECOMBO_DATA to the folder of real data sets")
    return Path(os.environ["EDGECOMBO_DATA"]).resolve()
