"""Run models as C on emulated Cortex-M and A53 cores and as WebAssembly, against their files.

    python portability/compiled.py MODEL.onnx ... [--target NAME] [--inputs INPUTS.npy]

The status is 0 if every target agrees, and 1 if one does not.
"""

import argparse
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from targets import HERE, INSTRUCTION_COUNTER, PROJECT, emulator_command

from edgecombo_export.c.source import write_source
from edgecombo_export.c.verification import compare, example_inputs, expected_probabilities
from edgecombo_export.c.wasm import compile_wasm
from edgecombo_runtime import EdgecomboError, load
from edgecombo_runtime.text import for_terminal

STRICT = ["-std=c99", "-O2", "-Wall", "-Wextra", "-Wpedantic", "-Wshadow", "-Werror"]
# The FPU, QEMU's board, and where that board's vector table and program lie.
CORTEX_M = {
    "cortex-m4": ("fpv4-sp-d16", "mps2-an386", 0, 0x8000),
    "cortex-m7": ("fpv5-sp-d16", "mps2-an500", 0, 0x8000),
    "cortex-m33": ("fpv5-sp-d16", "mps2-an505", 0x10000000, 0x80000000),
}


@dataclass
class Run:
    """`instructions` are those of the slowest call on a Cortex-M, and the mean on the A53."""

    answers: np.ndarray
    instructions: int | None = None
    flash_bytes: int | None = None
    ram_bytes: int | None = None


def call(folder, *command, **options):
    finished = subprocess.run(
        [str(word) for word in command], cwd=folder, capture_output=True, text=True, **options
    )
    if finished.returncode:
        raise RuntimeError(f"{command[0]} ended with {finished.returncode}: {finished.stderr}")
    return finished


def answers_in(folder):
    return np.fromfile(folder / "answers.bin", np.float32)


def cortex_m_compiler(core):
    fpu = CORTEX_M[core][0]
    return ["arm-none-eabi-gcc", f"-mcpu={core}", "-mthumb", "-mfloat-abi=hard", f"-mfpu={fpu}"]


def emulate_cortex_m(core, folder, *sources):
    """Links a program that reaches files through the emulator, runs it, and gives its output."""
    _, board, vectors, start = CORTEX_M[core]
    layout = f"-Wl,--section-start=.vectors={vectors:#x},-Ttext-segment={start:#x}"
    options = [*STRICT, "-I.", "--specs=rdimon.specs", layout, "-o", "program.elf"]
    startup = PROJECT / "examples/cortex-m/startup.c"
    call(folder, *cortex_m_compiler(core), *options, startup, *sources, "-lm")
    emulator = ["qemu-system-arm", "-M", board, "-nographic", "-semihosting", "-icount", "shift=0"]
    command = [*emulator, "-kernel", "program.elf"]
    return call(folder, *command, stdin=subprocess.DEVNULL, timeout=600).stdout


def on_cortex_m(core, folder, flags=STRICT, roots=()):
    """Flash and RAM are the model's own, with what it pulls in from the C library.

    If `roots` names functions, only what they reach is counted.
    """
    compiler = cortex_m_compiler(core)
    call(folder, *compiler, *flags, "-c", "model.c")
    alone = ["-nostartfiles", "--specs=nano.specs", "-Wl,-e,0", "-o", "alone.elf"]
    alone += [f"-Wl,--gc-sections,-u,{root}" for root in roots]
    call(folder, *compiler, *alone, "model.o", "-lm")
    sizes = call(folder, "arm-none-eabi-size", "alone.elf").stdout.splitlines()[1]
    text, data, zeroed = map(int, sizes.split()[:3])
    printed = emulate_cortex_m(core, folder, HERE / "driver.c", "model.o")
    instructions, stack, state = map(int, printed.split())
    return Run(answers_in(folder), instructions, text + data, data + zeroed + stack + state)


def on_a53(folder, calls):
    options = [*STRICT, "-mcpu=cortex-a53", "-static", "-I.", "-o", "program"]
    call(folder, "aarch64-linux-gnu-gcc", *options, HERE / "driver.c", "model.c", "-lm")
    emulator, environment = emulator_command("qemu-aarch64")
    counter = ["-cpu", "cortex-a53", "-plugin", INSTRUCTION_COUNTER]
    log = call(folder, emulator, *counter, "program", env=environment).stderr
    start, end = map(int, re.findall(r"instructions (\d+)", log))
    return Run(answers_in(folder), (end - start) // calls)


def with_sanitisers(folder, compiler):
    checks = ["-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all"]
    call(folder, compiler, *STRICT, *checks, "-I.", HERE / "driver.c", "model.c", "-lm")
    call(folder, "./a.out", env=os.environ | {"ASAN_OPTIONS": "detect_leaks=0"})
    return Run(answers_in(folder))


def as_wasm(folder, model):
    module = compile_wasm(model)
    (folder / "model.wasm").write_bytes(module)
    call(folder, "node", HERE / "driver.cjs")
    return Run(answers_in(folder), flash_bytes=len(module))


TARGETS = [*CORTEX_M, "cortex-a53", "wasm", "gcc-sanitisers", "clang-sanitisers"]


def run_on(target, model, inputs):
    with TemporaryDirectory() as name:
        folder = Path(name)
        inputs.tofile(folder / "inputs.bin")
        if target != "wasm":
            write_source(model, "model").write(folder)
        if target in CORTEX_M:
            run = on_cortex_m(target, folder)
        elif target == "cortex-a53":
            run = on_a53(folder, len(inputs))
        elif target == "wasm":
            run = as_wasm(folder, model)
        else:
            run = with_sanitisers(folder, target.removesuffix("-sanitisers"))
    run.answers = run.answers.reshape(-1, len(model.labels))
    return run


def check(target, source, inputs_file):
    """Prints a line, and says whether the target agrees."""
    model = load(source, engine="onnxruntime")
    inputs = example_inputs(model)
    inputs = inputs if inputs_file is None else np.load(inputs_file).astype(inputs.dtype)
    start = f"{target:16} {for_terminal(Path(source).name):24}"
    try:
        run = run_on(target, model, inputs)
        found = compare(model, run.answers, expected_probabilities(model, inputs))
    except (EdgecomboError, RuntimeError) as error:
        print(f"{start} FAILS: {error}")
        return False
    figures = {"instructions": run.instructions, "bytes": run.flash_bytes, "of RAM": run.ram_bytes}
    sizes = "".join(f", {figure:,} {what}" for what, figure in figures.items() if figure)
    print(f"{start} agrees: same label in {found.same_labels:.1%} of {found.rows} rows{sizes}")
    return True


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("models", nargs="+", metavar="MODEL")
    parser.add_argument("--target", action="append", choices=TARGETS, help="default: all")
    parser.add_argument("--inputs", metavar="INPUTS.npy", help="real rows, or int16 (hops, 160)")
    arguments = parser.parse_args()
    try:
        verdicts = [
            check(target, source, arguments.inputs)
            for target in arguments.target or TARGETS
            for source in arguments.models
        ]
    except (EdgecomboError, OSError) as error:
        parser.error(for_terminal(error))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
