"""Finds, hashes and loads a user's own class or function.

Settings name one with a *reference* of the form `file.py:Name`. The planner hashes the file without
executing it, so that an edit gives new runs. Only a job, or `load_model`, executes it.
"""

import ast
import hashlib
import io
import os
import sys
import tokenize
import traceback
import types
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from importlib.util import decode_source
from pathlib import Path
from typing import Any

from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import read_bytes


def is_reference(value: str) -> bool:
    """Returns whether `value` has the form `file.py:Name`."""
    file, _, name = value.rpartition(":")
    return file.endswith(".py") and name.isidentifier()


def name_or_reference(value: str, names: Sequence[str]) -> str:
    """Validates a setting that is either one of `names`, in any letter case, or a reference.

    Returns the name as `names` spells it, or the reference unchanged. Raises ValueError otherwise.
    """
    if is_reference(value):
        return value
    for name in names:
        if name.lower() == value.lower():
            return name
    raise ValueError(f"'{value}' is neither built in nor file.py:Name. {suggest(value, names)}")


def file_of(reference: str, root: Path = Path()) -> Path:
    """Returns the path of a reference's file. A relative path starts from `root`."""
    return root / Path(reference.rpartition(":")[0]).expanduser()


def digests(reference: str, root: Path = Path()) -> dict[str, str]:
    """Returns the hash of the referenced file and of each local module that it imports, by path.

    Nothing is executed. Raises `HorseshoeError` if the file does not define the referenced name.
    """
    main, name = file_of(reference, root), reference.rpartition(":")[2]
    files = _with_imports(main)
    if not any(name in (bound, "*") for bound in _bound_names(_parse(main))):
        classes = [
            n.name for n in _parse(main).body if isinstance(n, ast.ClassDef | ast.FunctionDef)
        ]
        advice = suggest(name, classes) if classes else "Define it there."
        raise HorseshoeError(f"{main}: defines no '{name}'. {advice}")
    return {str(path): _digest(path) for path in files}


def load(reference: str, root: Path = Path()) -> Any:
    """Executes the file, with its folder on the import path, and returns the referenced object."""
    main, name = file_of(reference, root).absolute(), reference.rpartition(":")[2]
    # Forget earlier imports of its local modules. They may be an older version, or another
    # project's modules of the same names.
    for path in _with_imports(main)[1:]:
        dotted = ".".join(path.relative_to(main.parent).with_suffix("").parts)
        sys.modules.pop(dotted.removesuffix(".__init__"), None)
    module = types.ModuleType(f"horseshoe_user_{main.stem}")
    module.__file__ = str(main)
    sys.modules[module.__name__] = module  # dataclasses look their module up
    sys.path.insert(0, str(main.parent))
    try:
        with user_errors(reference, "cannot be loaded"):
            exec(compile(_parse(main), main, "exec"), vars(module))
            return getattr(module, name)
    finally:
        sys.path.remove(str(main.parent))


@contextmanager
def user_errors(reference: str, what: str) -> Iterator[None]:
    """Turns an exception into a `HorseshoeError` that gives the line in the user's file.

    `what` continues the message after the reference, as in "fails in a step". Out-of-memory errors
    pass through, because the training job has better advice for them.
    """
    try:
        yield
    except Exception as error:
        if isinstance(error, HorseshoeError) or type(error).__name__.endswith("MemoryError"):
            raise
        frames = traceback.extract_tb(error.__traceback__)
        lines = [f.lineno for f in frames if Path(f.filename).name == file_of(reference).name]
        place = f" at line {lines[-1]}" if lines else ""
        raise HorseshoeError(
            f"{reference} {what}{place} ({type(error).__name__}: {error}). Fix it, or its options."
        ) from None


def _source(path: Path) -> str:
    return decode_source(read_bytes(path))


def _parse(path: Path) -> ast.Module:
    try:
        return ast.parse(_source(path))
    except (SyntaxError, ValueError) as error:
        line, cause = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
        raise HorseshoeError(f"{path}:{line}: not valid Python ({cause}). Fix it.") from None


def _with_imports(main: Path) -> list[Path]:
    """Returns `main`, followed by the local files that it imports, directly or indirectly."""
    files = [main]
    for path in files:  # grows as imports are found
        for node in ast.walk(_parse(path)):
            if isinstance(node, ast.Import):
                base, names = main.parent, [each.name for each in node.names]
            elif isinstance(node, ast.ImportFrom):
                base = (
                    path.parent.joinpath(*[".."] * (node.level - 1)) if node.level else main.parent
                )
                names = [f"{node.module or ''}.{each.name}".strip(".") for each in node.names]
            else:
                continue
            files += [new for name in names for new in _modules(base, name) if new not in files]
    return list(dict.fromkeys(files))


def _modules(base: Path, dotted: str) -> Iterator[Path]:
    """Yields the files under `base` that an import of this dotted name would execute."""
    for part in dotted.split("."):
        base = Path(os.path.normpath(base / part))
        yield from filter(Path.is_file, [base.parent / f"{part}.py", base / "__init__.py"])


def _bound_names(tree: ast.Module) -> Iterator[str]:
    """Yields every name that the module defines, imports or assigns."""
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef | ast.FunctionDef):
            yield node.name
        elif isinstance(node, ast.alias):
            yield node.asname or node.name
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id


def _digest(path: Path) -> str:
    """Returns a hash of the file that ignores comments, blank lines and line endings."""
    source = _source(path)
    lines = source.split("\n")
    for token in tokenize.generate_tokens(io.StringIO(source).readline):
        if token.type == tokenize.COMMENT:
            number, column = token.start
            lines[number - 1] = lines[number - 1][:column]
    code = "\n".join(line.rstrip() for line in lines if line.strip())
    return hashlib.sha256(code.encode()).hexdigest()
