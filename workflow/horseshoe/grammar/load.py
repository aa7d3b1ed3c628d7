"""Finding a grammar by path or built-in name."""

from pathlib import Path

from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import read_text
from horseshoe.grammar.notation import read_notation
from horseshoe.grammar.rules import Grammar

BUILTIN = Path(__file__).parent / "builtin"


def load_grammar(name: str | Path, folder: Path = Path()) -> Grammar:
    """The grammar in the file `name`, looked for from `folder`, or else the built-in one."""
    builtin = {path.stem: path for path in BUILTIN.glob("*.scfg")}
    if (folder / name).is_file():
        return read_notation(read_text(folder / name), str(folder / name))
    if str(name) in builtin:
        return read_notation(read_text(builtin[str(name)]), str(name))
    raise HorseshoeError(f"{name}: no such file or built-in grammar. {suggest(str(name), builtin)}")
