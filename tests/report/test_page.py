from html.parser import HTMLParser

import matplotlib
import numpy as np
import pytest

from edgecombo.report import figures
from edgecombo.report.outcome import Confusion, Outcome, ShownUtterance, SizePoint, Table
from edgecombo.report.page import write_page

AWKWARD = ["<script>x()</script>", "$\\frac$", "_ʃ&声", '"><img src=x>\x1b']


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = [], [], {}
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href"))]

    def handle_data(self, data):
        if data.strip():
            self.texts.setdefault(self.tags[-1], []).append(data)


@pytest.fixture(scope="module")
def page(tmp_path_factory):
    random = np.random.default_rng(0)
    shares = dict(zip(AWKWARD, [0.1, 0.2, 0.3, 0.4], strict=True))
    probabilities = random.dirichlet([1] * 4, 50)
    outcome = Outcome(
        AWKWARD[0],
        tables=[Table(AWKWARD[0], AWKWARD, [AWKWARD])],
        notes=AWKWARD,
        member_weights=shares,
        confusion=Confusion(AWKWARD, np.array([[6, 2, 0, 0], [1, 9, 0, 0], [0, 0, 5, 0], [0] * 4])),
        group_accuracy=shares,
        speaker_warps={AWKWARD[1]: shares},
        sizes=[SizePoint(AWKWARD[1], 90_000, 0.9, chosen=True), SizePoint("wide", 400_000, 0.95)],
        max_size_bytes=300_000,
        utterance=ShownUtterance(
            AWKWARD[3], random.normal(size=8000), 16000, AWKWARD, probabilities
        ),
    )
    path = tmp_path_factory.mktemp("report") / "report.html"
    write_page(outcome, path)
    return Page(path)


def test_each_part_is_drawn(page):
    assert page.tags.count("svg") == 2 * 6
    assert {"Budget: 300 kB", "40.0%", "Probability"} <= set(page.texts["text"])
    assert " ".join([*AWKWARD[:2], "2", "25.0%"]) in " ".join(page.texts["td"])


def test_the_page_needs_nothing_else(page):
    assert page.links
    assert all(link.startswith(("data:", "#")) for link in page.links)


def test_labels_stay_text(page):
    assert not {"script", "img"} & set(page.tags)
    shown = {label.replace("\x1b", "\\x1b") for label in AWKWARD}
    assert all(shown <= set(page.texts[tag]) for tag in ("td", "th", "li", "text"))


def test_many_classes_and_a_silent_utterance(tmp_path):
    labels = [f"class {index}" for index in range(300)]
    silence = ShownUtterance("quiet", np.zeros(100), 16000, labels, np.full((1, 300), 1 / 300))
    confusion = Confusion(labels, np.diag(np.arange(300)))
    write_page(Outcome("Many", confusion=confusion, utterance=silence), tmp_path / "report.html")
    texts = Page(tmp_path / "report.html").texts["text"]
    assert {"The 60 commonest of 300 labels", "class 299"} <= set(texts)


@matplotlib.rc_context(figures.STYLE)
def test_close_sizes_far_from_the_budget_can_be_read():
    points = [SizePoint(f"mlp {n}", 20_000 + n, 0.9 + n / 1e5, chosen=n == 2) for n in range(5)]
    figure = figures.accuracy_by_size(points, 5_000_000)
    figure.draw_without_rendering()
    (axes,), (legend,) = figure.axes, figure.legends
    boxes = [text.get_window_extent() for text in legend.get_texts()]
    assert len(boxes) == 6
    assert all(box.count_overlaps([*boxes, axes.bbox]) == 1 for box in boxes)
    assert axes.get_xlim()[1] < 30
    for labels in axes.get_xticklabels(), axes.get_yticklabels():
        assert len({label.get_text() for label in labels}) == len(labels)


def test_one_member_has_no_chart_and_a_cut_recording_says_so(tmp_path):
    long = ShownUtterance("talk", np.zeros(7 * 16000), 16000, ["a", "b"], np.full((700, 2), 0.5))
    write_page(Outcome("One", member_weights={"mlp": 1.0}, utterance=long), tmp_path / "r.html")
    assert Page(tmp_path / "r.html").texts["h2"] == ["One utterance: talk (its first 6 s)"]
