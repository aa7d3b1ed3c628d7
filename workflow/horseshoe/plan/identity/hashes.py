"""Hashes of values and of source code."""

import ast
import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from horseshoe.cache import cache_folder
from horseshoe.files import write_text

SOURCE_DIGITS = 6
PACKAGE = Path(__file__).parents[2]
PAGE_KINDS = (".jinja", ".css", ".js")  # the files that the summary page is made from
# These modules only read and write files, so they are left out. What they read is hashed
# separately.
PLUMBING = {"cache", "errors", "files", "settings"}
PLUMBING |= {"grammar.load", "readers.pairs", "training.runs"}


def digest(*values: Any, length: int = 10) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:length]


@cache
def source_hash(*modules: str) -> str:
    """A hash of these modules and all that they import from the package.

    Comments, docstrings and layout do not count.
    """
    # Parsing them would take a good part of a small job's time, so the answer is kept on disk.
    kept = cache_folder() / "sources" / digest(modules, package_hash(), length=32)
    if not kept.exists() or len(kept.read_text()) != SOURCE_DIGITS:
        write_text(kept, _parsed_hash(modules))
    return kept.read_text()


@cache
def package_hash() -> str:
    """A hash of every byte of the package's source, for the keys of caches."""
    kinds = {".py", ".h", ".cpp", *PAGE_KINDS}
    paths = sorted(path for path in PACKAGE.rglob("*") if path.suffix in kinds)
    named = (bytes(path.relative_to(PACKAGE)) + path.read_bytes() for path in paths)
    return hashlib.sha256(b"".join(named)).hexdigest()


def _parsed_hash(modules: tuple[str, ...]) -> str:
    texts: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in texts and module not in PLUMBING and (path := _path(module)):
            texts[module], imported = _read_module(path)
            pending += imported
    return digest(texts, length=SOURCE_DIGITS)


def _path(module: str) -> Path | None:
    stem = PACKAGE.joinpath(*module.split("."))
    return next((p for p in (stem.with_suffix(".py"), stem / "__init__.py") if p.is_file()), None)


@cache
def _read_module(path: Path) -> tuple[str, list[str]]:
    """The text to hash, with any C++ and templates beside the module, and the modules it
    imports."""
    tree, names = ast.parse(path.read_bytes()), []
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom):
            names += [node.module or "", *(f"{node.module}.{each.name}" for each in node.names)]
        elif isinstance(node, ast.Import):
            names += [each.name for each in node.names]
    text = repr(_outline(tree))
    for source in sorted([*path.parent.glob("*.h"), *path.parent.glob("*.cpp")]):
        code = re.sub(r"//.*|/\*(?s:.*?)\*/", "", source.read_text(encoding="utf-8"))
        text += " ".join(re.findall(r"\w+|\S", code))
    for template in sorted(each for each in path.parent.iterdir() if each.suffix in PAGE_KINDS):
        text += template.read_text(encoding="utf-8")
    return text, [
        name.removeprefix("horseshoe.") for name in names if name.startswith("horseshoe.")
    ]


def _outline(node: object) -> object:
    """A syntax tree without docstrings, and without the empty parts in which versions of Python
    differ. `ast.dump` and `ast.unparse` both change from one version to the next."""
    if isinstance(node, list):
        return [part for part in map(_outline, node) if part != ()]
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant):
        return ()
    if isinstance(node, ast.Constant):
        return ascii(node.value)
    if isinstance(node, ast.JoinedStr):
        return ["f", *(part for part in map(_outline, node.values) if part != "''")]
    if isinstance(node, ast.AST):
        fields = ((name, _outline(value)) for name, value in ast.iter_fields(node))
        return type(node).__name__, sorted(field for field in fields if field[1] not in (None, []))
    return node
