"""Loading a grammar from a path or a built-in name, and rejecting it if it is invalid."""

import logging
import os
from pathlib import Path

from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import read_text
from horseshoe.grammar.notations.read import read_rules
from horseshoe.grammar.rules import Grammar
from horseshoe.grammar.validation import fatal_errors, find_likely_mistakes

BUILTIN = Path(__file__).parent / "builtin"
MAX_GRAMMAR_BYTES = 8 << 20
MAX_MESSAGES_SHOWN = 10

log = logging.getLogger(__name__)


def load_grammar(name: str | Path, folder: Path = Path(), weights_matter: bool = True) -> Grammar:
    """Return the grammar in the file `folder / name`, or else the built-in grammar of that name.

    Errors and likely typos raise `HorseshoeError`, and harmless oddities are logged as warnings. A
    caller that only parses can pass `weights_matter=False`, to allow a file whose numbers cannot be
    used as sampling weights.
    """
    grammar_file = read_rules(*grammar_text(name, folder))
    grammar, mistakes = grammar_file.grammar, find_likely_mistakes(grammar_file)
    errors = fatal_errors(grammar) + mistakes.errors
    if weights_matter:
        errors += grammar_file.unknown_weights
    if errors:
        raise HorseshoeError("\n".join(_truncated(errors)))
    log.info(
        "%s: read in %s, with %d rules and the start symbol %s.",
        *(grammar.name, grammar_file.notation, len(grammar.rules), grammar.start),
    )
    for warning in _truncated(grammar_file.warnings + mistakes.warnings + mistakes.unreachable):
        log.warning("%s", warning)
    return grammar


def grammar_text(name: str | Path, folder: Path = Path()) -> tuple[str, str]:
    """Return the text of a grammar's file, and the name to use for it in messages."""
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


def _truncated(messages: list[str]) -> list[str]:
    if len(messages) > MAX_MESSAGES_SHOWN:
        return [*messages[:MAX_MESSAGES_SHOWN], "`horseshoe check` lists the other faults."]
    return messages
