"""Any fitted classifier as graph nodes. A new type needs a function and a row in `MEMBERS`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import (
    ExtraTreesClassifier,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression, Perceptron, RidgeClassifier, SGDClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC, LinearSVC, NuSVC
from sklearn.tree import DecisionTreeClassifier

from edgecombo_export.fusion import fuse_many_logits, tempered
from edgecombo_export.graph import Value
from edgecombo_export.layers import Layer, Network, mlp_layers
from edgecombo_export.table import trees
from edgecombo_export.table.calibration import add_calibrated
from edgecombo_export.table.fallback import inline
from edgecombo_export.table.features import RowTensor, TableFeatures, dense
from edgecombo_export.table.neighbours import add_knn
from edgecombo_export.table.networks import add_float64, add_logits, add_weighted_sum
from edgecombo_export.table.outputs import ClassifierOutputs
from edgecombo_export.table.structure import (
    EnsembleParts,
    as_float64,
    ensemble_parts,
    probabilities_of,
    unwrap,
)
from edgecombo_export.table.svm import add_svc
from edgecombo_export.table.transformers import refuse_text, transformed
from edgecombo_runtime.errors import ExportError

SOFTMAX_LINEAR = (LogisticRegression, LinearDiscriminantAnalysis)
OTHER_LINEAR = (LinearSVC, RidgeClassifier, Perceptron, SGDClassifier)
TAKE_TEXT = (HistGradientBoostingClassifier, CalibratedClassifierCV)


def add_classifier(estimator: Any, features: TableFeatures) -> ClassifierOutputs:
    return _add_core(*_reach(estimator, features))


@contextmanager
def naming(member: str) -> Iterator[None]:
    try:
        yield
    except ExportError as error:
        raise ExportError(f"member {member!r}: {error}") from error


def _reach(estimator: Any, features: TableFeatures) -> tuple[Any, TableFeatures]:
    steps, core = unwrap(estimator)
    for step in steps:
        features = transformed(features, step)
    if not (ensemble_parts(core) or isinstance(core, TAKE_TEXT)):
        refuse_text(features, core)
    return core, features


def _add_core(core: Any, features: TableFeatures) -> ClassifierOutputs:
    if ensemble := ensemble_parts(core):
        if hasattr(core, "fusion_"):
            features = replace(features, sample=as_float64(features.sample))
        return _add_ensemble(ensemble, features, len(core.classes_))
    if network := _network(core, features):
        outputs = ClassifierOutputs.of_logits(add_logits(features.source, [network]))
        wide = features.build.work == np.float64
        return replace(
            outputs, scores_float64=add_float64(features.source, network) if wide else None
        )
    convert = next((add for kind, add in MEMBERS.items() if isinstance(core, kind)), None)
    return (convert and convert(core, features)) or _add_fallback(core, features)


def _add_ensemble(
    ensemble: EnsembleParts, features: TableFeatures, classes: int
) -> ClassifierOutputs:
    """Networks that read the same rows go side by side, after the other members."""
    graph = features.build.graph
    logits: list[Value] = []
    order: list[int] = []
    networks: dict[str, tuple[RowTensor, dict[int, Network]]] = {}
    for index, (name, member) in enumerate(ensemble.members.items()):
        temperature = float(ensemble.temperatures[index])
        with naming(name):
            core, seen = _reach(member, features)
            if network := _network(core, seen):
                _, group = networks.setdefault(seen.source.value.name, (seen.source, {}))
                group[index] = tempered(network, temperature)
                continue
            outputs = _add_core(core, seen)
        own = outputs.choice if ensemble.by_label and outputs.choice else outputs.logits
        logits.append(own if temperature == 1 else own * (1 / temperature))
        order.append(index)
    for source, group in networks.values():
        only_members = len(group) == len(ensemble.members) and ensemble.rule == "sum"
        if only_members and (
            fused := add_weighted_sum(source, [*group.values()], ensemble.weights)
        ):
            return ClassifierOutputs.of_probabilities(fused)
        logits.append(add_logits(source, [*group.values()]))
        order += group
    features.build.holds(len(order) * classes * (classes if ensemble.rule == "borda" else 1))
    with graph.stage("fusion"):
        joined = graph.op("Concat", *logits, axis=1) if len(logits) > 1 else logits[0]
        return ClassifierOutputs.of_probabilities(
            fuse_many_logits(joined, ensemble.rule, ensemble.weights[order], classes)
        )


def _network(core: Any, features: TableFeatures) -> Network | None:
    """An MLP or a linear model as layers that read `features.source`."""
    linear = isinstance(core, OTHER_LINEAR) and not hasattr(core, "predict_proba")
    if hasattr(core, "coefs_") and hasattr(core, "out_activation_"):
        layers = mlp_layers(core)
    elif linear or isinstance(core, SOFTMAX_LINEAR):
        weights = np.atleast_2d(dense(core.coef_)).T
        bias = np.broadcast_to(core.intercept_, weights.shape[1])
        halves = [-0.5, 0.5] if len(core.classes_) == 2 else 1
        layers = [Layer(weights * halves, bias * halves)]
    else:
        return None
    return [layers[0].after_scaling(*features.affine()), *layers[1:]]


def _add_gaussian_bayes(model: GaussianNB, features: TableFeatures) -> ClassifierOutputs:
    """In float64: a feature that was constant in a class gives it terms of a billion and more."""
    constant = features.build.graph.constant
    centre = model.theta_.mean(axis=0, dtype=np.float64)
    means, variances = model.theta_ - centre, model.var_.astype(np.float64)
    bias = np.log(model.class_prior_) - (np.log(variances) + means**2 / variances).sum(axis=1) / 2
    x = features.shifted(centre, np.float64)
    linear = x.op("Gemm", constant((means / variances).T, np.float64), constant(bias, np.float64))
    logits = linear - (x * x) @ constant(0.5 / variances.T, np.float64)
    below_best = (logits - logits.op("ReduceMax", axes=[1])).cast(np.float32)
    return replace(ClassifierOutputs.of_logits(below_best), scores=None, scores_float64=logits)


def _add_fallback(core: Any, features: TableFeatures) -> ClassifierOutputs:
    if not hasattr(core, "predict_proba") and hasattr(core, "decision_function"):
        scores = core.decision_function(features.sample)
        binary = scores.ndim == 1
        value, dtype = inline(core, features, np.outer(scores, [-1, 1]) if binary else scores)
        value = features.build.cast(value, dtype, np.float32)
        return ClassifierOutputs.of_logits(value * 0.5 if binary else value)
    value, dtype = inline(core, features, probabilities_of(core, features.sample))
    return ClassifierOutputs.of_probabilities(features.build.cast(value, dtype, np.float32))


MEMBERS: dict[Any, Callable[[Any, TableFeatures], ClassifierOutputs | None]] = {
    (SVC, NuSVC): add_svc,
    KNeighborsClassifier: add_knn,
    GaussianNB: _add_gaussian_bayes,
    (DecisionTreeClassifier, RandomForestClassifier, ExtraTreesClassifier): trees.add_forest,
    GradientBoostingClassifier: trees.add_gradient_boosting,
    HistGradientBoostingClassifier: trees.add_histogram_boosting,
    CalibratedClassifierCV: partial(add_calibrated, add_classifier),
}
