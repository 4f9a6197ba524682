import numpy as np
import pytest
import soundfile


@pytest.fixture
def put(tmp_path):
    """Writes a file under the test's folder: text, bytes, samples, or by default a 1 s tone."""

    def write(name, content=None, rate=16000, **options):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, str | bytes):
            path.write_bytes(content.encode(**options) if isinstance(content, str) else content)
        else:
            tone = 0.3 * np.sin(2 * np.pi * 440 * np.arange(rate) / rate)
            soundfile.write(path, tone if content is None else content, rate, **options)
        return path

    return write
