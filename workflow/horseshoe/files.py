"""Reading users' text and writing outputs atomically."""

import codecs
import json
import os
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from horseshoe.errors import HorseshoeError


def read_text(path: Path) -> str:
    """The text of a user's file: any usual encoding and line ending, accents composed."""
    try:
        raw = path.read_bytes()
    except OSError as error:
        raise HorseshoeError(f"{path}: cannot be read ({error.strerror}).") from None
    return decode(raw, str(path))


def decode(raw: bytes, name: str) -> str:
    """`raw` as text; `name` is what messages call it."""
    encoding = "utf-16" if raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8"
    try:
        text = raw.decode(encoding).removeprefix("\ufeff")
    except UnicodeDecodeError as error:
        line = raw[: error.start].count(b"\n") + 1
        raise HorseshoeError(f"{name}:{line}: not UTF-8 text. Save the file as UTF-8.") from None
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").replace("\r", "\n")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """A scratch path that replaces `path` once the block ends well, and is removed otherwise."""
    scratch = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield scratch
        with scratch.open("rb+") as file:
            os.fsync(file.fileno())
        scratch.replace(path)
    except OSError as error:
        raise HorseshoeError(
            f"{path}: cannot be written ({error.strerror or error}). Free some space or mend the "
            "folder's permissions, then run again: all that was saved before is intact."
        ) from None
    finally:
        if scratch.exists():
            scratch.unlink()


def write_text(path: Path, text: str) -> None:
    with atomic(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    try:
        return json.loads(read_text(path))
    except json.JSONDecodeError as error:
        raise HorseshoeError(f"{path}:{error.lineno}: damaged JSON ({error.msg}).") from None


def check_format(path: Path, found: object, supported: int) -> None:
    """Refuse what a later release stored, which this one might misread."""
    if not isinstance(found, int) or found > supported:
        raise HorseshoeError(
            f"{path}: has format version {found}, and this horseshoe reads up to {supported}. "
            "Upgrade horseshoe."
        )
