"""Which column of a manifest holds what, under the names that other tools give them."""

import re
from collections.abc import Iterable

from edgecombo.data.tables import TextTable
from edgecombo_runtime.errors import InputError

# The name of the table's column for each role that it fills.
Columns = dict[str, str]

_UNITS = ("", "_s", "_sec", "_secs", "_seconds", "_ms")


def _times(*names: str) -> list[str]:
    return [name + time + unit for name in names for time in ("", "_time") for unit in _UNITS]


def _people(*names: str) -> list[str]:
    return [name + ending for name in names for ending in ("", "_id", "_name")]


# For each role, its names in order of preference.
NAMES = {
    "path": [
        *("path", "file", "file_name", "file_path", "audio", "audio_path", "audio_file"),
        *("audio_filepath", "wav", "wav_path", "wav_file", "wav_filename"),
    ],
    "label": ["label", "phone", "phoneme", "sound", "class"],
    "text": ["text", "sentence", "transcript", "transcription", "wrd", "words", "prompt"],
    "speaker": _people("speaker", "spk", "spkr", "client", "talker", "subject", "participant")
    + _people("person", "reader")
    + ["child_id", "user_id"],
    "start": [*_times("start", "begin", "onset"), "tmin", "xmin"],
    "end": [*_times("end", "stop"), "tmax", "xmax"],
    "offset": _times("offset"),
    "duration": _times("duration", "dur"),
    "channel": ["channel"],
    "group": ["group", "speaker_group"],
    "age": ["age", "speaker_age", "age_years"],
    "gender": ["gender", "sex", "speaker_gender", "speaker_sex"],
}
# If no column fills the role, one with such a word in its name may be meant to.
_HINTS = {
    "speaker": {"speaker", "speakers", "spk", "spkr", "talker", "subject", "participant"},
    "start": {"start", "starts", "begin", "beg", "onset", "t0"},
    "end": {"end", "ends", "stop", "finish", "until", "offset", "t1"},
}
# These words say so only as the whole name, or beside a unit.
_WEAK_HINTS = {"speaker": ["voice", "child", "user", "who"], "start": ["from"], "end": ["to"]}


def find_columns(table: TextTable, roles: Iterable[str] = NAMES) -> Columns:
    """Case, spaces and punctuation in a name do not count: `Start (s)` is `start_s`."""
    present = {"".join(words_of(name)): name for name in reversed(table.columns)}
    columns = {}
    for role in roles:
        spellings = (name.replace("_", "") for name in NAMES[role])
        if found := next((present[name] for name in spellings if name in present), None):
            columns[role] = found
    # `offset` is the end beside an `onset`, and the start beside a `duration`.
    if offset := columns.pop("offset", None):
        columns.setdefault("end" if "start" in columns else "start", offset)
    return columns


def check_understood(table: TextTable, columns: Columns) -> None:
    """Passing over a column of speakers or times would give a wrong result in silence."""
    filled = {*columns, *(["end"] if "duration" in columns else [])}
    for name in table.others(*columns.values()):
        for role, hints in _HINTS.items():
            words = [word for word in words_of(name) if f"_{word}" not in (*_UNITS, "_time")]
            hinted = hints.intersection(words) or " ".join(words) in _WEAK_HINTS[role]
            if hinted and role not in filled:
                unit = "" if role == "speaker" else ", in seconds"
                raise InputError(
                    f"{table.path}: if the column {name!r} holds each row's {role}, call it "
                    f"{role!r}{unit}; if not, remove it"
                )


def cells(table: TextTable, columns: Columns, role: str) -> list[str]:
    """All empty if no column fills the role."""
    return table.text(columns[role], allow_empty=True) if role in columns else [""] * len(table)


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
