"""Table models against skl2onnx's export of the same estimators, on one thread.

python benchmarks/table_speed.py          on `letter`
python benchmarks/table_speed.py wide     on made-up tables of other shapes
"""

import sys
import warnings
from functools import partial

import numpy as np
import onnxruntime
from onnx.shape_inference import infer_shapes
from onnx.utils import Extractor
from skl2onnx import to_onnx
from sklearn.ensemble import VotingClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from threadpoolctl import threadpool_limits

from edgecombo.budget.counting import count_work
from edgecombo_export.graph import Graph
from edgecombo_export.table.draft import draft_table
from speech_estimators import _quantised
from table_data import made_up, print_table, read_part
from timing import Ratio, interleave

COLUMNS = ["model", "call", "ours, us a row", "floor", "against skl2onnx in float", "in int8"]
# The peer gets a batch whole or in blocks, whichever is faster.
PEER_BLOCKS = (256, 100_000)


class Session:
    """A one-thread onnxruntime session, with buffers bound beforehand for each size of input."""

    def __init__(self, onnx_bytes):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = options.inter_op_num_threads = 1
        options.log_severity_level = 3
        self._session = onnxruntime.InferenceSession(onnx_bytes, options, ["CPUExecutionProvider"])
        self._bound = {}

    def __call__(self, rows):
        inputs, call, outputs = self._bound.get(len(rows)) or self._bind(rows.copy())
        inputs[...] = rows
        call()
        return outputs.copy()

    def _bind(self, inputs):
        session, binding = self._session, self._session.io_binding()
        source, target = session.get_inputs()[0].name, session.get_outputs()[-1].name
        (outputs,) = session.run([target], {source: inputs})
        binding.bind_input(source, "cpu", 0, np.float32, inputs.shape, inputs.ctypes.data)
        binding.bind_output(target, "cpu", 0, np.float32, outputs.shape, outputs.ctypes.data)
        options = onnxruntime.RunOptions()
        options.add_run_config_entry("disable_synchronize_execution_providers", "1")
        call = partial(session._sess.run_with_iobinding, binding._iobinding, options)
        self._bound[len(inputs)] = inputs, call, outputs
        return inputs, call, outputs


def converted(pipeline):
    """skl2onnx's graph without the nodes that pick a label, and with its faster kNN."""
    options = {id(pipeline): {"zipmap": False}, KNeighborsClassifier: {"optim": "cdist"}}
    row = np.zeros((1, pipeline.n_features_in_), np.float32)
    model = to_onnx(pipeline, row, options=options, target_opset=17)
    if isinstance(pipeline[-1], KNeighborsClassifier):
        return model.SerializeToString()  # onnx cannot infer shapes past CDist.
    for tensor in model.graph.initializer:
        # The quantiser takes a bias only as a vector.
        if tensor.name.startswith("intercepts"):
            del tensor.dims[:-1]
    wanted = Extractor(infer_shapes(model)).extract_model(["X"], [model.graph.output[-1].name])
    return wanted.SerializeToString()


def networks(count, hidden, epochs):
    members = [
        (f"mlp{seed}", MLPClassifier(hidden, max_iter=epochs, random_state=seed))
        for seed in range(count)
    ]
    return VotingClassifier(members, voting="soft", flatten_transform=False)


def floor_terms():
    """Seconds for a bare onnxruntime call, and for a float multiply-add in a large product."""
    bare, product = Graph(), Graph()
    bare.output("y", bare.input("x", [1, 16]).op("Relu"), [1, 16])
    square = np.random.default_rng(0).random((256, 256), np.float32)
    product.output("y", product.input("x", [256, 256]) @ square, [256, 256])
    call, multiply = Session(bare.to_bytes()), Session(product.to_bytes())
    row = square[:1, :16].copy()
    seconds = interleave(
        {"call": lambda: [call(row) for _ in range(500)], "product": lambda: multiply(square)}
    )
    return np.median(seconds["call"]) / 500, np.median(seconds["product"]) / 256**3


def check_agreement(model, peer, rows, exact):
    """int8, and neighbours that tie, may settle a few rows differently."""
    ours, theirs = model.predict_proba(rows), peer(rows)
    if np.allclose(theirs.sum(axis=1), 1, atol=1e-3):
        close = np.abs(ours - theirs).max(axis=1) < (1e-3 if exact else 0.1)
    else:  # an SVC's decision scores
        close = model.predict(rows) == np.array(model.labels)[theirs.argmax(axis=1)]
    assert close.mean() > 0.97, f"only {close.mean():.1%} of the rows agree"


def measure(name, estimator, train, rows, *, int8=False, singles=200):
    """Table rows for one row a call and for a batch."""
    pipeline = make_pipeline(StandardScaler(), estimator).fit(*train)
    sample, rows = train[0][:1000], rows.astype(np.float32)
    files = [converted(pipeline)]
    if int8:
        files.append(_quantised(files[0], np.split(sample.astype(np.float32), 10)))
    peers = list(map(Session, files))
    precisions = ("float32", "int8") if int8 else ("float32",)
    models = {each: draft_table(pipeline, sample, each).load() for each in precisions}
    for precision, model in models.items():
        check_agreement(model, peers[0], rows, precision == "float32")
    call_seconds, multiply_add_seconds = floor_terms()
    work_seconds = count_work(models["float32"].engine.data).multiply_adds * multiply_add_seconds

    def in_blocks(predict, size, count):
        blocks = np.split(rows[:count], range(size, count, size))
        return lambda: [predict(block) for block in blocks]

    for call, count, sizes in ("one row", singles, (1,)), ("batch", len(rows), PEER_BLOCKS):
        jobs = {(i, n): in_blocks(peer, n, count) for i, peer in enumerate(peers) for n in sizes}
        jobs |= {p: in_blocks(m.predict_proba, sizes[-1], count) for p, m in models.items()}
        seconds = interleave(jobs, rounds=9)
        fastest = [
            min((seconds[index, size] for size in sizes), key=np.median)
            for index in range(len(peers))
        ]
        floor = f"{(work_seconds + call_seconds / min(sizes[-1], count)) * 1e6:.2f}"
        for precision in models:
            ours = seconds[precision]
            ratios = [Ratio.of(peer, ours) for peer in fastest] + [""] * (2 - len(peers))
            time = f"{np.median(ours) / count * 1e6:.2f}"
            yield [f"{name}, {precision}", call, time, floor * (precision == "float32"), *ratios]


def on_letter():
    train, (rows, _) = read_part("letter", "train"), read_part("letter", "test")
    yield from measure("5 MLPs of 100", networks(5, (100,), 10), train, rows, int8=True)
    yield from measure("5 MLPs of 128x128", networks(5, (128, 128), 5), train, rows, int8=True)
    yield from measure("4 MLPs of 280x280", networks(4, (280, 280), 2), train, rows, int8=True)
    yield from measure("SVC", SVC(C=10), train, rows[:200], singles=20)
    yield from measure(
        "SVC with probabilities", SVC(C=10, probability=True), train, rows[:200], singles=50
    )
    yield from measure("5-NN", KNeighborsClassifier(), train, rows[:200], singles=20)


def on_other_shapes():
    shapes = [(2, 8, 5), (200, 8, 5), (2, 1000, 5), (200, 1000, 5), (10, 64, 1), (10, 64, 20)]
    for classes, features, members in shapes:
        rows, labels = made_up(classes, features, 2000)
        name = f"{classes} classes, {features} features, {members} x MLP of 64"
        train = rows[:1000], labels[:1000]
        yield from measure(name, networks(members, (64,), 3), train, rows[1000:], int8=True)


def main(wide=False):
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        rows = on_other_shapes() if wide else on_letter()
        print_table("Table models against skl2onnx", COLUMNS, rows)


if __name__ == "__main__":
    main("wide" in sys.argv[1:])
