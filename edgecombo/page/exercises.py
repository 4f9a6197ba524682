"""What a learner can pick, as the data that the page's script reads."""

import unicodedata
from itertools import takewhile
from typing import Any

from edgecombo.page.english import BRIEF, PICTURES, SPELLINGS, Spelling
from edgecombo_runtime.lexicon.arpabet import normalize
from edgecombo_runtime.speech.model import SpeechModel

Exercise = dict[str, Any]


def describe_exercises(model: SpeechModel) -> dict[str, Any]:
    """The `words` and `sounds` of a words file, and how to show each of its `labels`.

    An exercise names its `phrase` in the file's list, its label's `column`, or both.
    """
    spoken = [label for label in model.labels if label not in model.silence_labels]
    is_english = all(normalize(label) in SPELLINGS for label in spoken) or speaks_english(model)
    shown = {label: _spelling(label, is_english) for label in spoken}
    listed = model.metadata["words"]

    def sound(label: str) -> Exercise:
        brief = is_english and normalize(label) in BRIEF
        return shown[label]._asdict() | {"column": model.labels.index(label), "brief": brief}

    words = []
    for index, (text, parts) in enumerate(
        zip(listed["phrases"], listed["pronunciations"], strict=True)
    ):
        picture, letters = _split_picture(text)
        word = {"letters": letters, "example": "", "picture": picture}
        if listed["whole"][index] and len(parts) == 1:
            word = sound(parts[0][0][0]) | ({"picture": picture} if picture else {})
        word["picture"] = word["picture"] or PICTURES.get(letters.lower(), "")
        words.append(word | {"phrase": index, "whole": listed["whole"][index]})

    order = {phone: place for place, phone in enumerate(SPELLINGS)} if is_english else {}
    spoken.sort(key=lambda label: order.get(normalize(label), len(order)))
    # Where every phrase is a label, the labels are not the sounds of words.
    sounds = [] if all(listed["whole"]) else list(map(sound, spoken))
    labels = {label: spelling._asdict() for label, spelling in shown.items()}
    return {"words": words, "sounds": sounds, "labels": labels}


def speaks_english(model: SpeechModel) -> bool:
    """Whether it has every English phone, and so can hear any English word."""
    return set(map(normalize, model.labels)).issuperset(SPELLINGS)


def _spelling(label: str, is_english: bool) -> Spelling:
    own = Spelling(label.replace("_", " "), "")
    return SPELLINGS.get(normalize(label), own) if is_english else own


def _split_picture(text: str) -> tuple[str, str]:
    """An emoji before a word is its picture."""
    if unicodedata.category(text[0]) != "So":
        return "", text
    picture = "".join(takewhile(lambda part: not (part.isalnum() or part.isspace()), text))
    letters = text.removeprefix(picture).strip()
    return (picture, letters) if letters else ("", text)
