"""Packs a page's content, script and style into one HTML file."""

import base64
import hashlib
import json
import zlib
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import jinja2

from simharness import __version__
from simharness.scenarios.errors import RunError
from simharness.scenarios.files import replacing

_WEB = resources.files(__package__) / "web"
_LAST = "main.js"  # files are joined by name, and this one starts the page
_OWN_MARK = b'<meta name="generator" content="simharness'


class Page(NamedTuple):
    """What the script shows. All text in it is shown as text."""

    title: str
    labels: Sequence[str]
    headline: Mapping[str, Any]
    tiles: Sequence[Mapping[str, Any]]
    notes: Sequence[str]
    problems: Sequence[str]  # notes that the command prints too
    panels: Sequence[Mapping[str, Any]]
    table: Mapping[str, Any]
    details: Sequence[Any]  # for each row of the table, what is known without a replay
    replays: Mapping[int, Any]  # by row
    command: str  # the one that adds replays with --scene
    groups: Sequence[Mapping[str, Any]] = ()


def refuse_foreign(path: Path) -> None:
    """Only a page that simharness wrote is ever replaced."""
    if path.is_file():
        with path.open("rb") as file:
            if _OWN_MARK in file.read(1024):
                return
    if path.exists():
        raise RunError(f"{path} exists, and is not a page that simharness wrote. Choose another --out.")


def write_page(path: Path, page: Page) -> None:
    refuse_foreign(path)
    if page.problems and path.exists() and path.read_bytes().count(b' id="replay-') > len(page.replays):
        raise RunError(f"{path} is kept, as it has more replays. {page.problems[0]} Or choose another --out.")
    content = page._asdict()
    # What the first view does not need is unpacked only when a scene is opened.
    packed = {"details": _packed(content.pop("details"))}
    packed |= {f"replay-{row}": _packed(replay) for row, replay in content.pop("replays").items()}
    script = '"use strict";\n' + _joined(".js")
    html = jinja2.Template(_WEB.joinpath("page.html").read_text("utf-8"), autoescape=True).render(
        title=page.title,
        version=__version__,
        style=_joined(".css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        content=_json(content).replace("<", "\\u003c"),
        packed=packed,
    )
    with replacing(path) as temporary:
        temporary.write_bytes(html.encode(errors="replace"))


def _joined(suffix: str) -> str:
    names = [file.name for file in _WEB.iterdir() if file.name.endswith(suffix)]
    names.sort(key=lambda name: (name == _LAST, name))
    return "\n".join(_WEB.joinpath(name).read_text("utf-8") for name in names)


def _json(content: Any) -> str:
    return json.dumps(content, separators=(",", ":"), allow_nan=False)


def _packed(content: Any) -> str:
    return base64.b64encode(zlib.compress(_json(content).encode(), 4)).decode()
