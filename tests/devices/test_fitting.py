"""The cost model, and the choice of a model by it."""

from itertools import pairwise

import numpy as np
import pytest

from edgecombo.budget.cost import Cost, cost_of_file, price
from edgecombo.budget.counting import Work
from edgecombo.budget.devices import find_device
from edgecombo.budget.fitting import RESERVE_BYTES, Candidate, choose, widest
from edgecombo.budget.limits import Budget, Hardware
from edgecombo.budget.tradeoff import add_tradeoff
from edgecombo.report.outcome import Outcome
from edgecombo_export.dense import add_network
from edgecombo_export.draft import Draft
from edgecombo_export.graph import Graph
from edgecombo_export.int8 import quantise_networks
from edgecombo_export.layers import Layer
from edgecombo_runtime.errors import BudgetError
from edgecombo_runtime.profiling.fresh_process import measure_fresh_process


def network_draft(width, int8=False):
    random, graph = np.random.default_rng(0), Graph()
    x = graph.input("features", ["rows", 30])
    layers = [
        Layer(random.random(s), random.random(s[1]), "relu") for s in pairwise((30, width, 5))
    ]
    if int8:
        (layers,) = quantise_networks([layers], random.random((4, 30)))
    graph.output("probabilities", add_network(x, layers), ["rows", 5])
    return Draft(graph, {"kind": "table", "labels": list("abcde")}, print)


def candidate(size_kb, accuracy, int8=False):
    return Candidate(f"{size_kb} kB", Cost("table", size_kb * 1000, Work(nodes=9)), accuracy, int8)


@pytest.mark.parametrize("int8", [False, True])
def test_counts_match_the_arithmetic(int8):
    draft = network_draft(100, int8)
    cost = price(draft, Budget())
    expected = 30 * 100 + 100 * 5
    assert cost.work.int8_multiply_adds == (expected if int8 else 0)
    assert cost.work.multiply_adds == draft.metadata["counted"]["multiply_adds"] == expected
    assert cost.size_bytes == len(draft.to_bytes())
    assert price(draft, Budget()) == cost


def test_work_that_is_folded_at_load_is_not_counted():
    graph = Graph()
    table = graph.constant(np.ones((8, 200))) @ np.ones((200, 3))
    graph.output("y", graph.input("x", ["rows", 8]) @ table, ["rows", 3])
    assert cost_of_file(graph.to_bytes(), "table").work.multiply_adds == 8 * 3


def test_a_recurrent_member_is_counted():
    graph, weights = Graph(), np.ones((1, 4 * 6, 10))
    x = graph.input("x", ["hops", 1, 10])
    graph.output("y", x.op("LSTM", weights, weights[..., :6], hidden_size=6), ["hops", 1, 1, 6])
    assert cost_of_file(graph.to_bytes(), "speech").work.multiply_adds == 4 * 6 * (10 + 6)


@pytest.mark.parametrize("size_bytes", [2_000, 7_777, 60_000])
def test_the_widest_fits_and_the_next_does_not(size_bytes):
    budget = Budget(size_bytes)
    width = widest(network_draft, range(1, 10**7), budget)
    sizes = [price(network_draft(each), budget).size_bytes for each in (width, width + 1)]
    assert sizes[0] <= size_bytes - RESERVE_BYTES < sizes[1]


def test_the_widest_stops_at_the_last_width():
    assert widest(network_draft, [2, 4, 8], Budget()) == 8


def test_a_slow_device_gets_a_narrower_model():
    fast, slow = (
        widest(
            network_draft,
            range(8, 4000, 8),
            Budget(10**6, 400, hardware=find_device(name).budget.hardware),
        )
        for name in ("rpi-5", "rpi-zero-2w")
    )
    assert slow < fast


@pytest.mark.parametrize(
    ("budget", "message"),
    [
        (Budget(max_size_bytes=500), r"file size is [\d.]+ kB, over the limit of 500 bytes$"),
        (Budget(max_latency_us=1), r"estimated time is [\d.]+ us, over the limit of 1 us$"),
        (Budget(max_memory_bytes=10**7), r"peak memory is [\d.]+ MB, over the limit of 10 MB$"),
    ],
)
def test_an_impossible_budget_names_the_limit_and_the_nearest_figure(budget, message):
    with pytest.raises(BudgetError, match=message):
        widest(network_draft, range(8, 99), budget)


@pytest.mark.parametrize(("int8_accuracy", "int8"), [(0.8971, True), (0.897, False), (0.91, True)])
def test_int8_is_chosen_when_it_costs_under_three_tenths_of_a_point(int8_accuracy, int8):
    candidates = [candidate(40, int8_accuracy, int8=True), candidate(160, 0.9)]
    assert choose(candidates, Budget()).int8 == int8


def test_int8_has_no_allowance_against_a_smaller_float_file():
    in_float = candidate(2, 0.9)
    assert choose([candidate(3, 0.9, int8=True), in_float], Budget()) is in_float
    assert choose([candidate(3, 0.91, int8=True), in_float], Budget()).int8


def test_the_choice_is_within_budget_or_names_the_nearest():
    candidates = [candidate(900, 0.99), candidate(300, 0.9), candidate(200, 0.9)]
    assert choose(candidates, Budget()) is candidates[2]
    with pytest.raises(BudgetError, match=r"nearest model \(200 kB\)"):
        choose(candidates, Budget(100_000))


def test_the_tradeoff_shows_the_chosen_model_among_its_neighbours():
    candidates = [candidate(size, size / 1000) for size in (800, 50, 100, 200, 400, 25)]
    outcome = Outcome("")
    add_tradeoff(outcome, candidates, choose(candidates, Budget()), Budget())
    marks = [(row[0], row[-1]) for row in outcome.tables[0].rows]
    assert marks == [("100 kB", ""), ("200 kB", ""), ("400 kB", "chosen"), ("800 kB", "over")]
    assert [point.size_bytes // 1000 for point in outcome.sizes] == [25, 50, 100, 200, 400, 800]


@pytest.mark.parametrize("kind", ["speech", "table"])
def test_the_memory_estimate_is_just_above_the_measured_peak(kind, request):
    path = request.getfixturevalue(f"{kind}_model")
    peak = measure_fresh_process(str(path), "onnxruntime")["peak_memory_bytes"]
    assert peak <= cost_of_file(path.read_bytes(), kind).memory_bytes(Hardware()) <= 1.2 * peak
