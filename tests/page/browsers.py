"""Chromium and Firefox behind the same few calls. Playwright cannot drive an ESR Firefox."""

import os
import shutil
import subprocess
import time
from base64 import b64encode
from contextlib import contextmanager
from unittest import mock

import pytest

PATIENCE_S = 40
# A microphone that plays what a test gives it. Like a real one, it has the sound card's rate.
MICROPHONE = """
const context = new AudioContext();
window.microphone = { context, opened: 0, verdicts: [], messages: [], errors: [] };
navigator.mediaDevices.getUserMedia = async () => {
  await context.resume();
  microphone.opened++;
  microphone.input = context.createMediaStreamDestination();
  const room = new ConstantSourceNode(context, { offset: 0 });
  room.connect(microphone.input);
  room.start();
  return microphone.input.stream;
};
const status = document.getElementById("status");
const note = () => microphone.messages.push(status.textContent);
new MutationObserver(note).observe(status, { childList: true });
document.addEventListener("verdict", ({ detail }) => microphone.verdicts.push(detail));
addEventListener("error", ({ message }) => microphone.errors.push(message));
addEventListener("unhandledrejection", ({ reason }) => microphone.errors.push(String(reason)));
"""
PLAY = """
const samples = new Float32Array(Uint8Array.from(atob(value), (c) => c.charCodeAt(0)).buffer);
const buffer = new AudioBuffer({ length: samples.length, sampleRate: 48000 });
buffer.copyToChannel(samples, 0);
const source = new AudioBufferSourceNode(microphone.context, { buffer });
source.connect(microphone.input);
source.start();
"""


class Browser:
    def until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not self.run(f"return Boolean({condition})"):
            assert time.monotonic() < deadline, f"{condition}: {self.text('#message')}"
            time.sleep(0.1)

    def until_mood(self, *moods):
        self.until(f"{list(moods)}.includes(document.body.dataset.mood)")

    def text(self, selector):
        return self.run("return document.querySelector(value).innerText.trim()", selector)

    def open(self, url, microphone=True):
        self.go(url)
        self.until_mood("ready")
        if microphone:
            self.run(MICROPHONE)

    def pick(self, group, text):
        self.click(f"#{group}")
        find = "[...choices.children].findIndex((b) => b.lastChild.textContent === value)"
        self.click(f"#choices > :nth-child({self.run(f'return {find}', text) + 1})")

    def start_saying(self, samples):
        """`samples` are at 48 kHz."""
        self.click("#listen")
        self.until_mood("listening")
        self.run(PLAY, b64encode(samples.astype("<f4").tobytes()).decode())

    def verdict(self):
        self.until_mood("right", "again", "trouble")
        assert (self.text("#trouble"), self.run("return microphone.errors")) == ("", [])
        return self.run("return JSON.parse(JSON.stringify(microphone.verdicts.at(-1)))")

    def say(self, samples):
        self.start_saying(samples)
        return self.verdict()


class Chromium(Browser):
    def __init__(self, page):
        self.page, self.go, self.click = page, page.goto, page.click

    def run(self, script, value=None):
        return self.page.evaluate(f"(value) => {{ {script} }}", value)

    @contextmanager
    def allowing_the_microphone(self):
        self.page.context.grant_permissions(["microphone"])
        yield
        self.page.context.clear_permissions()


class Firefox(Browser):
    def __init__(self, client):
        self.client, self.go = client, client.navigate

    def allowing_the_microphone(self):
        return self.client.using_prefs({"permissions.default.microphone": 1})

    def click(self, selector):
        self.client.find_element("css selector", selector).click()

    def run(self, script, value=None):
        return self.client.execute_script(
            f"const [value] = arguments; {script}", [value], sandbox=None
        )


def program(*names):
    return next(filter(None, map(shutil.which, names)), None) or pytest.skip(f"needs {names[0]}")


@contextmanager
def chromium(recording):
    """Its own microphone plays `recording`, and is refused until a test allows it."""
    playwright = pytest.importorskip("playwright.sync_api")
    flags = ["--use-fake-device-for-media-stream", f"--use-file-for-fake-audio-capture={recording}"]
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(
            executable_path=program("chromium"),
            args=[*flags, "--deny-permission-prompts", "--disable-gpu"],
        )
        yield Chromium(browser.new_page(viewport={"width": 360, "height": 560}))


@contextmanager
def sound_card(folder):
    """Firefox runs no audio without one."""
    socket = folder / "sound"
    modules = ["module-null-sink", f"module-native-protocol-unix socket={socket} auth-anonymous=1"]
    command = [program("pulseaudio"), "-n", "--exit-idle-time=-1", "--use-pid-file=no"]
    command += [f"--load={module}" for module in modules]
    own = dict.fromkeys(["HOME", "XDG_RUNTIME_DIR"], str(folder))
    with subprocess.Popen(command, env=own, stderr=subprocess.DEVNULL) as server:
        try:
            with mock.patch.dict(os.environ, PULSE_SERVER=f"unix:{socket}"):
                yield
        finally:
            server.terminate()


@contextmanager
def firefox(folder):
    """Its own microphone plays a tone, and is refused until a test allows it."""
    marionette = pytest.importorskip("marionette_driver.marionette")
    binary = os.path.realpath(program("firefox-esr", "firefox"))
    preferences = {
        "media.navigator.streams.fake": True,
        "permissions.default.microphone": 2,
        "network.dns.disabled": True,
    }
    with sound_card(folder):
        client = marionette.Marionette(
            bin=binary,
            app="fxdesktop",
            headless=True,
            port=0,
            gecko_log=str(folder / "firefox.log"),
            workspace=str(folder),
            prefs=preferences,
        )
        try:
            client.start_session()
            yield Firefox(client)
        finally:
            client.cleanup()
