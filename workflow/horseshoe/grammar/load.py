"""Finding a grammar by path or built-in name."""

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
    """The grammar in the file `name`, looked for from `folder`, or else the built-in one.

    A grammar that may not be the one that its author meant is refused.
    """
    reading = read_rules(*grammar_text(name, folder))
    grammar, doubts = reading.grammar, find_likely_mistakes(reading)
    errors = fatal_errors(grammar) + doubts.faults
    if weights_matter:
        errors += reading.unknown_weights
    if errors:
        raise HorseshoeError("\n".join(_truncated(errors)))
    log.info(
        "%s: read in %s, with %d rules and the start symbol %s.",
        *(grammar.name, reading.notation, len(grammar.rules), grammar.start),
    )
    for warning in _truncated(reading.warnings + doubts.tags + doubts.unreachable):
        log.warning("%s", warning)
    return grammar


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


def _truncated(messages: list[str]) -> list[str]:
    if len(messages) > MAX_MESSAGES_SHOWN:
        return [*messages[:MAX_MESSAGES_SHOWN], "`horseshoe check` lists the other faults."]
    return messages
