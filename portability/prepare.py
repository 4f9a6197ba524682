"""Fetch what compare.py and count_instructions.py need, into .cache/portability/.

    python portability/prepare.py [PART ...]

It needs Debian (for its ARM packages), gcc, Node and Python 3.10, but not root, and it installs
nothing in the system. A part that is there already is kept: delete its folder to fetch it anew.
"""

import argparse
import os
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from targets import (
    ARM64,
    ARMHF,
    CACHE,
    HERE,
    INSTRUCTION_COUNTER,
    OLDEST,
    QEMU,
    TARGETS,
    WEB_ENGINE,
)

# onnxruntime crashes on import unless /proc/cpuinfo looks like ARM's. The emulator finds this one.
CPUINFO = """processor\t: {core}
Features\t: fp asimd evtstrm crc32 cpuid
CPU implementer\t: 0x41
CPU architecture: 8
CPU variant\t: 0x0
CPU part\t: 0xd03
CPU revision\t: 4

"""


def run(*command, **options):
    finished = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, **options)
    return finished.stdout.strip()


def unpack_debian_packages(root, packages, architecture=None):
    """With their dependencies: all of them for a foreign architecture, else those not installed."""
    with TemporaryDirectory() as folder:
        state = Path(folder)
        state.chmod(0o755)  # apt downloads as a user of its own
        (state / "lists/partial").mkdir(parents=True)
        (state / "archives/partial").mkdir(parents=True)
        settings = {
            "Dir::State::Lists": state / "lists",
            "Dir::Cache": state,
            "Debug::NoLocking": 1,
        }
        if architecture:
            (state / "status").touch()
            settings["Dir::State::status"] = state / "status"
            settings |= {"APT::Architecture": architecture, "APT::Architectures": architecture}
        apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
        run(*apt, "update")
        run(*apt, "install", "--download-only", "--reinstall", "--no-install-recommends", *packages)
        for package in (state / "archives").glob("*.deb"):
            run("dpkg", "-x", package, root)


def install_wheels(site, python_version, packages, platforms=()):
    options = ["--target", site, "--python-version", python_version, "--only-binary=:all:"]
    options += [f"--platform={platform}" for platform in platforms]
    run(sys.executable, "-m", "pip", "install", "--quiet", "--no-compile", *options, *packages)


def prepare_qemu(root):
    unpack_debian_packages(root, ["qemu-user"])


def prepare_arm64(root):
    unpack_debian_packages(root, ["python3", "libstdc++6"], "arm64")
    version = (root / "usr/bin/python3").resolve().name.removeprefix("python")
    platforms = [f"manylinux_2_{minor}_aarch64" for minor in (17, 27, 28)]
    install_wheels(root / "site", version, ["numpy", "onnxruntime", "protobuf"], platforms)
    (root / "proc").mkdir()
    cores = range(os.cpu_count())
    (root / "proc/cpuinfo").write_text("".join(CPUINFO.format(core=core) for core in cores))


def prepare_armhf(root):
    unpack_debian_packages(root, ["python3", "python3-numpy", "python3-protobuf"], "armhf")


def prepare_oldest(root):
    where = "import sys; print(sys.executable)"
    python = run("python3.10", "-c", where, env=os.environ | {"PYENV_VERSION": "3.10"})
    (root / "python").symlink_to(python)
    install_wheels(root / "site", "3.10", ["onnxruntime==1.19.*", "numpy", "protobuf"])


def prepare_counter(root):
    source = HERE / "instruction_counter.c"
    run("gcc", "-O2", "-shared", "-fPIC", source, "-o", root / INSTRUCTION_COUNTER.name)


PARTS = {
    QEMU: prepare_qemu,
    ARM64: prepare_arm64,
    ARMHF: prepare_armhf,
    OLDEST: prepare_oldest,
    INSTRUCTION_COUNTER.parent: prepare_counter,
}


def prepare(name):
    if name == "web":
        if not TARGETS["web"].is_prepared():
            run("npm", "install", "--ignore-scripts", "--no-package-lock", cwd=WEB_ENGINE)
    elif not (CACHE / name).is_dir():
        # A part gets its name only when it is whole.
        partial = CACHE / f"{name}.partial"
        shutil.rmtree(partial, ignore_errors=True)
        partial.mkdir(parents=True)
        PARTS[CACHE / name](partial)
        partial.rename(CACHE / name)


def main():
    names = [*(folder.name for folder in PARTS), "web"]
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(names)}")
    parts = parser.parse_args().parts or names
    if unknown := set(parts) - set(names):
        parser.error(f"there is no part {unknown.pop()!r}; the parts are {', '.join(names)}")
    for name in parts:
        try:
            prepare(name)
        except (OSError, subprocess.CalledProcessError) as error:
            sys.exit(f"cannot prepare {name}: {error}")
        print(f"{name} is ready")


if __name__ == "__main__":
    main()
