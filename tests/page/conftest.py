import gzip
import re
from base64 import b64decode
from threading import Thread

import pytest
import soundfile

from edgecombo.cli.main import main
from edgecombo.page.server import PageServer
from page import browsers
from page.sounds import AWKWARD, RATE, hiss


@pytest.fixture(scope="session")
def written(tmp_path_factory):
    """The one page that is compiled. Do not change it."""
    pytest.importorskip("ziglang")
    folder = tmp_path_factory.mktemp("page")
    words = ["ship", "yes", "stop", "shh", "shoe", "🚀 rocket", AWKWARD, "the ship sails at night"]
    (folder / "words.txt").write_text("\n".join(words), encoding="utf-8")
    assert main(["page", "--words", str(folder / "words.txt"), "--write", str(folder)]) == 0
    return folder / "index.html"


@pytest.fixture(scope="session")
def module(written):
    packed = re.search('id="module"[^>]*>([^<]*)', written.read_text("utf-8"))[1]
    return gzip.decompress(b64decode(packed))


@pytest.fixture
def server():
    with PageServer(0) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def served(server, written):
    server.page = written.read_bytes()
    return server.url


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    recording = tmp_path_factory.mktemp("chromium") / "sss.wav"
    soundfile.write(recording, hiss("s", 0.6, after_s=1.5), RATE)
    with browsers.chromium(recording) as browser:
        yield browser


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    with browsers.firefox(tmp_path_factory.mktemp("firefox")) as browser:
        yield browser


@pytest.fixture(params=["chromium", "firefox"])
def browser(request):
    return request.getfixturevalue(request.param)
