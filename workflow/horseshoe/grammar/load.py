"""Finding a grammar by path or built-in name."""

import os
from pathlib import Path

from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import read_text
from horseshoe.grammar.notation import read_notation
from horseshoe.grammar.rules import Grammar

BUILTIN = Path(__file__).parent / "builtin"
MAX_GRAMMAR_BYTES = 8 << 20


def load_grammar(name: str | Path, folder: Path = Path()) -> Grammar:
    """The grammar in the file `name`, looked for from `folder`, or else the built-in one."""
    return read_notation(*grammar_text(name, folder))


def grammar_text(name: str | Path, folder: Path = Path()) -> tuple[str, str]:
    """A grammar's text, and what messages call it."""
    builtin = {path.stem: path for path in BUILTIN.glob("*.scfg")}
    path = folder / name
    # Unlike Path's methods, these do not raise on a name that is too long or out of reach.
    is_folder = os.path.isdir(path)  # noqa: PTH112
    if os.path.exists(path) and not is_folder:  # noqa: PTH110
        return read_text(path, MAX_GRAMMAR_BYTES), str(path)
    if str(name) in builtin:
        return read_text(builtin[str(name)]), str(name)
    if is_folder:
        raise HorseshoeError(f"{path}: is a folder. Give the grammar file inside it.")
    raise HorseshoeError(f"{name}: no such file or built-in grammar. {suggest(str(name), builtin)}")
