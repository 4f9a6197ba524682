"""Device profiles, and the options that make a budget."""

import argparse
import json

import pytest

from edgecombo.budget.arguments import add_budget_arguments, budget_from_arguments
from edgecombo.budget.devices import find_device, known_devices
from edgecombo.budget.limits import Budget, Hardware
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.profiling.limits import misses
from edgecombo_runtime.profiling.units import parse_size, parse_time, size_text

BOARD = 'slowdown = [2, 8.5]\nmax_size = "50 kB"\nmax_latency = "2ms"\n'


def budget_of(*options):
    parser = argparse.ArgumentParser()
    add_budget_arguments(parser)
    return budget_from_arguments(parser.parse_args(list(map(str, options))))


@pytest.mark.parametrize(
    ("text", "size"),
    [
        ("300kB", 300_000),
        ("300 KB", 300_000),
        ("1.5mb", 1_500_000),
        ("64MiB", 2**26),
        ("20k", 20_000),
        ("123", 123),
    ],
)
def test_sizes_as_people_type_them(text, size):
    assert parse_size(text, "") == size


@pytest.mark.parametrize(("text", "us"), [("1ms", 1000), ("250 \xb5s", 250), (".5s", 500_000)])
def test_times_as_people_type_them(text, us):
    assert parse_time(text, "") == us


@pytest.mark.parametrize("text", ["", "0kB", "-1kB", "1,5MB", "1ms", "nan", "big", "9" * 400])
def test_a_bad_size_names_its_option(text):
    with pytest.raises(InputError, match="--max-size must be a size"):
        budget_of(f"--max-size={text}")


def test_a_time_needs_its_unit():
    with pytest.raises(InputError, match="--max-latency must be a time with its unit"):
        budget_of("--max-latency", "1")


def test_a_miss_that_rounding_would_hide_shows_its_excess():
    assert size_text(200_010) == size_text(200_000)
    assert misses({"max_size_bytes": 200_010}, {"max_size_bytes": 200_000}) == [
        "file size is 200 kB, over the limit of 200 kB by 10 bytes"
    ]


def test_the_devices_are_listed_with_the_default(command):
    status, text, _ = command("devices")
    names = [
        "rpi-zero-2w",
        "rpi-3",
        "rpi-4",
        "rpi-5",
        "phone-low",
        "phone-high",
        "jetson-orin-nano",
        "cortex-m4f",
        "cortex-m33",
        "cortex-m7",
    ]
    assert status == 0
    assert sorted(known_devices()) == sorted(names)
    assert all(name in text for name in names)
    assert "Without --device the budget is: file size 400 kB" in text
    assert all(device.source for device in known_devices().values())


def test_options_override_only_their_own_limit():
    pi, budget = find_device("rpi-4").budget, budget_of("--device", "RPi-4", "--max-size", "30kB")
    assert budget.limits == pi.limits | {"max_size_bytes": 30_000}
    assert (budget.device, budget.hardware) == ("rpi-4", pi.hardware)
    assert budget_of() == Budget()


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_a_users_own_profile(tmp_path, encoding, newline):
    (tmp_path / "my board.toml").write_text(BOARD, encoding, newline=newline)
    hardware = Hardware((2, 8.5), int8_dot_product=False)
    expected = Budget(50_000, 2000, device="my board", hardware=hardware)
    assert budget_of("--device", tmp_path / "my board.toml") == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (BOARD + 'max_memroy = "1MB"', "unknown key 'max_memroy'; did you mean max_memory"),
        (BOARD + "int8_dot_product = 'no'", "write it as in int8_dot_product = false"),
        (BOARD + "max_memory = true", "max_memory in .*board.toml must be a size"),
        (BOARD + "max_memory = 64MB", "not a TOML file.*line 4"),
        ('max_size = "1MB"', "needs slowdown"),
        ("slowdown = [9, 2]", "needs slowdown"),
        ("slowdown = [1, nan]", "needs slowdown"),
    ],
)
def test_a_mistake_in_a_profile_is_named(tmp_path, text, message):
    (tmp_path / "board.toml").write_text(text)
    with pytest.raises(InputError, match=message):
        find_device(str(tmp_path / "board.toml"))


def test_an_unknown_device_lists_the_known():
    with pytest.raises(InputError, match="rpi-zero-2w"):
        find_device("pi0")


def test_a_measured_profile_replaces_the_estimate(tmp_path):
    profile = {
        "counted": {"time_us": 40, "memory_bytes": 60_000_000},
        "latency_us": {"p50": 800, "p99": 1200},
        "peak_memory_bytes": 40_000_000,
    }
    (tmp_path / "pi.json").write_text(json.dumps(profile), "utf-16")
    budget = budget_of("--device", "rpi-3", "--measured", tmp_path / "pi.json")
    assert budget.hardware == Hardware((20, 30), extra_memory_bytes=-18_000_000, measured=True)
    assert budget.limits == find_device("rpi-3").budget.limits


@pytest.mark.parametrize("text", ["", "[]", "{}", "engine  onnxruntime", '{"counted": 1}'])
def test_another_file_is_not_taken_for_a_profile(tmp_path, text):
    (tmp_path / "pi.json").write_text(text)
    with pytest.raises(InputError, match="is not what `edgecombo-runtime profile"):
        budget_of("--measured", tmp_path / "pi.json")
