"""Budgets of flash, RAM and instructions."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from edgecombo.budget.cost import price
from edgecombo.budget.devices import find_device
from edgecombo.budget.fitting import widest
from edgecombo.cli.main import main
from edgecombo_export.draft import Draft
from edgecombo_export.graph import Graph
from edgecombo_runtime import InputError

M4F = find_device("cortex-m4f").budget
FIXTURES = Path(__file__).parents[1] / "fixtures"


def network(width):
    """Each unit takes 400 bytes of flash, 100 multiply-adds and 4 bytes of RAM."""
    random, graph = np.random.default_rng(0), Graph()
    hidden = graph.input("features", ["rows", 50]) @ random.normal(size=(50, width))
    graph.output("probabilities", hidden.op("Relu") @ random.normal(size=(width, 50)), ["rows", 50])
    return Draft(graph, {"kind": "table", "labels": list(range(50)), "features": 50}, print)


@pytest.mark.parametrize(
    ("budget", "figure", "about"),
    [
        (M4F, "flash", 96_000 / 400),
        (replace(M4F, max_memory_bytes=1000), "RAM", (1000 - 500) / 4),
        (M4F.with_instructions(30_000, ""), "time", 30_000 / 380),
    ],
)
def test_each_limit_bounds_the_width(budget, figure, about):
    width = widest(network, range(48, 400, 4), budget)
    assert width == pytest.approx(about, rel=0.1)
    (miss,) = price(network(width + 8), budget).misses(budget)
    assert miss.startswith(f"estimated {figure}")


def test_the_file_keeps_no_limit_that_python_would_be_held_to():
    price(draft := network(8), M4F)
    assert draft.metadata["budget"] == {
        "device": "cortex-m4f",
        "max_flash_bytes": 96_000,
        "max_ram_bytes": 16_000,
        "max_instructions": 400_000,
    }


@pytest.mark.parametrize(("count", "status"), [(100_000, 1), (400_000, 0)])
def test_profile_estimates_for_a_microcontroller(count, status, capsys):
    limits = ["--device", "cortex-m33", "--max-instructions", str(count)]
    assert main(["profile", str(FIXTURES / "speech-v1.onnx"), *limits]) == status
    assert f"of {count:,}" in capsys.readouterr().out


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("cycles_per_instruction = 1.3", "needs clock_ghz"),
        ("cycles_per_instruction = 0\nclock_ghz = 1\nmax_size = 9\nmax_memory = 9", "above zero"),
        ("slowdown = [1, 2]\nmax_instructions = 5", "needs a microcontroller"),
    ],
)
def test_an_incomplete_profile_is_refused(text, cause, tmp_path):
    (tmp_path / "board.toml").write_text(text)
    with pytest.raises(InputError, match=cause):
        find_device(str(tmp_path / "board.toml"))
