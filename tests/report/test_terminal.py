import pytest

from edgecombo.budget.devices import known_devices, list_devices
from edgecombo.report.outcome import Outcome
from edgecombo.report.terminal import show


@pytest.fixture(autouse=True)
def terminal(monkeypatch):
    for name, value in {"FORCE_COLOR": "1", "TERM": "xterm", "COLUMNS": "80"}.items():
        monkeypatch.setenv(name, value)


def test_notes_break_between_words_and_commands_stay_whole(capsys):
    note, step = "seventeen " * 20, "edgecombo run " + "folder/" * 20
    show(Outcome("Title", notes=[note], next_steps=[step]))
    _, *lines, last = capsys.readouterr().out.splitlines()
    assert max(map(len, lines)) <= 80
    assert " ".join(lines).split() == note.split()
    assert last == step


def test_no_device_name_is_broken(capsys):
    show(list_devices())
    assert set(known_devices()) <= set(capsys.readouterr().out.split())
