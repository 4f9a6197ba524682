"""The page as one file, which holds its model, script, style and credit."""

import gzip
from base64 import b64encode
from hashlib import sha256
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
from markdown_it import MarkdownIt
from markupsafe import Markup

from edgecombo_export.c.folder import credit_of
from edgecombo_runtime.errors import InputError
from edgecombo_runtime.files import check_output, write_atomically
from edgecombo_runtime.model import Model

PAGE_NAME = "index.html"
MARK = '<meta name="generator" content="edgecombo page">'
# They are joined into one script, since a page that is opened from disk may not import modules.
SCRIPTS = ("model.js", "microphone.js", "attempt.js", "view.js", "app.js")


def render_page(module: bytes, exercises: dict[str, Any], credit: str) -> bytes:
    """`module` is WebAssembly. `credit` is shown as text, unless it is `Markup`."""
    script, style = "\n".join(map(_part, SCRIPTS)), _part("style.css")
    page = (
        jinja2.Environment(autoescape=True)
        .from_string(_part("page.html"))
        .render(
            mark=Markup(MARK),
            script=Markup(script),
            style=Markup(style),
            script_hash=_base64(sha256(script.encode()).digest()),
            style_hash=_base64(sha256(style.encode()).digest()),
            data=exercises | {"recorder": _base64(_part("recorder.js").encode())},
            module=_base64(gzip.compress(module, mtime=0)),
            credit=credit,
        )
    )
    return page.encode(errors="replace")


def credit_for(model: Model, path: Path) -> str:
    """A ready model's card, which has its limits too, or else what the file says."""
    credit = credit_of(model, path)
    if credit == str(model.metadata.get("credit") or ""):
        return credit
    return Markup(MarkdownIt("js-default").render(credit))


def check_folder(folder: Path) -> None:
    """The folder may hold anything but a page that somebody else wrote."""
    page = folder / PAGE_NAME
    nearest = next(path for path in (folder, *folder.resolve().parents) if path.exists())
    if not nearest.is_dir():
        raise InputError(f"cannot write the folder {folder}: {nearest} is a file")
    check_output(nearest / PAGE_NAME if nearest == folder else nearest / f".{PAGE_NAME}")
    if page.exists() and MARK.encode() not in page.read_bytes():
        raise InputError(
            f"will not overwrite {page}, which `page` did not write: choose another folder"
        )


def write_page(page: bytes, folder: Path) -> Path:
    check_folder(folder)
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / PAGE_NAME, page)
    return folder / PAGE_NAME


def _part(name: str) -> str:
    return files("edgecombo.page").joinpath("parts", name).read_text(encoding="utf-8")


def _base64(data: bytes) -> str:
    return b64encode(data).decode()
