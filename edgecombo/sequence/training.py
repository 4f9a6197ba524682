"""`train_tagger`: from a tagged corpus to a tagger or a parser within a budget."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from edgecombo.budget.cost import price
from edgecombo.budget.limits import Budget
from edgecombo.options import AnyPath, Options, make_options
from edgecombo.pipeline import Selection, TrainingPipeline
from edgecombo.report.outcome import Outcome
from edgecombo.sequence.corpus import TaggedCorpus
from edgecombo.sequence.families import Trained, fit_members, name_of, needs_held_out, with_defaults
from edgecombo.sequence.reading import read_corpus
from edgecombo.sequence.scoring import score
from edgecombo.sequence.summary import TaggerCandidate, summarise
from edgecombo.sequence.tagger import TrainedTagger

TaggerSelection = Selection[Trained, TaggerCandidate]


def train_tagger(
    data: AnyPath, options: Options | None = None, *, budget: Budget | AnyPath | None = None
) -> Trained:
    """Train on a CoNLL-U file, a CoNLL file or, with `options.sequence`, a table of frames.

    `budget` is a `Budget`, or a device's name or TOML file, and overrides that of `options`.
    Pass the result to `export`.
    """
    options = make_options(vars(options or Options()) | ({"budget": budget} if budget else {}))
    return fit(read_corpus(Path(data), options), options)


def fit(corpus: TaggedCorpus, options: Options) -> Trained:
    return TaggerPipeline(corpus, options, scored=False).run()[0]


class TaggerPipeline(TrainingPipeline[Trained, TaggerCandidate, Trained]):
    """Sizing prunes a tagger's features, so its members all stay, and it has one precision.

    Unless it is to be `scored`, a model with no weights to choose trains only once, on all data.
    """

    def __init__(self, corpus: TaggedCorpus, options: Options, scored: bool = True) -> None:
        super().__init__(with_defaults(corpus, options))
        self.precisions = self.precisions[:1]
        self._corpus = self._training = corpus
        self._held_out: TaggedCorpus | None = None
        if scored or needs_held_out(self.options):
            training, held_out = corpus.split(options.seed)
            if held_out or needs_held_out(self.options):
                self._training, self._held_out = training, held_out

    def fit(self, precision: str) -> Trained:
        return fit_members(self._training, self.options, self._held_out)

    def evaluate(self, ensemble: Trained, precision: str) -> TaggerCandidate:
        draft, name = ensemble.draft(), name_of(self.options)
        unscored = TaggerCandidate(name, price(draft, self.budget), 0.0, model=ensemble)
        if not (held_out := self._held_out):
            return unscored
        model, agreement = draft.load(), None
        predicted = model.tag_many(held_out.inputs)
        if isinstance(ensemble, TrainedTagger) and ensemble.spec and precision == "int8":
            in_float = ensemble.draft("float32").load().tag_many(held_out.inputs)
            agreement = float(np.mean(np.concatenate(in_float) == np.concatenate(predicted)))
        scores = score(held_out, predicted, model.is_parser)
        return replace(unscored, accuracy=scores.headline, scores=scores, agreement=agreement)

    def refit(self, selection: TaggerSelection) -> Trained:
        if self._training is self._corpus:
            return selection.chosen.model
        return fit_members(self._corpus, self.options, validated=selection.chosen.model)

    def summarise(self, trained: Trained, selection: TaggerSelection) -> Outcome:
        return summarise(trained, selection.chosen, self._held_out, self.options)
