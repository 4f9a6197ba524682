"""A recording's labels, checked against its audio and against each other."""

from dataclasses import replace

from edgecombo.data.labelmaps import LabelMap
from edgecombo.data.recording import Recording, Segment, Source, Tally, composed
from edgecombo_runtime.errors import InputError

MAX_RECORDING_HOURS = 12
MAX_LABEL_CHARACTERS = 200
# Label files round their times; a difference below this is not worth a note.
ROUNDING_S = 0.0011


def checked(source: Source, relabel: LabelMap, tally: Tally) -> Recording:
    recording = Recording(source.name, source.audio, [], source.speaker, channel=source.channel)
    name, duration_s = source.name, recording.duration_s
    if duration_s > MAX_RECORDING_HOURS * 3600:
        raise InputError(f"{name} is longer than {MAX_RECORDING_HOURS} hours: split it")
    labels = source.labels
    given = [Segment(0, duration_s, labels)] if isinstance(labels, str) else labels
    segments = []
    for start_s, end_s, typed in given:
        label = relabel(composed(typed.strip()))
        if len(label) > MAX_LABEL_CHARACTERS:
            raise InputError(
                f"{name} has a label of over {MAX_LABEL_CHARACTERS} characters: {label[:40]!r}..."
            )
        if not label:
            tally.add("Labels dropped by the label map" if typed else "Empty labels skipped", name)
        elif end_s <= start_s:
            tally.add("Labels skipped for having no duration", name)
        elif start_s >= duration_s or end_s <= 0:
            tally.add("Labels skipped for lying outside their audio", name)
        else:
            if start_s < -ROUNDING_S or end_s > duration_s + ROUNDING_S:
                tally.add("Labels clipped to the length of their audio", name)
            segments.append(Segment(max(start_s, 0.0), min(end_s, duration_s), label))
    return replace(recording, segments=_without_overlaps(segments, name, tally))


def _without_overlaps(segments: list[Segment], name: str, tally: Tally) -> list[Segment]:
    """Where two labels overlap, the one that starts later holds; the same label is merged."""
    result: list[Segment] = []
    open_segments: list[Segment] = []
    now = latest_end = 0.0
    ordered = sorted(segments, key=lambda segment: (segment.start_s, -segment.end_s))
    for segment in [*ordered, Segment(float("inf"), 0, "")]:
        while open_segments and now < segment.start_s:
            _, end_s, label = open_segments[-1]
            if end_s <= segment.start_s:
                open_segments.pop()
            if (until := min(end_s, segment.start_s)) > now:
                result.append(Segment(now, until, label))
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
