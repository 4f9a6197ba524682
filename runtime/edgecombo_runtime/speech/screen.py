"""The faces of `listen`: bars or a list of phrases in a terminal, and JSON lines for a program."""

import json
import shutil
import sys
from collections import deque
from typing import TextIO

from edgecombo_runtime.speech.listener import LEADING_SOUNDS, Event
from edgecombo_runtime.speech.scorer import PASS_MARK
from edgecombo_runtime.text import for_terminal

# How much of a bar is left after an update. Bars rise at once and fall slowly enough to be read.
FADE = 0.7
QUIETEST_DB = -70


class Lines:
    """A line for each event, as JSON."""

    def __init__(self, output: TextIO) -> None:
        self._output = output

    def show(self, events: list[Event]) -> None:
        self._output.writelines(self._line(event) + "\n" for event in events)
        self._output.flush()

    def note(self, line: str) -> None:
        print(line, file=sys.stderr)

    def _line(self, event: Event) -> str:
        return json.dumps(event)


class PhraseLines(Lines):
    """A line for each event, for a person."""

    def _line(self, event: Event) -> str:
        if event["event"] == "start":
            phrases = ", ".join(event["thresholds"])
            line = f"Listening at {event['sample_rate']} Hz for: {phrases}. Ctrl-C stops."
        elif event["event"] == "overrun":
            line = "Some audio was lost; is the device busy?"
        else:
            line = "{start_s:9.2f} s  {score:4.0%}  {text}".format(**event)
        return _writable(for_terminal(line), self._output)


class Screen:
    """Redraws a few lines in place. It leaves no terminal mode set, however the program ends."""

    def __init__(self, output: TextIO) -> None:
        self._output = output
        self._blocks = "█·" if output.encoding.lower().startswith("utf") else "#."
        self._latest: dict[str, Event] = {}
        self._bars: dict[str, float] = {}
        self._heard: deque[str] = deque(maxlen=60)
        self._overruns = self._height = 0
        self._score = 0.0

    def show(self, events: list[Event]) -> None:
        for event in events:
            self._latest[event["event"]] = event
            self._overruns += event["event"] == "overrun"
            if event["event"] == "segment":
                self._heard.append(for_terminal(event["label"]))
            elif event["event"] == "update":
                self._score = max(event.get("score", 0), FADE * self._score)
                self._bars = {label: FADE * height for label, height in self._bars.items()}
                for label, score in event["sounds"].items():
                    self._bars[label] = max(score, self._bars.get(label, 0))
        if events:
            size = shutil.get_terminal_size()
            lines = self._lines(size.columns)[-max(size.lines - 1, 1) :]
            # Up to the last drawing, and wrapping off while a long line is cut at the edge.
            up = f"\x1b[{self._height}A" if self._height else ""
            text = f"{up}\x1b[?7l" + "".join(f"\r\x1b[K{line}\n" for line in lines) + "\x1b[?7h"
            self._output.write(_writable(text, self._output))
            self._output.flush()
            self._height = len(lines)

    def note(self, line: str) -> None:
        print(line, file=sys.stderr)
        if sys.stderr.isatty():
            # The next drawing would move up over the note, so it starts below it.
            self._height = 0

    def _lines(self, columns: int) -> list[str]:
        start, update = self._latest["start"], self._latest.get("update", {})
        width = min(max(columns - 20, 5), 50)
        level_db = max(update.get("level_db", QUIETEST_DB), QUIETEST_DB)
        lines = [
            f"Listening at {start['sample_rate']} Hz. Ctrl-C stops.",
            "Delay {total} ms: buffer {buffer} + resampler {resampler} + look-ahead "
            "{look_ahead}".format(**start["delay_ms"]),
            "",
            *self._target_lines(start["target"], self._score, width),
            *self._sound_lines(start["sounds"], width),
            "",
            self._bar("level", 1 - level_db / QUIETEST_DB, width, f"{level_db:.0f} dB"),
            f"{'warp':8} {update.get('warp', 1):.2f}",
            f"{'heard':8} {' '.join(self._heard)[-max(columns - 10, 1) :]}",
        ]
        if self._overruns:
            lines.append(f"Overruns: {self._overruns}. Some audio was lost; is the device busy?")
        return lines

    def _target_lines(self, target: str | None, score: float, width: int) -> list[str]:
        if target is None:
            return []
        style = "\x1b[1;32m" if score >= PASS_MARK else "\x1b[0m" if score > 0.15 else "\x1b[2m"
        verdict = "-"
        if attempt := self._latest.get("attempt"):
            verdict = f"{attempt['score']:.0%}"
            if attempt["heard"] != target:
                verdict += f", more like {for_terminal(attempt['heard'] or 'another sound')}"
        bar = self._bar(f"say {for_terminal(target)}", score, width, f"{score:4.0%}")
        return [f"{style}{bar}\x1b[0m", f"last try {verdict}", ""]

    def _sound_lines(self, sounds: list[str], width: int) -> list[str]:
        """A short list keeps its order; of a long one, the leading sounds are shown."""
        heights = {label: self._bars.get(label, 0) for label in sounds}
        if len(sounds) > LEADING_SOUNDS:
            leading = sorted(sounds, key=heights.__getitem__, reverse=True)[:LEADING_SOUNDS]
            sounds = [label if heights[label] >= 0.01 else "" for label in leading]
        bars = ((for_terminal(label), heights.get(label, 0)) for label in sounds)
        return [self._bar(name, share, width, f"{share:4.0%}" * bool(name)) for name, share in bars]

    def _bar(self, name: str, share: float, width: int, figure: str) -> str:
        full = round(min(max(share, 0), 1) * width)
        return f"{name:8} {self._blocks[0] * full}{self._blocks[1] * (width - full)} {figure}"


def _writable(text: str, output: TextIO) -> str:
    return text.encode(output.encoding, "replace").decode(output.encoding)
