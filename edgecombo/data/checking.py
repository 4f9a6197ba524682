"""A recording's labels, checked against its audio and against each other."""

from edgecombo.data.labelmaps import LabelMap
from edgecombo.data.recording import UNKNOWN_NAMES, Recording, Source, Tally, TimedLabel, composed
from edgecombo_runtime.errors import InputError

MAX_RECORDING_HOURS = 12
MAX_LABEL_CHARACTERS = 200
# Label files round their times; a difference below this is not worth a note.
ROUNDING_S = 0.0011


def checked(source: Source, relabel: LabelMap, tally: Tally) -> Recording:
    """The recording has the source's labels if there are any, and else its transcripts."""
    name, duration_s = source.name, source.audio.duration_s
    if duration_s > MAX_RECORDING_HOURS * 3600:
        raise InputError(f"{name} is longer than {MAX_RECORDING_HOURS} hours: split it")
    segments, transcripts = [], []
    if source.labels:
        labels = _within_audio(_relabelled(source, relabel, tally), source, "Labels", tally)
        segments = _without_overlaps(labels, name, tally)
    else:
        texts = [
            TimedLabel(a, b, composed(" ".join(text.split()))) for a, b, text in source.transcripts
        ]
        transcripts = sorted(_within_audio(texts, source, "Transcripts", tally))
    return Recording(
        name,
        source.audio,
        segments,
        source.speaker,
        source.group,
        source.channel,
        transcripts,
        source.speaker_is_guess,
    )


def _relabelled(source: Source, relabel: LabelMap, tally: Tally) -> list[TimedLabel]:
    name, segments = source.name, []
    for start_s, end_s, typed in source.timed_labels:
        label = relabel(composed(typed.strip()))
        if len(label) > MAX_LABEL_CHARACTERS:
            raise InputError(
                f"{name} has a label of over {MAX_LABEL_CHARACTERS} characters: {label[:40]!r}..."
            )
        if not label:
            tally.add("Labels dropped by the label map" if typed else "Empty labels skipped", name)
        elif label.lower() in UNKNOWN_NAMES:
            tally.add(f"Stretches left unlabelled for being marked {label!r}", name)
        else:
            segments.append(TimedLabel(start_s, end_s, label))
    return segments


def _within_audio(
    given: list[TimedLabel], source: Source, noun: str, tally: Tally
) -> list[TimedLabel]:
    name, duration_s, segments = source.name, source.audio.duration_s, []
    for start_s, end_s, label in given:
        if end_s <= start_s:
            tally.add(f"{noun} skipped for having no duration", name)
        elif start_s >= duration_s or end_s <= 0:
            tally.add(f"{noun} skipped for lying outside their audio", name)
        else:
            if start_s < -ROUNDING_S or end_s > duration_s + ROUNDING_S:
                tally.add(f"{noun} clipped to the length of their audio", name)
            segments.append(TimedLabel(max(start_s, 0.0), min(end_s, duration_s), label))
    return segments


def _without_overlaps(segments: list[TimedLabel], name: str, tally: Tally) -> list[TimedLabel]:
    """Where two labels overlap, the one that starts later holds; the same label is merged."""
    result: list[TimedLabel] = []
    open_segments: list[TimedLabel] = []
    now = latest_end = 0.0
    ordered = sorted(segments, key=lambda segment: (segment.start_s, -segment.end_s))
    for segment in [*ordered, TimedLabel(float("inf"), 0, "")]:
        while open_segments and now < segment.start_s:
            _, end_s, label = open_segments[-1]
            if end_s <= segment.start_s:
                open_segments.pop()
            if (until := min(end_s, segment.start_s)) > now:
                result.append(TimedLabel(now, until, label))
                now = until
        now = segment.start_s
        if now < latest_end - ROUNDING_S:
            tally.add("Overlapping labels, merged if equal and else cut at the later one", name)
            if open_segments[-1].label == segment.label:
                now = (
                    result.pop().start_s
                    if result and result[-1][1:] == (now, segment.label)
                    else now
                )
                segment = segment._replace(end_s=max(segment.end_s, open_segments.pop().end_s))
        latest_end = max(latest_end, segment.end_s)
        open_segments.append(segment)
    return result
