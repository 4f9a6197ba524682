"""Several corpora as one: speakers stay apart, labels are matched, and groups are given out."""

import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from edgecombo.data.groups import match_speakers
from edgecombo.data.labelmaps import labels_of, match_labels, with_labels
from edgecombo.data.locating import absolute
from edgecombo.data.recording import Recording, Tally
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.speech.sounds import without_stress

# Each corpus's recordings, under a short name for it.
Corpora = dict[str, list[Recording]]

_STRESSED_VOWEL = re.compile(r"[AEIOU][AEHORWY][012]", re.IGNORECASE)


def corpus_names(roots: list[Path]) -> list[str]:
    """Each path without the folders that all of them share."""
    paths = [absolute(root) for root in roots]
    common = os.path.commonpath([path.parent for path in paths])
    return [path.relative_to(common).as_posix() for path in paths]


def joined(corpora: Corpora, tally: Tally) -> list[Recording]:
    """With several corpora, each recording's and speaker's name starts with its corpus's."""
    if len(corpora) == 1:
        return next(iter(corpora.values()))
    return [
        replace(r, name=f"{name}/{r.name}", speaker=r.speaker and f"{name}/{r.speaker}")
        for name, recordings in _with_common_labels(corpora, tally).items()
        for r in recordings
    ]


def with_groups(corpora: Corpora, groups: Mapping[str, str], path: Path, tally: Tally) -> Corpora:
    """A listed group replaces the corpus's own. A name may start with that of its corpus."""
    speakers = {
        name: list(dict.fromkeys(each.speaker for each in recordings if each.speaker))
        for name, recordings in corpora.items()
    }
    found = {name: match_speakers(own, groups) for name, own in speakers.items()}
    shares = {name: len(found[name]) / max(len(own), 1) for name, own in speakers.items()}
    result = {}
    for name, recordings in corpora.items():
        # Corpora number their speakers alike, so a table for one fits a few of another by chance.
        if shares[name] < max(shares.values()) / 4 and all(map(str.isdigit, found[name])):
            found[name] = {}
        found[name] |= {s: groups[f"{name}/{s}"] for s in speakers[name] if f"{name}/{s}" in groups}
        result[name] = [
            replace(each, group=found[name].get(each.speaker or "") or each.group)
            for each in recordings
        ]
        if any(found[name].values()):
            for speaker in dict.fromkeys(r.speaker for r in result[name] if not r.group):
                tally.add(f"Speakers with no group in {path}", speaker or "unnamed")
    if not any(found.values()):
        example = next((own[0] for own in speakers.values() if own), None)
        cause = f"such as {example!r}" if example else "since its folders are labels"
        raise InputError(f"{path} gives a group to none of the corpus's speakers, {cause}")
    return result


def _with_common_labels(corpora: Corpora, tally: Tally) -> Corpora:
    """Spellings come from the first corpus that has a label; those without stress go first."""
    labels = {name: labels_of(recordings) for name, recordings in corpora.items()}
    stressed = {name: any(without_stress(x) != x for x in own) for name, own in labels.items()}
    result, known = dict(corpora), set[str]()
    for name in sorted(corpora, key=stressed.__getitem__):
        own = labels[name]
        # Where case tells two sounds apart, as in SAMPA, each keeps its spelling.
        cases = Counter(label.lower() for label in own)
        targets = known | {label for label in own if cases[label.lower()] > 1}
        if known and not any(without_stress(label) != label for label in known):
            # If the others mark no stress, drop it also from vowels that only this corpus has.
            vowels = map(without_stress, filter(_STRESSED_VOWEL.fullmatch, own))
            targets |= set(match_labels(vowels, targets).values())
        for label, spelling in sorted(match_labels(own, targets).items()):
            if spelling != label:
                tally.add("Labels respelled as in another corpus", f"{label!r} as {spelling!r}")
        result[name] = with_labels(corpora[name], targets)
        known |= labels_of(result[name])
    return result
