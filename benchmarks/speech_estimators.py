"""A speech model's parts, as the peers take them: tables, estimators and sessions."""

import logging
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from onnx.shape_inference import infer_shapes
from onnx.utils import Extractor
from onnxruntime import quantization
from skl2onnx import to_onnx
from sklearn.ensemble import VotingClassifier
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.preprocessing import LabelEncoder

from edgecombo_export.speech import frontend, tracker, warping
from speech_peers import WINDOW, NumpyStack, function, session


def front_end_tables(model):
    """For a model with real-time VTLN, MLP members and the sum rule."""
    hz = np.arange(WINDOW // 2 + 1) * frontend.SAMPLE_RATE / WINDOW
    band_mels = frontend.OVERSAMPLING * np.diff(frontend.CHANNEL_MELS)[0]
    triangles = np.maximum(
        1 - abs(frontend.mel(hz)[:, None] - frontend.CHANNEL_MELS) / band_mels, 0
    )
    shape = model.features.tracker.shape
    positions = np.stack([warping.band_positions(shape, knot) for knot in warping.KNOTS])
    settling, first, settled = (
        1 / rate - 1 for rate in (tracker.SETTLING_RATE, tracker.FIRST_RATE, tracker.SETTLED_RATE)
    )
    arrays = {
        "window": np.hanning(WINDOW + 1)[:-1] / 32768,
        "filters": triangles / frontend.POWER_FLOOR,
        "positions": positions,
        "slopes": np.diff(positions, axis=0) / np.diff(warping.KNOTS)[:, None],
    }
    return {name: np.array(array, np.float32) for name, array in arrays.items()} | {
        "memories": [(m.channels, m.transition, m.standard[0]) for m in _memories(model)],
        "classes": model.classes,
        "channels": np.arange(frontend.CHANNELS, dtype=float),
        "knots": warping.KNOTS.tolist(),
        "odds": (settling, first, float(np.log(settled / first))),
    }


def estimators(model):
    """The tracker, each stage of the encoder, and a `VotingClassifier` of the members."""
    *memories, last = _memories(model)
    stages = [
        _estimator(MLPRegressor, _reading(memory, stage.layers))
        for memory, stage in zip(memories, model.encoder, strict=True)
    ]
    members = [(m.name, _estimator(MLPClassifier, _reading(last, m.layers))) for m in model.members]
    weights = np.array([member.weight for member in model.members])
    voting = VotingClassifier(members, voting="soft", weights=weights, flatten_transform=False)
    voting.estimators_ = [member for _, member in members]
    voting.classes_ = voting.estimators_[0].classes_
    voting.le_ = LabelEncoder().fit(voting.classes_)
    vote = voting if members[1:] else voting.estimators_[0]
    return [_estimator(MLPRegressor, model.features.tracker.layers), *stages, vote]


def scikit_learn_stack(model):
    calls = (getattr(each, "predict_proba", each.predict) for each in estimators(model))
    return NumpyStack(front_end_tables(model), list(map(function, calls)))


def onnx_files(model, pcm):
    """skl2onnx's files, by precision. As in our int8 files, the tracker stays float."""
    files = list(map(_converted, estimators(model)))
    seen = [[] for _ in files]

    def recording(network, batches):
        def bind(x, y):
            call = network(x, y)
            return lambda: (batches.append(x.copy()), call())

        return bind

    networks = list(map(recording, map(session, files), seen, strict=True))
    NumpyStack(front_end_tables(model), networks).whole_file(pcm)
    return {
        "float32": files,
        "int8": [files[0], *map(_quantised, files[1:], seen[1:], strict=True)],
    }


def _memories(model):
    return [model.features.memory, *(stage.memory for stage in model.encoder)]


def _reading(memory, layers):
    """The network that reads the peer's form of this memory: unscaled, and tap by tap."""
    first = layers[0].after_scaling(*memory.standard)
    order = np.arange(memory.width).reshape(memory.channels, -1).T.ravel()
    return [replace(first, weights=first.weights[order]), *layers[1:]]


def _estimator(kind, layers):
    """A scikit-learn MLP with these weights."""
    *hidden, outputs = (len(layer.bias) for layer in layers)
    mlp, rows = kind(hidden_layer_sizes=hidden), np.zeros((2, len(layers[0].weights)), np.float32)
    if kind is MLPClassifier:
        mlp.partial_fit(rows, [0, 1], classes=range(max(outputs, 2)))
    else:
        mlp.partial_fit(rows, np.zeros((2, outputs)).squeeze())
    mlp.coefs_ = [layer.weights.astype(np.float32) for layer in layers]
    mlp.intercepts_ = [layer.bias.astype(np.float32) for layer in layers]
    return mlp


def _converted(estimator):
    """Without the nodes that pick a label, which nothing here reads."""
    rows = np.zeros((1, estimator.n_features_in_), np.float32)
    options = {"zipmap": False} if hasattr(estimator, "classes_") else None
    model = to_onnx(estimator, rows, options=options, target_opset=17)
    for tensor in model.graph.initializer:
        # The quantiser takes a bias only as a vector.
        if tensor.name.startswith("intercepts"):
            del tensor.dims[:-1]
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "rows"
    wanted = Extractor(infer_shapes(model)).extract_model(["X"], [model.graph.output[-1].name])
    return wanted.SerializeToString()


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, batches):
        self._feeds = ({"X": rows} for rows in batches)

    def get_next(self):
        return next(self._feeds, None)


def _quantised(onnx_bytes, batches):
    """onnxruntime's own recipe: fuse, then quantise each product by channel."""
    logging.getLogger().setLevel(logging.ERROR)
    with TemporaryDirectory() as folder:
        plain, fused, int8 = (Path(folder) / f"{name}.onnx" for name in ("plain", "fused", "int8"))
        plain.write_bytes(onnx_bytes)
        quantization.quant_pre_process(plain, fused, skip_symbolic_shape=True)
        quantization.quantize_static(
            fused,
            int8,
            _Batches(batches),
            op_types_to_quantize=["Gemm", "MatMul", "Relu"],
            per_channel=True,
            reduce_range=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return int8.read_bytes()
