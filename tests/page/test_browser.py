"""The page in real browsers, as a parent would try it."""

import re

import pytest
import soundfile
import soxr

from edgecombo.page.building import render_page
from edgecombo.page.exercises import describe_exercises
from edgecombo.page.listening import practice_model
from edgecombo_runtime import choose, load
from page.sounds import AWKWARD, RATE, hiss, in_a_room
from words.scripted import scripted_draft

pytestmark = pytest.mark.slow

SCREENS = [(320, 568), (360, 560), (667, 331), (1280, 720)]
# As Firefox did before 148.
REFUSE_OTHER_RATES = """
const connect = AudioContext.prototype.createMediaStreamSource;
AudioContext.prototype.createMediaStreamSource = function (stream) {
  if (this.sampleRate === microphone.context.sampleRate) return connect.call(this, stream);
  throw new DOMException("", "NotSupportedError");
};
"""
# The page clears a timer after each 80 ms block.
SLOW_DOWN = """
const clear = clearTimeout;
window.clearTimeout = (timer) => {
  const end = performance.now() + (document.body.dataset.mood === "listening" ? value : 0);
  while (performance.now() < end);
  clear(timer);
};
"""
MISPLACED = """
const parts = [...document.querySelectorAll(value)].filter((part) => part.checkVisibility());
const boxes = parts.map((part) => part.getBoundingClientRect());
const reaches = (a, b) => a.left < b.right - 1 && a.top < b.bottom - 1;
const overlap = (a, b) => a !== b && reaches(a, b) && reaches(b, a);
return parts.filter((part, index) => {
  const box = boxes[index];
  const small = part.tagName === "BUTTON" && Math.min(box.width, box.height) < 44;
  const outside = box.left < 0 || box.top < 0 || box.right > innerWidth || box.bottom > innerHeight;
  const spills = part.scrollWidth > part.clientWidth || part.scrollHeight > part.clientHeight;
  return small || outside || spills || boxes.some((other) => overlap(box, other));
}).map((part) => part.id || part.textContent);
"""
MAIN_PARTS = "nav button, #card button, #face, #message, #listen"


def marks(browser):
    return browser.run("return [...document.querySelectorAll('.tile')].map((tile) => tile.title)")


def test_the_page_is_small_and_carries_the_models_credit_and_limits(written, chromium):
    assert written.stat().st_size < 1_000_000
    chromium.open(written.as_uri())
    chromium.click("#about-button")
    assert all(text in chromium.text("#credit") for text in ("CC BY 4.0", "Limits"))


def test_a_word_said_in_part_shows_which_sounds_were_right(browser, written):
    browser.open(written.as_uri())
    browser.pick("words", "shh")
    assert browser.say(hiss("sh", 0.3))["kind"] == "right"
    assert marks(browser) == ["“sh” as in ship: right"]
    browser.pick("words", "shoe")
    browser.say(hiss("sh", 0.3))
    assert marks(browser) == ["“sh” as in ship: right", "“oo” as in moon: try again"]
    assert "Try “oo” as in moon" in browser.text("#status")
    assert browser.run("return microphone.opened") == 1


def test_real_speech_is_judged_as_python_judges_it(browser, served, data_dir):
    model, paths = load("en-phones"), sorted(data_dir.glob("commands/test/yes/*"))[:5]
    if not paths:
        pytest.skip("needs the data set `commands`")
    clips = [soundfile.read(path, dtype="float32")[0] for path in paths]
    clearest = max(clips, key=lambda clip: choose(model, clip, ["yes"]).scores["yes"])
    spoken = in_a_room(soxr.resample(clearest, 16000, RATE))
    browser.open(served)
    browser.pick("words", "yes")
    assert browser.say(spoken)["kind"] == "right"
    assert [mark.endswith(": right") for mark in marks(browser)] == [True] * 3
    browser.pick("words", "stop")
    browser.say(spoken)
    assert browser.text("#status").startswith("I heard “yes”")


def test_a_held_sound_stays_bright_and_has_one_verdict(chromium, served):
    chromium.open(served)
    chromium.pick("sounds", "sun")
    chromium.run("""window.levels = []; setInterval(() => document.body.dataset.mood === "listening"
        && levels.push(Number(card.style.getPropertyValue("--brightness"))), 50)""")
    assert chromium.say(hiss("s", 4))["kind"] == "right"
    levels = chromium.run("return levels.slice(levels.findIndex(Boolean))")
    assert len(levels) > 10 and min(levels) > 0.7
    chromium.run("microphone.messages.length = 0")
    assert chromium.say(hiss("sh", 0.6))["rival"]["letters"] in ("sh", "ch", "zh")
    chromium.page.wait_for_timeout(500)
    listening, verdict = chromium.run("return microphone.messages")
    assert "listening" in listening and verdict == chromium.text("#status")


def test_a_browser_that_refuses_the_models_rate_still_listens(browser, served):
    browser.open(served)
    browser.run(REFUSE_OTHER_RATES)
    browser.pick("sounds", "sun")
    assert browser.say(hiss("s", 0.6))["kind"] == "right"


def test_a_refused_microphone_says_what_to_do_and_works_once_allowed(browser, served):
    browser.open(served, microphone=False)
    browser.pick("sounds", "sun")
    browser.click("#listen")
    browser.until_mood("trouble")
    assert re.search("blocked.*allow it.*press Listen", browser.text("[role=alert]"), re.DOTALL)
    assert browser.text("#status") == ""
    with browser.allowing_the_microphone():
        browser.click("#listen")
        browser.until(
            "document.querySelector('#listen.hearing, [data-mood=again], [data-mood=right]')"
        )
        assert browser.text("[role=alert]") == ""


def test_an_unplugged_or_missing_microphone_says_what_to_do(browser, served):
    browser.open(served)
    browser.start_saying(hiss("s", 0.2, after_s=0)[:480])
    # No browser lets a test unplug a device, and Firefox ignores a scripted event on a track.
    browser.run("microphone.input.stream.getTracks()[0].onended()")
    assert "Plug it back in" in browser.text("[role=alert]")
    browser.pick("sounds", "sun")
    assert browser.say(hiss("s", 0.4))["kind"] == "right"
    assert browser.run("return microphone.opened") == 2

    browser.open(served)
    browser.run("""navigator.mediaDevices.getUserMedia =
        () => Promise.reject(new DOMException("Requested device not found", "NotFoundError"))""")
    browser.click("#listen")
    browser.until_mood("trouble")
    assert "Plug one in" in browser.text("[role=alert]")


def test_a_slow_processor_catches_up_or_says_that_it_cannot(chromium, served):
    chromium.open(served)
    chromium.pick("sounds", "sun")
    chromium.start_saying(hiss("s", 0.5))
    chromium.run("for (const end = Date.now() + 1000; Date.now() < end; );")
    assert chromium.verdict()["kind"] == "right"
    chromium.start_saying(hiss("s", 4))
    chromium.run(SLOW_DOWN, 400)
    chromium.until_mood("trouble", "right", "again")
    assert "cannot keep up" in chromium.text("[role=alert]")


def test_the_keyboard_keeps_its_focus_and_a_reload_keeps_the_choice(chromium, served):
    chromium.open(served)
    chromium.pick("sounds", "bee")
    assert chromium.run("return document.activeElement.id") == "sounds"
    for mood in "listening", "ready":
        chromium.page.press("#listen", "Enter")
        chromium.until_mood(mood)
        assert chromium.run("return document.activeElement.id") == "listen"
    chromium.open(served)
    assert chromium.text("#face").split()[:4] == ["🐝", "ee", "as", "in"]


def test_words_stay_text_and_nothing_else_is_fetched(chromium, served):
    requests = []
    chromium.page.on("request", lambda request: requests.append(request.url))
    chromium.open(served)
    chromium.pick("words", AWKWARD)
    assert chromium.text("#letters") == AWKWARD
    assert chromium.run("return document.images.length") == 0
    assert [url for url in requests if not url.startswith("data:")] == [served]


@pytest.mark.parametrize(("width", "height"), SCREENS)
def test_everything_is_in_reach(chromium, served, width, height):
    chromium.page.set_viewport_size({"width": width, "height": height})
    chromium.open(served, microphone=False)
    chromium.click("#sounds")
    assert chromium.run("return choices.children.length") == 39
    assert chromium.run(MISPLACED, "#picker button") == []
    chromium.page.keyboard.press("Escape")
    chromium.pick("words", "the ship sails at night")
    chromium.click("#listen")
    chromium.until_mood("trouble")
    assert chromium.run(MISPLACED, MAIN_PARTS) == []


def test_long_labels_fit_and_a_long_list_shows_that_it_goes_on(chromium, server, module):
    labels = ["strawberry", *(f"passion_fruit_{index}" for index in range(29)), "sil"]
    exercises = describe_exercises(practice_model(scripted_draft(labels).load()))
    server.page = render_page(module, exercises, "")
    chromium.page.set_viewport_size({"width": 320, "height": 568})
    chromium.open(server.url)
    assert chromium.text("#letters") == "strawberry"
    assert chromium.run(MISPLACED, MAIN_PARTS) == []
    chromium.click("#words")
    assert chromium.run(MISPLACED, "#choices > :nth-child(-n + 6), #more") == []
    assert chromium.page.is_visible("#more")


def test_a_damaged_page_says_so(chromium, server, written):
    page = written.read_bytes()
    middle = len(page) // 2
    server.page = page[:middle]
    chromium.go(server.url)
    assert "cut short" in chromium.text("#status")
    server.page = page[:middle] + page[middle + 400 :]
    chromium.go(server.url)
    chromium.until_mood("trouble")
    assert "damaged" in chromium.text("[role=alert]")
