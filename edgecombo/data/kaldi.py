"""A Kaldi folder: `wav.scp`, with `text` or a CTM file, and optional `segments` and speakers."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Container, Iterator
from pathlib import Path
from typing import NamedTuple

from edgecombo.data.groups import group_of
from edgecombo.data.labelfiles import Ctm, numbered_lines, parse_time, read_ctm, without_position
from edgecombo.data.locating import absolute, channel_numbers, locate, open_audio
from edgecombo.data.recording import ReadOptions, Source, Tally, TimedLabel, composed
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.audiofile import AudioFile

# Paths in `wav.scp` start from the recipe's folder, which lies up to this far above it.
RECIPE_LEVELS = 3


class _Utterance(NamedTuple):
    """`end_s` is negative for the end of the recording, as in Kaldi."""

    recording: str
    start_s: float = 0.0
    end_s: float = -1.0
    channel: str = ""


def find_kaldi_folder(root: Path, files: list[Path]) -> Path | None:
    """`root`, or the one folder in it, that has a `wav.scp` and labels or text to go with it."""
    labelled = {file.parent for file in files if file.name == "text" or _is_ctm(file)}
    folders = [file.parent for file in files if file.name == "wav.scp"]
    folders = [each for each in folders if each in labelled or any(map(_is_ctm, files))]
    outermost = [each for each in folders if not set(each.parents).intersection(folders)]
    if len(outermost) > 1:
        listed = ", ".join(map(str, outermost[:4]))
        raise InputError(f"{root} holds several Kaldi folders: give one of them ({listed})")
    return outermost[0] if outermost else None


def read_kaldi(folder: Path, files: list[Path], options: ReadOptions, tally: Tally) -> list[Source]:
    """One source for each speaker of each recording. `files` are searched for CTM files."""
    encoding = options.encoding
    texts, speakers, ages, genders = (
        {key: value for _, key, value in _entries(folder / name, encoding)}
        for name in ("text", "utt2spk", "spk2age", "spk2gender")
    )
    clips = dict(_recordings(folder, encoding, tally))
    utterances = dict(_segments(folder, clips, encoding)) or {n: _Utterance(n) for n in clips}
    phones = _phones(folder, files, utterances, encoding, tally)
    for name in texts.keys() - utterances.keys():
        tally.add("Transcripts skipped for having no audio", f"{name} in {folder / 'text'}")
    numbers = channel_numbers({utterance.channel for utterance in utterances.values()} | {"0"})
    parts: dict[tuple[str, str, str, bool], list[TimedLabel]] = defaultdict(list)
    for name, (recording, start_s, end_s, channel) in utterances.items():
        if (audio := clips[recording]) is None:
            continue
        speaker = speakers.get(name, "")
        if texts.get(name) and (options.prefer_text or not phones.get(name)):
            end_s = audio.duration_s if end_s < 0 else end_s
            parts[recording, speaker, channel, True].append(TimedLabel(start_s, end_s, texts[name]))
        elif phones.get(name):
            parts[recording, speaker, channel, False] += phones[name]
        else:
            tally.add("Utterances skipped for having no labels", name)
    shares = Counter(recording for recording, *_ in parts)
    # Kaldi's advice for unknown speakers is to give each utterance its own name as one.
    unknown = all(name == speaker for name, speaker in speakers.items())
    return [
        Source(
            f"{recording} ({speaker})" if shares[recording] > 1 else recording,
            audio,
            None if unknown else speaker or None,
            labels=[] if is_text else segments,
            channel=side
            if (side := numbers.get(channel, audio.channels)) < audio.channels
            else None,
            transcripts=segments if is_text else [],
            group=group_of(ages.get(speaker, ""), genders.get(speaker, "")),
        )
        for (recording, speaker, channel, is_text), segments in parts.items()
        if (audio := clips[recording])
    ]


def _entries(path: Path, encoding: str | None) -> Iterator[tuple[str, str, str]]:
    """Each line's place, its key and the rest of it. A file that is not there has no lines."""
    seen: dict[str, str] = {}
    for number, line in numbered_lines(path, encoding) if path.is_file() else ():
        key, value, *_ = *composed(line).split(None, 1), ""
        if key not in seen:
            yield f"{path}, line {number}", key, value
        if seen.setdefault(key, value) != value:
            raise InputError(f"{path}, line {number}: {key!r} is listed a second time")


def _recordings(
    folder: Path, encoding: str | None, tally: Tally
) -> Iterator[tuple[str, AudioFile | None]]:
    above = absolute(folder).parents[:RECIPE_LEVELS]
    for place, name, value in _entries(folder / "wav.scp", encoding):
        if value.endswith("|") or value.startswith("|"):
            raise InputError(
                f"{place} is a command, and commands are never run: convert the audio to WAV or "
                "FLAC, and list those files"
            )
        if not value or (path := locate(value, [folder, *above, Path()])) is None:
            raise InputError(f"{place}: cannot find the audio file {value!r}")
        yield name, open_audio(path, tally)


def _segments(
    folder: Path, recordings: Container[str], encoding: str | None
) -> Iterator[tuple[str, _Utterance]]:
    for place, name, value in _entries(folder / "segments", encoding):
        if len(cells := value.split()) not in (3, 4):
            raise InputError(f"{place}: expected an utterance, its recording, a start and an end")
        if cells[0] not in recordings:
            raise InputError(f"{place}: wav.scp has no recording {cells[0]!r}")
        start_s, end_s = (parse_time(cell, place) for cell in cells[1:3])
        yield name, _Utterance(cells[0], start_s, end_s, *cells[3:])


def _phones(
    folder: Path,
    files: list[Path],
    utterances: dict[str, _Utterance],
    encoding: str | None,
    tally: Tally,
) -> dict[str, list[TimedLabel]]:
    """Each utterance's timed labels, in its recording's time. A CTM file may name either."""
    by_recording = defaultdict(list)
    for name, utterance in utterances.items():
        by_recording[utterance.recording].append(name)
    phones: dict[str, list[TimedLabel]] = defaultdict(list)
    owners: dict[str, Path] = {}
    for ctm in filter(_is_ctm, files):
        recordings = read_ctm(ctm, encoding)
        symbols = _symbols(ctm, recordings, folder, encoding)
        for key, channels in recordings.items():
            if len(channels) > 1:
                raise InputError(
                    f"{ctm} labels several channels of {key}: in a Kaldi folder, give each channel "
                    "its own recording"
                )
            (rows,) = channels.values()
            segments = sorted(TimedLabel(a, b, symbols.get(label, label)) for a, b, label in rows)
            if key in utterances:
                offset = utterances[key].start_s
                found = {
                    key: [TimedLabel(a + offset, b + offset, label) for a, b, label in segments]
                }
            elif key in by_recording:
                found = {name: _inside(segments, utterances[name]) for name in by_recording[key]}
            else:
                tally.add("CTM recordings skipped for having no one audio file", f"{key} in {ctm}")
                continue
            for name, own in found.items():
                if (other := owners.setdefault(name, ctm)) != ctm:
                    raise InputError(f"{other} and {ctm} both label {name}; keep only one")
                phones[name] += own
    return phones


def _symbols(ctm: Path, recordings: Ctm, folder: Path, encoding: str | None) -> dict[str, str]:
    """`ali-to-phones` writes each phone's number, which `phones.txt` names."""
    channels = (channel for each in recordings.values() for channel in each.values())
    if not recordings or not all(s.label.isdigit() for channel in channels for s in channel):
        return {}
    if (table := locate("phones.txt", [ctm.parent, folder, folder.parent / "lang"])) is None:
        raise InputError(f"{ctm} gives its phones as numbers: put Kaldi's phones.txt beside it")
    return {number: without_position(phone) for _, phone, number in _entries(table, encoding)}


def _inside(segments: list[TimedLabel], utterance: _Utterance) -> list[TimedLabel]:
    """Of sorted segments, those whose middles lie in the utterance."""
    first, last = (
        bisect_left(segments, time, key=lambda each: (each.start_s + each.end_s) / 2)
        for time in (utterance.start_s, math.inf if utterance.end_s < 0 else utterance.end_s)
    )
    return segments[first:last]


def _is_ctm(file: Path) -> bool:
    return file.suffix.lower() == ".ctm" or file.name == "ctm"
