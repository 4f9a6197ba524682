"""What `edgecombo` exports, and that the reference lists both packages' names."""

import ast
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path

import pytest

import edgecombo
import edgecombo_runtime

ROOT = Path(__file__).parents[1]
NAMES = """
    AlignedCorpus AnnealedMLP Budget Corpus EnsembleClassifier Fusion Options Outcome Recording
    TrainedParser TrainedSpeech TrainedTable TrainedTagger Voice WithWords align_corpus
    compile_model compile_wasm export fit_fusion read_corpus train_speech train_table train_tagger
    with_words write_demo_corpus
"""
# The import paths that the manual of 0.2.0 shows.
RELEASED = {
    "edgecombo": "EnsembleClassifier export train_speech train_tagger",
    "edgecombo.budget.limits": "Budget",
    "edgecombo.data.corpus": "read_corpus",
    "edgecombo.data.synthetic": "Voice write_demo_corpus",
    "edgecombo.ensemble.boosting": "bag boost",
    "edgecombo.ensemble.fusion": "fit_fusion",
    "edgecombo.ensemble.network": "AnnealedMLP",
    "edgecombo.options": "Options",
}


def test_the_names_are_these():
    assert NAMES.split() == edgecombo.__all__
    assert set(edgecombo.__all__) <= set(dir(edgecombo))
    assert not hasattr(edgecombo, "misspelt")


def test_type_checkers_see_the_names_that_programs_get():
    tree = ast.parse(Path(edgecombo.__file__).read_text())
    (typed,) = (node for node in tree.body if isinstance(node, ast.If))
    homes = {alias.asname: line.module for line in typed.body for alias in line.names}
    assert sorted(homes) == edgecombo.__all__
    for name, module in homes.items():
        assert getattr(edgecombo, name) is getattr(import_module(module), name)


@pytest.mark.parametrize("module", RELEASED)
def test_released_import_paths_still_define_their_names(module):
    for name in RELEASED[module].split():
        found = getattr(import_module(module), name)
        assert module in ("edgecombo", found.__module__)


def test_importing_the_package_loads_no_library():
    code = "import sys, edgecombo; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


@pytest.mark.parametrize("package", [edgecombo, edgecombo_runtime], ids=lambda p: p.__name__)
def test_the_reference_has_a_row_for_each_name(package):
    page = (ROOT / "docs" / "reference.md").read_text(encoding="utf-8")
    section = page.split(f"\n## `{package.__name__}`\n")[1].split("\n## ")[0]
    first_cells = " ".join(re.findall(r"^\| (`.*?) \|", section, re.MULTILINE))
    assert sorted(re.findall(r"(?:^| )`(\w+)", first_cells)) == sorted(package.__all__)


def test_no_class_name_is_defined_twice():
    packages = "edgecombo", "export/edgecombo_export", "runtime/edgecombo_runtime"
    sources = (
        p.read_text(encoding="utf-8") for name in packages for p in (ROOT / name).rglob("*.py")
    )
    counts = Counter(re.findall(r"^class (\w+)", "\n".join(sources), re.MULTILINE))
    assert len(counts) > 100
    assert [name for name, count in counts.items() if count > 1] == []
