"""A trained speech model's parts, as the peers take them: tables, estimators and sessions."""

import logging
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

from edgecombo_export.fusion import tempered
from edgecombo_export.speech import features, frontend, tracker, warping
from speech_peers import WINDOW, NumpyStack, Session


def front_end_tables(trained):
    """For a model with the default layout: real-time VTLN and an encoder of one stage."""
    hz = np.arange(WINDOW // 2 + 1) * frontend.SAMPLE_RATE / WINDOW
    band_mels = frontend.OVERSAMPLING * np.diff(frontend.CHANNEL_MELS)[0]
    triangles = np.maximum(
        1 - abs(frontend.mel(hz)[:, None] - frontend.CHANNEL_MELS) / band_mels, 0
    )
    shape = trained.system.features.tracker.shape
    positions = np.stack([warping.band_positions(shape, knot) for knot in warping.KNOTS])
    memories = trained.system.features.memory, trained.system.encoder[0].memory
    settling, first, settled = (
        1 / rate - 1 for rate in (tracker.SETTLING_RATE, tracker.FIRST_RATE, tracker.SETTLED_RATE)
    )
    arrays = {
        "window": np.hanning(WINDOW + 1)[:-1] / 32768,
        "filters": np.repeat(triangles, 2, axis=0) / frontend.POWER_FLOOR,
        "positions": positions,
        "slopes": np.diff(positions, axis=0) / np.diff(warping.KNOTS)[:, None],
    }
    return {name: np.array(array, np.float32) for name, array in arrays.items()} | {
        "memories": [(memory.channels, memory.transition) for memory in memories],
        "band_mean": features.BAND_MEAN,
        "channels": np.arange(frontend.CHANNELS, dtype=float),
        "knots": warping.KNOTS.tolist(),
        "odds": (settling, first, float(np.log(settled / first))),
        "gate_slope": tracker.GATE_SLOPE,
    }


def estimators(trained):
    """Regressor, gate, encoder and `VotingClassifier`, with scalers and temperatures folded in."""
    system = trained.system
    [((first, *rest), _)] = system.encoder
    members = [
        (f"member{index}", _estimator(MLPClassifier, tempered(*pair)))
        for index, pair in enumerate(zip(system.members, system.fusion.temperatures, strict=True))
    ]
    voting = VotingClassifier(
        members, voting="soft", weights=trained.fusion.weights, flatten_transform=False
    )
    voting.estimators_ = [member for _, member in members]
    voting.classes_ = voting.estimators_[0].classes_
    voting.le_ = LabelEncoder().fit(voting.classes_)
    first = first.after_scaling(features.BAND_MEAN, features.BAND_SPREAD)
    return (
        _estimator(MLPRegressor, system.features.tracker.regressor),
        _estimator(MLPClassifier, system.features.tracker.gate),
        _estimator(MLPRegressor, [first, *rest]),
        voting,
    )


def scikit_learn_stack(trained):
    calls = (getattr(each, "predict_proba", each.predict) for each in estimators(trained))
    return NumpyStack(front_end_tables(trained), *calls)


def onnx_files(trained, calibration_pcm=None):
    """skl2onnx's four files. With audio to calibrate on, the last two are static int8."""
    files = list(map(_converted, estimators(trained)))
    if calibration_pcm is None:
        return files
    sessions, seen = list(map(Session, files)), ([], [])

    def recording(index):
        return lambda rows: seen[index].append(rows) or sessions[2 + index](rows)

    tables = front_end_tables(trained)
    NumpyStack(tables, *sessions[:2], recording(0), recording(1)).whole_file(calibration_pcm)
    return [*files[:2], *map(_quantised, files[2:], seen)]


def skl2onnx_stack(trained, calibration_pcm=None):
    return NumpyStack(
        front_end_tables(trained), *map(Session, onnx_files(trained, calibration_pcm))
    )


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
