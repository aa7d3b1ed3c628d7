"""Reading users' text and writing outputs atomically."""

import io
import json
import os
import re
import unicodedata
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, BinaryIO

from charset_normalizer import from_bytes

from horseshoe.errors import HorseshoeError

MAX_BYTES = 1 << 30

# The encodings that are read, and their rank where several fit. The library's own ranking takes
# some UTF-8 that is rich in symbols, as grammars are, for another encoding.
_ENCODINGS = {"utf_8": 0, "cp1252": 1, "utf_16": 2, "utf_16_le": 2, "utf_16_be": 2, "utf_32": 2}
_MAX_MESS = 2.5  # on the library's scale: above any text, and below UTF-16 read byte by byte
_NOT_TEXT = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]|\A(%PDF-|\{\\rtf)")
# Almost any bytes pass for Windows-1252. These are UTF-8's accents, Greek, Cyrillic and symbols,
# or a word of another script.
_NOT_WESTERN = re.compile(
    rb"[\xc2\xc3\xce-\xd1][\x80-\xbf]|\xe2[\x80-\x9f][\x80-\xbf]|[\xa1-\xff]{4}"
)
_SAVE_AS_TEXT = "Save a workbook or document as CSV or text in UTF-8, and unpack gzip or ZIP."


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """The text of a user's file: any usual encoding and line ending, accents composed."""
    return decode(read_bytes(path, limit), str(path))


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise HorseshoeError(f"{path}: cannot be read ({error.strerror}).") from None


def read_stream(stream: BinaryIO, name: str, limit: int = MAX_BYTES) -> bytes:
    """All of `stream`, which may be a pipe that never ends."""
    raw = io.BytesIO()
    while raw.write(stream.read(1 << 20)):
        if raw.tell() > limit:
            raise HorseshoeError(f"{name}: is larger than the limit of {limit >> 20} MB. Cut it.")
    return raw.getvalue()


def decode(raw: bytes, name: str) -> str:
    """`raw` as text; `name` is what messages call it."""
    fits = from_bytes(raw, cp_isolation=list(_ENCODINGS), threshold=_MAX_MESS)
    best = min(fits, key=lambda fit: _ENCODINGS[fit.encoding], default=None)
    # In UTF-16, every space and line break holds a zero byte.
    if best is None or (_ENCODINGS[best.encoding] == 2 and not best.bom and b"\0" not in raw):
        raise HorseshoeError(f"{name}: is not UTF-8, UTF-16 or Windows-1252. {_SAVE_AS_TEXT}")
    # Joined files have marks in the middle, pasted text has zero-width spaces, DOS ends on Ctrl-Z.
    text = str(best).replace("\ufeff", "").replace("\u200b", "").removesuffix("\x1a")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if found := _NOT_TEXT.search(text):
        line = text.count("\n", 0, found.start()) + 1
        raise HorseshoeError(f"{name}:{line}: holds binary data ({found[0]!r}). {_SAVE_AS_TEXT}")
    if best.encoding == "cp1252" and (foreign := _NOT_WESTERN.search(raw)):
        line = len(raw[: foreign.end()].splitlines())
        raise HorseshoeError(
            f"{name}:{line}: is not Windows-1252, and the file is not all UTF-8. It has another "
            "encoding, or mixes two. Save it as UTF-8."
        )
    return unicodedata.normalize("NFC", text)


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
    """A file that horseshoe wrote."""
    try:
        return json.loads(read_bytes(path))
    except ValueError:
        raise HorseshoeError(
            f"{path}: is empty or damaged. Restore it from a copy, or delete its folder so that "
            "it is made again."
        ) from None


def check_format(path: Path, found: object, supported: int) -> None:
    """Refuse what a later release stored, which this one might misread."""
    if not isinstance(found, int) or found > supported:
        raise HorseshoeError(
            f"{path}: has format version {found}, and this horseshoe reads up to {supported}. "
            "Upgrade horseshoe."
        )
