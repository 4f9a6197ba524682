"""Naming an audio format by its first bytes, since files are often misnamed and pipes unnamed."""

import re
from typing import NamedTuple

# Enough to hold the first few frames of a format that has no header.
HEAD_BYTES = 6000


class Container(NamedTuple):
    """`demuxer` is FFmpeg's name for it. `libsndfile` says whether that library may read it."""

    name: str
    signature: bytes
    demuxer: str
    libsndfile: bool


def _frames(sync: bytes) -> bytes:
    """Any two bytes may also be a sample of raw PCM, so they must recur, as frames do."""
    return rb"(%b)(?:.{8,1900}?\1){3}" % sync


CONTAINERS = (
    Container("WAV", rb"(RIFF|RIFX|RF64|BW64).{4}WAVE", "wav", True),
    Container("Wave64", rb"riff\x2e\x91", "w64", True),
    Container("FLAC", rb"fLaC", "flac", True),
    Container("Ogg", rb"OggS", "ogg", True),
    Container("MP3", rb"ID3[\2-\4]", "mp3", True),
    Container("MP3", _frames(rb"\xff[\xe2\xe3\xf2-\xf5\xfa-\xfd]"), "mp3", True),
    Container("AIFF", rb"FORM", "aiff", True),
    Container("NIST SPHERE", rb"NIST", "nistsphere", True),
    Container("Sun AU", rb"\.snd", "au", True),
    Container("CAF", rb"caff", "caf", True),
    Container("MP4 (m4a)", rb".{4}(ftyp|moov|mdat|styp)", "mov", False),
    Container("WebM", rb"\x1a\x45\xdf\xa3", "matroska", False),
    Container("AAC", _frames(rb"\xff[\xf0\xf1\xf8\xf9]"), "aac", False),
    Container("AMR", rb"#!AMR", "amr", False),
    Container("WMA", rb"\x30\x26\xb2\x75", "asf", False),
    Container("WavPack", rb"wvpk", "wv", False),
    Container("AVI", rb"RIFF.{4}AVI ", "avi", False),
    Container("MPEG-TS", rb"G\x40[\0\x11][\x10-\x1f]\0", "mpegts", False),
    Container("FLV", rb"FLV\x01", "flv", False),
)


def identify(head: bytes) -> Container | None:
    return next((each for each in CONTAINERS if re.match(each.signature, head, re.DOTALL)), None)


def may_be_frames(head: bytes) -> bool:
    """Whether `identify` needs `HEAD_BYTES` to tell. Otherwise 12 are enough."""
    return bool(re.match(rb"\xff[\xe2-\xfd]", head))
