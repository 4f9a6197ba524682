"""What `profile` and `inspect` share: a model in, and named facts out as text or JSON."""

import argparse
import json
from collections.abc import Mapping
from typing import Any

from edgecombo_runtime.text import for_terminal


def add_model_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL", help="a model file, or a ready model's name")
    parser.add_argument(
        "--engine",
        metavar="NAME",
        help="onnxruntime (the default, if installed), numpy, c or c:FOLDER",
    )
    parser.add_argument("--json", action="store_true", help="print JSON")


def print_facts(figures: Mapping[str, Any], lines: Mapping[str, str], as_json: bool) -> None:
    if as_json:
        print(json.dumps(figures, indent=2))
        return
    width = max(map(len, lines))
    for name, text in lines.items():
        print(for_terminal(f"{name:{width}}  {text}"))
