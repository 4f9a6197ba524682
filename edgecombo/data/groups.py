"""Speakers' groups, such as children, women and men: from a table, or from age and gender."""

import math
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from edgecombo.data.columns import NAMES, Columns, cells, find_columns
from edgecombo.data.numbers import as_number
from edgecombo.data.recording import Tally, composed
from edgecombo.data.tables import TextTable, read_table

ADULT_YEARS = 18
_GENDERS = {
    **dict.fromkeys(["f", "female", "woman", "female_feminine"], "female"),
    **dict.fromkeys(["m", "male", "man", "male_masculine"], "male"),
}
_ADULTS = {"female": "woman", "male": "man"}


def group_of(age: str, gender: str) -> str | None:
    """An age is in years, or a decade as Common Voice writes it. Either may be empty."""
    age, sex = age.lower(), _GENDERS.get(gender.lower(), "")
    if age == "teens":
        return "teenager"
    # Speech therapists write six years and four months as 6;4.
    years = as_number(re.split(r"[;:]| ?y", age)[0])
    if age == "child" or years < ADULT_YEARS:
        return "child"
    if age == "adult" or age.endswith("ties") or years < math.inf:
        return _ADULTS.get(sex, "adult")
    return sex or None


def groups_in(table: TextTable, columns: Columns) -> list[str | None]:
    """Each row's group: as given, or else by age and gender."""
    if "group" in columns:
        return [name or None for name in same_spelling(cells(table, columns, "group"))]
    ages, genders = (cells(table, columns, role) for role in ("age", "gender"))
    return list(map(group_of, ages, genders, strict=True))


def read_groups(path: Path, encoding: str | None, tally: Tally) -> dict[str, str]:
    """Each listed speaker's group, which is empty if the table gives none."""
    table = read_table(path, expected=NAMES["speaker"], encoding=encoding)
    tally.remarks += table.notes
    columns = find_columns(table, ["speaker", "group", "age", "gender"])
    speakers = same_spelling(table.text(columns.get("speaker", "speaker")))
    groups: dict[str, str] = {}
    for row, (speaker, group) in enumerate(zip(speakers, groups_in(table, columns), strict=True)):
        if groups.setdefault(speaker, group or "") != (group or ""):
            raise table.error(row, f"the speaker {speaker!r} is given a second group")
    return groups


def match_speakers(speakers: Iterable[str], groups: Mapping[str, str]) -> dict[str, str]:
    """The group of each speaker who is listed, in any case. A spreadsheet saves 0012 as 12."""
    listed = {name.casefold(): group for name, group in groups.items()}
    found = {}
    for speaker in speakers:
        spellings = (speaker.casefold(), speaker.casefold().lstrip("0") or "0")
        if (name := next((each for each in spellings if each in listed), None)) is not None:
            found[speaker] = listed[name]
    return found


def same_spelling(names: list[str]) -> list[str]:
    """`Ann` and `ann` are one speaker, and `Child` and `child` one group, spelled as at first."""
    first: dict[str, str] = {}
    return [first.setdefault(name.casefold(), name) for name in map(composed, names)]
