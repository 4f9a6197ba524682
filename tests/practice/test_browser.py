"""The browser example in headless Chromium, with a WAV file as its microphone."""

import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import soundfile

from edgecombo_runtime.speech.segments import find_segments

SERVE = Path(__file__).parents[2] / "examples" / "browser" / "serve.py"
RECORD = """
window.heard = { samples: [], probabilities: [], brightness: [] };
document.addEventListener("frames", ({ detail }) => {
  heard.samples.push(...detail.samples);
  for (const frame of detail.frames) {
    heard.probabilities.push([...frame.probabilities]);
    heard.brightness.push(Number(getComputedStyle(document.getElementById("letter")).opacity));
  }
  if (heard.probabilities.length >= 400) document.body.className = "enough";
});
"""


@pytest.fixture
def address(speech_model):
    if not (shutil.which("chromium") and shutil.which("npm")):
        pytest.skip("needs chromium and npm on PATH")
    command = [sys.executable, SERVE, speech_model, "--port", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().split()[1]
        finally:
            server.terminate()


@pytest.mark.slow
def test_the_page_agrees_with_python_and_brightens_its_letter(address, model, speak, tmp_path):
    playwright = pytest.importorskip("playwright.sync_api")
    soundfile.write(tmp_path / "mic.wav", speak([0.6, "iy", 0.6, "aa"], vowel_s=0.5)[0], 16000)
    flags = [
        "--use-fake-device-for-media-stream",
        "--use-fake-ui-for-media-stream",
        f"--use-file-for-fake-audio-capture={tmp_path / 'mic.wav'}",
    ]
    requests, errors = [], []
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        page = browser.new_page(viewport={"width": 360, "height": 640})
        page.on("request", lambda request: requests.append(request.url))
        page.on("pageerror", lambda error: errors.append(error))
        page.add_init_script(RECORD)
        page.goto(address)
        page.get_by_text("iy", exact=True).click()
        page.get_by_role("button", name="Listen").click()
        page.wait_for_selector("body.enough", timeout=120_000)
        page.get_by_role("button", name="Stop").click()
        heard = page.evaluate("heard")
        page_size = page.evaluate("[document.body.scrollWidth, document.body.scrollHeight]")

    assert errors == []
    assert page_size == [360, 640]
    files = {url.removeprefix(address) for url in requests}
    assert all(name == "" or name.endswith(("js", ".css", ".wasm", ".onnx")) for name in files)
    assert all(url.startswith(address) for url in requests)
    samples = np.float32(heard["samples"])
    np.testing.assert_allclose(heard["probabilities"], model.stream().push(samples), atol=1e-4)
    peaks = {"iy": [], "aa": []}
    for start_s, end_s, label, _ in find_segments(model, samples):
        if end_s - start_s > 0.3:
            peaks[label].append(max(heard["brightness"][round(100 * start_s) : round(100 * end_s)]))
    assert max(peaks["iy"]) > 0.8 > 0.35 > max(peaks["aa"])
