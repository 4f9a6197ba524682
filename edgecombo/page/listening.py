"""The page's model: a words file that also scores every sound at every hop."""

from edgecombo.page.english import FIRST_WORDS
from edgecombo.page.exercises import speaks_english
from edgecombo_export.draft import Draft
from edgecombo_export.graph import Value
from edgecombo_export.phrase_search import add_columns
from edgecombo_export.words import Opened, add_words
from edgecombo_runtime.speech.model import SpeechModel
from edgecombo_runtime.speech.phrases import Texts
from edgecombo_runtime.speech.reading import Pronouncing
from edgecombo_runtime.speech.scorer import Curve


class _Reopened(Opened):
    """Its new names differ from those inside the search's loop too."""

    def fresh_name(self) -> str:
        return f"{super().fresh_name()}_page"


def practice_model(
    model: SpeechModel, words: Texts = None, pronunciations: Pronouncing = None
) -> SpeechModel:
    """Without `words`: the file's own phrases, some first English words, or else its labels."""
    if words is not None or "words" not in model.metadata:
        labels = [label for label in model.labels if label not in model.silence_labels]
        words = words or (FIRST_WORDS if speaks_english(model) else labels)
        draft = add_words(model.engine.data, words, pronunciations=pronunciations)
        model = draft.load()
        draft.verify(model)
    return _with_label_scores(model)


def _with_label_scores(model: SpeechModel) -> SpeechModel:
    """Adds the output `label_scores`, which is `Curve.scores` for each label."""
    graph, curve, count = _Reopened(model.engine.data), Curve(model), len(model.labels)
    columns, _ = add_columns(Value(graph, "probabilities"), Value(graph, "activity"), curve)
    log_odds = (columns.slice(0, count, axis=1) - curve.passes) * curve.slopes
    graph.output("label_scores", log_odds.op("Sigmoid"), ["hops", count])
    scoring: Draft[SpeechModel] = Draft(graph, model.metadata, lambda _: None, version=2)
    return scoring.load()
