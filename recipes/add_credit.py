"""Copies a model card's credit into the model, so that it travels with every file made from it.

Usage: python recipes/add_credit.py MODEL CARD.md OUT.onnx
"""

import re
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.limits import Budget
from edgecombo_export.speech.reader import read_speech
from edgecombo_export.speech.verification import Reference
from edgecombo_export.speech.writer import draft_speech
from edgecombo_runtime import load


def main(source: str, card: str, out: str) -> None:
    credit = " ".join(re.findall(r"^> (.*)", Path(card).read_text("utf-8"), re.MULTILINE))
    model = read_speech(source)
    samples = np.random.default_rng(0).normal(size=48000) * np.sin(np.arange(48000) / 900) ** 4 / 9
    references = [Reference(samples, load(source).analyse(samples).probabilities)]
    draft = draft_speech(replace(model, metadata={**model.metadata, "credit": credit}), references)
    price(draft, Budget())
    draft.write(out)


if __name__ == "__main__":
    if len(sys.argv) != 4:
        sys.exit(__doc__)
    main(*sys.argv[1:])
