"""The C under other compilers, on emulated cores, and in the examples."""

import shutil
from importlib.util import find_spec
from pathlib import Path

import compiled
import numpy as np
import pandas as pd
import pytest
from targets import INSTRUCTION_COUNTER

from edgecombo import export
from edgecombo.budget.cost import cost_for
from edgecombo.budget.devices import find_device
from edgecombo.table.training import train_table
from edgecombo_export.c.folder import compile_model
from edgecombo_export.c.verification import compare, example_inputs, expected_probabilities
from edgecombo_export.words import add_words
from edgecombo_runtime import Spotter, load
from words.scripted import say, scripted_draft

pytestmark = pytest.mark.slow
EXAMPLES = Path(__file__).parents[2] / "examples"
PROGRAMS = {
    "cortex-a53": ["aarch64-linux-gnu-gcc"],
    "wasm": ["node"],
    "gcc-sanitisers": ["gcc"],
    "clang-sanitisers": ["clang"],
    **{core: ["arm-none-eabi-gcc", "qemu-system-arm"] for core in compiled.CORTEX_M},
}


def require(target):
    if missing := [program for program in PROGRAMS[target] if not shutil.which(program)]:
        pytest.skip(f"{missing[0]} is not installed")
    if target == "wasm" and not find_spec("ziglang"):
        pytest.skip("the extra `wasm` is not installed")
    if target == "cortex-a53" and not INSTRUCTION_COUNTER.exists():
        pytest.skip("run portability/prepare.py first")


@pytest.fixture(scope="module")
def gappy_table(tmp_path_factory):
    """A model trained for a Cortex-M4F, on a table with a category and missing cells."""
    folder, random = tmp_path_factory.mktemp("gappy"), np.random.default_rng(0)
    table = pd.DataFrame(random.normal(size=(600, 12))).add_prefix("x")
    table["colour"] = random.choice(["red", "grün", "blue"], len(table))
    table["label"] = (table.x0 > 0) + 2 * (table.colour == "red")
    table.loc[::9, "x1"] = np.nan
    table.to_csv(folder / "rows.csv", index=False)
    options = {"members": ["mlp:96x96", "trees"], "budget": "cortex-m4f", "jobs": 1}
    return export(train_table(folder / "rows.csv", **options), folder / "gappy.onnx")


@pytest.mark.parametrize("target", [*compiled.CORTEX_M, "cortex-a53", "wasm"])
def test_the_target_answers_as_the_file_and_as_estimated(target, gappy_table):
    require(target)
    for model in (load("en-phones"), load(gappy_table)):
        inputs = example_inputs(model)[:200]
        run = compiled.run_on(target, model, inputs)
        assert compare(model, run.answers, expected_probabilities(model, inputs)).same_labels > 0.97
        if target in compiled.CORTEX_M:
            budget = find_device("cortex-m4f").budget
            estimate = cost_for(budget, model.engine.data, model.metadata).firmware
            assert 1 <= estimate.flash_bytes / run.flash_bytes <= 1.15
            assert 1 <= estimate.ram_bytes / run.ram_bytes <= 1.15
            assert 0.95 <= estimate.instructions / run.instructions <= 1.2
        if target == "wasm":
            assert run.flash_bytes < 500_000


@pytest.mark.parametrize("target", ["gcc-sanitisers", "clang-sanitisers"])
def test_extreme_input_is_clean_under_the_sanitisers(target, gappy_table):
    require(target)
    speech = add_words(load("en-phones").engine.data, ["lights on"]).load()
    hops = [[0], [32767], [-32768], [32767, -32768], [32767] * 20 + [-32768] * 20, [0]]
    loud = np.repeat([np.resize(hop, 160) for hop in hops], 30, axis=0).astype(np.int16)
    np.testing.assert_allclose(compiled.run_on(target, speech, loud).answers.sum(axis=1), 1, 1e-4)
    table = load(gappy_table)
    extremes = [np.nan, np.inf, -np.inf, 3e38, -9e29, 1e-44]
    rows = [np.where(np.eye(table.width), value, 0) for value in extremes]
    answers = compiled.run_on(target, table, np.vstack(rows).astype(np.float32)).answers
    assert np.flatnonzero(answers[: table.width].any(axis=1)).tolist() == table.gaps
    assert np.isfinite(answers).all()


def test_a_category_has_its_code_in_c(gappy_table, run, tmp_path):
    compile_model(gappy_table, tmp_path)
    texts = load(gappy_table).categories[12]
    calls = ", ".join(f'gappy_category_code(12, "{text}")' for text in [*texts, "pink"])
    program = f'int main(void) {{ printf("%g %g %g %g", {calls}); }}'
    (tmp_path / "main.c").write_text(f'#include <stdio.h>\n#include "gappy.h"\n{program}', "utf-8")
    run("cc", "main.c", "gappy.c", "-lm")
    assert run(tmp_path / "a.out") == "0 1 2 -1"


@pytest.mark.parametrize("compiler", ["gcc", "clang", "g++", "clang++"])
def test_it_builds_without_warnings_heap_or_globals(compiler, compiled_fixtures, run):
    language = ["-x", "c++", "-std=c++11"] if "+" in compiler else ["-std=c99"]
    for name in ("speech", "table"):
        source = compiled_fixtures / f"{name}.c"
        run(compiler, *language, *compiled.STRICT[1:], "-fno-pic", "-c", source)
        symbols = [line.split()[-2:] for line in run("nm", f"{name}.o").splitlines()]
        assert not [symbol for kind, symbol in symbols if kind in "bBdDC" or "alloc" in symbol]
        assert all(symbol.startswith(name) for kind, symbol in symbols if kind in "TR")


def test_two_models_link_into_a_cpp_program_by_cmake(compiled_fixtures, run, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.13)
        project(both CXX)
        add_subdirectory({compiled_fixtures} models)
        add_executable(both main.cpp)
        target_link_libraries(both speech table)""")
    (tmp_path / "main.cpp").write_text("""
        #include "speech.h"
        #include "table.h"
        static speech_state state;
        int main() {
            int16_t hop[SPEECH_HOP] = {};
            float row[TABLE_FEATURE_COUNT] = {};
            speech_reset(&state);
            return speech_push(&state, hop, nullptr) || table_predict(row, nullptr) < 0;
        }""")
    run("cmake", "-S", ".", "-B", "build")
    run("cmake", "--build", "build")
    run(tmp_path / "build/both")


@pytest.fixture
def phrases(tmp_path):
    """A words file, with speech.raw beside it, and what Python spots in that."""
    path = tmp_path / "words.onnx"
    add_words(scripted_draft().to_bytes(), ["lights on", "lights off"]).write(path)
    script = "sil:30 l ay t s ao f sil:40 k ae t sil:40 l ay t s aa n sil:40"
    samples = (say(script) * 32767).astype("<i2")
    samples.tofile(tmp_path / "speech.raw")
    spotted = [found.text for found in Spotter(load(path), None).push(samples)]
    assert spotted == ["lights off", "lights on"]
    return path, samples, spotted


def test_the_bare_metal_example_spots_what_python_does(phrases, tmp_path):
    require("cortex-m4")
    path, _, spotted = phrases
    compile_model(path, tmp_path)
    text = compiled.emulate_cortex_m(
        "cortex-m4", tmp_path, EXAMPLES / "cortex-m/listen.c", "words.c"
    )
    assert [line.partition(" at ")[0] for line in text.splitlines()] == spotted


def test_the_android_class_hears_what_python_does(phrases, run, tmp_path):
    path, samples, spotted = phrases
    compile_model(path, tmp_path / "model", "model")
    (tmp_path / "Main.java").write_text("""
        import java.io.*;
        import org.edgecombo.SpeechStream;
        class Main implements SpeechStream.Listener {
            int column = SpeechStream.LABELS.indexOf("l");
            public void onFrame(float[] p) { System.out.println(p[column]); }
            public void onPhrase(String phrase) { System.out.println(phrase); }
            public static void main(String[] arguments) throws IOException {
                SpeechStream stream = new SpeechStream(new Main());
                DataInputStream file = new DataInputStream(new FileInputStream("speech.raw"));
                while (file.available() > 0) {
                    stream.push(new short[] {Short.reverseBytes(file.readShort())}, 1);
                }
                stream.flush();
            }
        }""")
    run("javac", "-d", ".", EXAMPLES / "android/SpeechStream.java", "Main.java")
    run("cmake", "-S", EXAMPLES / "android", "-B", "build", f"-DMODEL_FOLDER={tmp_path / 'model'}")
    run("cmake", "--build", "build")
    lines = run("java", "-Xcheck:jni", "-Djava.library.path=build", "Main").splitlines()
    assert [line for line in lines if line in spotted] == spotted
    model = load(path)
    expected = model.analyse(samples).probabilities[:, model.labels.index("l")]
    given = [float(line) for line in lines if line not in spotted]
    np.testing.assert_allclose(given, expected, atol=1e-5)
