import numpy as np

from edgecombo.sequence import brill
from edgecombo.sequence.brill import brill_tags, learn_brill, without_rare_words
from edgecombo.sequence.corpus import TaggedCorpus
from sequence import toy


def accuracy(tagger, corpus):
    return (brill_tags(tagger, corpus) == corpus.truth).mean()


def test_rules_learn_unknown_words_and_context():
    tagger, test = learn_brill(toy.words(150)), toy.words(100, seed=1)
    assert accuracy(tagger, test) > 0.99
    assert {rule.unknown_only for rule in tagger.rules} == {0, 1}


def test_the_incremental_counts_pick_the_rule_that_a_full_search_picks(monkeypatch):
    clean, rng = toy.words(70), np.random.default_rng(0)
    noisy = [[rng.choice(clean.labels) if rng.random() < 0.3 else t for t in s] for s in clean.tags]
    next_rule, gains = brill._RuleLearner.next_rule, []

    def best_gain(learner):
        tags, truth, best = learner._tags, learner._truth, 0
        for feature, a, b in learner._forms:
            seen = {}
            for at in np.flatnonzero(learner._in_scope).tolist():
                condition = learner._keys[feature, at], tags[at], tags[at + a], tags[at + b]
                seen.setdefault(condition, []).append(truth[at])
            for (_, source, _, _), wanted in seen.items():
                best = max(best, max(map(wanted.count, wanted)) - wanted.count(source))
        return best

    def checked(learner, min_gain):
        expected, before = best_gain(learner), learner._is_wrong.sum()
        rule = next_rule(learner, min_gain)
        gains.append((before - learner._is_wrong.sum(), expected if expected >= 2 else 0))
        return rule

    monkeypatch.setattr(brill._RuleLearner, "next_rule", checked)
    learn_brill(TaggedCorpus.of(clean.inputs, noisy, clean.schema))
    assert len(gains) > 6 and all(found == expected for found, expected in gains)


def test_copies_of_a_sentence_do_not_make_its_words_look_common():
    corpus = toy.words(60)
    tagger = learn_brill(corpus.take(np.repeat(np.arange(60), 3)))
    assert accuracy(tagger, toy.words(100, seed=1)) > 0.97


def test_boosting_judges_a_tagger_without_the_words_that_it_saw_once():
    corpus = toy.words(60)
    tagger = learn_brill(corpus)
    words = [word for sentence in corpus.inputs for word in sentence]
    common = {word for word in words if words.count(word) > 1}
    assert len(without_rare_words(tagger, corpus).words) == len(common) < len(tagger.words)
