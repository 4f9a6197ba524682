"""Praat's TextGrids: which tiers hold phones, which hold text, and whose they are."""

import re
from pathlib import Path

from praatio.utilities.errors import PraatioException
from praatio.utilities.textgrid_io import parseTextgridStr

from edgecombo.data.recording import ReadOptions, TimedLabel, Track, is_silence
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.audiofile import AudioFile

Tiers = dict[str, list[TimedLabel]]
# The name of each speaker's tier. The speaker is None if the tier does not say.
TierNames = dict[str | None, str]

_PHONES = r"phones?|phonemes?|phon|phn|phonetics?|segments?|mau"
_SENTENCES = r"sentences?|utterances?|transcript(?:ion)?s?|text"
_WORDS = r"words?|ort|ort-mau"
# A quoted label, which is left alone, or a time: alone on its line, or after an equals sign.
_LABEL_OR_TIME = re.compile(
    r'"[^"]*"|(?:^|(?<== ))(?P<time>-?\d+(?:[.,]\d+)?(?:[eE]-\d+)?)(?= *$)', re.MULTILINE
)
_ODD_TIME = re.compile(r"\d,\d|\d[eE]-\d|= -\d")
_TIER_SIZE = re.compile(r'"IntervalTier" *\n.*\n.*\n.*\n[^\d\n]*(\d+)')


def textgrid_tracks(path: Path, text: str, audio: AudioFile, options: ReadOptions) -> list[Track]:
    tiers = _parse(path, text)
    phones, texts = _choose_tiers(path, tiers, options)
    speakers, tracks = list(phones or texts), []
    for index, speaker in enumerate(speakers):
        # As in the Montreal Forced Aligner, the first half of the speakers are on the left.
        on_sides = audio.channels == 2 and len(speakers) > 1
        channel = int(index >= len(speakers) / 2) if on_sides else None
        segments = tiers[phones[speaker]] if phones else []
        said = tiers[texts[speaker]] if speaker in texts else []
        transcripts = [each for each in said if not _is_pause(each.label)]
        tracks.append(Track(segments, transcripts, speaker, channel))
    return tracks


def _parse(path: Path, text: str) -> Tiers:
    """The interval tiers, without their empty intervals."""
    # praatio needs a final line break, and times with a point and neither sign nor exponent.
    text = text.strip() + "\n"
    if _ODD_TIME.search(text):
        text = _LABEL_OR_TIME.sub(_plain_time, text)
    tiers: Tiers = {}
    try:
        parsed = parseTextgridStr(text, includeEmptyIntervals=True)["tiers"]
        if sum(map(int, _TIER_SIZE.findall(text))) > sum(len(each["entries"]) for each in parsed):
            raise ValueError("praatio passes over an end that is cut off")
        for found in parsed:
            if found["class"] == "IntervalTier":
                entries = [
                    TimedLabel(float(a), float(b), label) for a, b, label in found["entries"]
                ]
                name = found["name"] + "'" * (found["name"] in tiers)
                tiers[name] = [entry for entry in entries if entry.label]
    except (PraatioException, ValueError, LookupError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} is not a whole TextGrid; open it in Praat and save it as a text file"
        ) from error
    return tiers


def _plain_time(match: re.Match[str]) -> str:
    if not match["time"] or match["time"].isdigit():
        return match[0]
    return f"{max(0.0, float(match['time'].replace(',', '.'))):.12f}"


def _choose_tiers(path: Path, tiers: Tiers, options: ReadOptions) -> tuple[TierNames, TierNames]:
    """The names of the tiers of phones and of text, by speaker."""
    wanted = options.tier
    phones: TierNames
    texts = _named(tiers, _SENTENCES) or _named(tiers, _WORDS)
    if wanted is not None:
        phones = {None: wanted} if wanted in tiers else _named(tiers, re.escape(wanted))
        if phones:
            is_text = options.prefer_text and not _named(tiers, _PHONES).items() & phones.items()
            return ({}, phones) if is_text else (phones, texts)
    elif phones := _named(tiers, _PHONES):
        return phones, texts
    elif texts:
        only_text = len(_named(tiers, _SENTENCES)) + len(_named(tiers, _WORDS)) == len(tiers)
        if only_text or options.prefer_text:
            return {}, texts
    elif _hold_utterances(tiers) or (options.prefer_text and len(tiers) == 1):
        return {}, {name: name for name in tiers if name.lower() != "notes"}
    elif len(tiers) == 1:
        return {None: next(iter(tiers))}, {}
    listed = ", ".join(map(repr, tiers)) or "none"
    problem = f"has no one tier named {wanted!r}" if wanted else "has no one tier of phones"
    raise InputError(f"{path} {problem}; choose with --tier (interval tiers: {listed})")


def _named(tiers: Tiers, kind: str) -> TierNames:
    """Tiers called `kind` or `speaker - kind`, by speaker. Empty if a speaker has two."""
    pattern = re.compile(rf"(?:(?P<speaker>.+) - )?(?:{kind})", re.IGNORECASE)
    matches = [match for name in tiers if (match := pattern.fullmatch(name))]
    chosen: TierNames = {match["speaker"]: match.string for match in matches}
    return chosen if len(chosen) == len(matches) else {}


def _hold_utterances(tiers: Tiers) -> bool:
    """Some utterances are one word, but a tier of words or phones would outnumber the rest."""
    texts = [each.label for tier in tiers.values() for each in tier if not _is_pause(each.label)]
    return bool(texts) and sum(len(text.split()) > 1 for text in texts) >= len(texts) / 3


def _is_pause(text: str) -> bool:
    """`noise`, `pause` and the like are also words, and in a tier of text they are meant so."""
    return is_silence(text) and not (text.isalpha() and len(text) > 3)
