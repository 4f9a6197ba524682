"""Serve the practice page on this computer, or write it out for any static HTTPS host.

    python examples/browser/serve.py [MODEL] [--port 8000] [--write FOLDER]

The first run fetches onnxruntime-web with npm.
"""

import argparse
import contextlib
import functools
import shutil
import subprocess
import sys
import tempfile
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from edgecombo_runtime import EdgecomboError, load
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.loader import locate

HERE = Path(__file__).resolve().parent
ENGINE = HERE / "node_modules" / "onnxruntime-web" / "dist"
ENGINE_FILES = ["ort.wasm.min.mjs", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm"]


class Handler(SimpleHTTPRequestHandler):
    # Some systems' own tables lack these, and a browser then refuses the files.
    extensions_map = {  # noqa: RUF012
        ".js": "text/javascript",
        ".mjs": "text/javascript",
        ".wasm": "application/wasm",
    }

    def end_headers(self) -> None:
        # The next run may serve another model under the same name.
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_: object) -> None:
        pass


def write_site(model: str, folder: Path) -> None:
    if (kind := load(model).kind) != "speech":
        raise InputError(f"{model} is a {kind} model, and the page needs a speech model")
    if folder.exists() and any(folder.iterdir()):
        raise InputError(f"{folder} is not empty")
    if not all((ENGINE / name).exists() for name in ENGINE_FILES):
        if not (npm := shutil.which("npm")):
            raise InputError("install Node.js first: its npm fetches onnxruntime-web")
        command = [npm, "install", "--ignore-scripts", "--no-package-lock", "--no-audit"]
        subprocess.run(command, cwd=HERE, check=True, stdout=sys.stderr)
    shutil.copytree(HERE / "page", folder, dirs_exist_ok=True)
    for name in ENGINE_FILES:
        shutil.copy(ENGINE / name, folder)
    shutil.copy(locate(model), folder / "model.onnx")


def serve(model: str, port: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        write_site(model, Path(folder))
        handler = functools.partial(Handler, directory=folder)
        with ThreadingHTTPServer(("127.0.0.1", port), handler) as server:
            print(f"Open http://127.0.0.1:{server.server_port}/ (Ctrl-C stops)", flush=True)
            server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description="Serve the sound practice page.")
    parser.add_argument("model", nargs="?", default="en-phones", help="default: en-phones")
    parser.add_argument("--port", type=int, default=8000, help="default: 8000")
    parser.add_argument("--write", type=Path, metavar="FOLDER", help="write the page; do not serve")
    arguments = parser.parse_args()
    try:
        if arguments.write:
            write_site(arguments.model, arguments.write)
        else:
            with contextlib.suppress(KeyboardInterrupt):
                serve(arguments.model, arguments.port)
    except (EdgecomboError, OSError, OverflowError, subprocess.CalledProcessError) as error:
        parser.exit(2, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
