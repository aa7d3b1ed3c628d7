"""Hashes of settings and of code. They name the folders of datasets and runs.

Settings at their defaults are left out, so that adding a setting changes no hash of settings.
"""

import ast
import hashlib
import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from horseshoe.data.pair_settings import PairSettings
from horseshoe.data.task import load_task
from horseshoe.data.task_settings import DataSettings
from horseshoe.files import read_bytes
from horseshoe.grammar.load import load_grammar

PACKAGE = Path(__file__).parents[1]
# These only read, write and complain; what they read is hashed in its own right.
PLUMBING = {"errors", "files", "settings", "grammar.load"}

task_named = cache(load_task)
_grammar_named = cache(load_grammar)


def digest(*values: Any, length: int = 10) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:length]


def recipe_digest(recipe: DataSettings | PairSettings) -> str:
    """Files count by what they say, and not by what they are called."""
    values = recipe.model_dump(mode="json", exclude_defaults=True)
    values["files"] = {split: _file_digest(path) for split, path in recipe.files.items()}
    if isinstance(recipe, DataSettings):
        values["task"] = task_named(recipe.task).identity
    else:
        grammars = [_grammar_named(name).fingerprint for name in recipe.grammars()]
        values |= dict(zip(("grammar", "negatives"), grammars, strict=False))
    return digest(values)


@cache
def code_digest(*modules: str) -> str:
    """These modules and all that they import from the package, comments and layout aside."""
    texts: dict[str, str] = {}
    pending = list(modules)
    while pending:
        module = pending.pop()
        if module not in texts and module not in PLUMBING and (path := _path(module)):
            texts[module], imported = _read_module(path)
            pending += imported
    return digest(texts, length=6)


@cache
def _file_digest(path: str) -> str:
    return hashlib.sha256(read_bytes(Path(path))).hexdigest()


def _path(module: str) -> Path | None:
    stem = PACKAGE.joinpath(*module.split("."))
    return next((p for p in (stem.with_suffix(".py"), stem / "__init__.py") if p.is_file()), None)


@cache
def _read_module(path: Path) -> tuple[str, list[str]]:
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
