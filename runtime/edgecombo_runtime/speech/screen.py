"""The two faces of `listen`: bars in a terminal, and JSON lines for a program."""

import json
import shutil
from collections import deque
from typing import TextIO

from edgecombo_runtime.speech.listener import LEADING_SOUNDS, Event
from edgecombo_runtime.text import for_terminal

# How much of a bar is left after an update. Bars rise at once and fall slowly enough to be read.
FADE = 0.7
QUIETEST_DB = -70


class JsonLines:
    def __init__(self, output: TextIO) -> None:
        self._output = output

    def show(self, events: list[Event]) -> None:
        self._output.writelines(json.dumps(event) + "\n" for event in events)
        self._output.flush()


class Screen:
    """Redraws a few lines in place. It leaves no terminal mode set, however the program ends."""

    def __init__(self, output: TextIO) -> None:
        self._output = output
        self._blocks = "█·" if output.encoding.lower().startswith("utf") else "#."
        self._latest: dict[str, Event] = {}
        self._bars: dict[str, float] = {}
        self._heard: deque[str] = deque(maxlen=60)
        self._overruns = self._height = 0

    def show(self, events: list[Event]) -> None:
        for event in events:
            self._latest[event["event"]] = event
            self._overruns += event["event"] == "overrun"
            if event["event"] == "segment":
                self._heard.append(for_terminal(event["label"]))
            elif event["event"] == "update":
                self._bars = {label: FADE * height for label, height in self._bars.items()}
                for label, score in event["sounds"].items():
                    self._bars[label] = max(score, self._bars.get(label, 0))
        if events:
            size = shutil.get_terminal_size()
            lines = self._lines(size.columns)[-max(size.lines - 1, 1) :]
            # Up to the last drawing, and wrapping off while a long line is cut at the edge.
            up = f"\x1b[{self._height}A" if self._height else ""
            text = f"{up}\x1b[?7l" + "".join(f"\r\x1b[K{line}\n" for line in lines) + "\x1b[?7h"
            encoding = self._output.encoding
            self._output.write(text.encode(encoding, "replace").decode(encoding))
            self._output.flush()
            self._height = len(lines)

    def _lines(self, columns: int) -> list[str]:
        start, update = self._latest["start"], self._latest.get("update", {})
        width = min(max(columns - 20, 5), 50)
        level_db = max(update.get("level_db", QUIETEST_DB), QUIETEST_DB)
        lines = [
            f"Listening at {start['sample_rate']} Hz. Ctrl-C stops.",
            "Delay {total} ms: buffer {buffer} + resampler {resampler} + look-ahead "
            "{look_ahead}".format(**start["delay_ms"]),
            "",
            *self._target_lines(start["target"], update.get("score", 0), width),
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
        score = max(score, self._bars.get(target, 0))
        style = "\x1b[1;32m" if score > 0.5 else "\x1b[0m" if score > 0.15 else "\x1b[2m"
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
