"""Reading and writing files, with errors that name the file and say what to do.

- `read_text`, `read_bytes` and `read_stream` read what a user supplies, up to a size limit.
- `atomic`, `write_text` and `write_json` write outputs, so that a killed job never leaves half a
  file under the final name.
- `read_json` and `check_format` read back what horseshoe stored.
"""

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

_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # UTF-16 and UTF-32 need a byte-order mark
_BINARY_DATA = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]|\A(%PDF-|\{\\rtf)")
# Almost any bytes are valid Windows-1252, so no decoder can refuse a file that is in another
# encoding or mixes two. This matches what such a file has and Western text does not: a UTF-8
# accent, Greek or Cyrillic letter or symbol, or four non-ASCII letters in a row.
_NOT_WINDOWS_1252 = re.compile(
    rb"[\xc2\xc3\xce-\xd1][\x80-\xbf]|\xe2[\x80-\x9f][\x80-\xbf]|[\xa1-\xff]{4}"
)
_SAVE_AS_TEXT = (
    "Save it as CSV or plain text in UTF-8 if it is a workbook, a document or UTF-16 without a "
    "byte-order mark. Unpack it if it is gzip or ZIP."
)


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    """Return the text of a user's file, decoded and normalised by `decode`."""
    return decode(read_bytes(path, limit), str(path))


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    """Return the contents of a file. Refuse one that is larger than `limit` bytes."""
    try:
        with path.open("rb") as file:
            return read_stream(file, str(path), limit)
    except OSError as error:
        raise HorseshoeError(f"{path}: cannot be read ({error.strerror}).") from None


def read_stream(stream: BinaryIO, name: str, limit: int = MAX_BYTES) -> bytes:
    """Return the contents of `stream`, which error messages call `name`.

    It is read in blocks, so that a pipe that never ends stops at `limit` bytes.
    """
    raw = io.BytesIO()
    while raw.write(stream.read(1 << 20)):
        if raw.tell() > limit:
            raise HorseshoeError(
                f"{name}: is larger than the limit of {limit >> 20} MB. Use a smaller file."
            )
    return raw.getvalue()


def decode(raw: bytes, name: str) -> str:
    """Return `raw` as text, with Unix line endings and composed accents (Unicode NFC).

    `name` is what error messages call the file.
    """
    # `chunk_size=0` turns off the library's scoring of how natural the text looks, which takes
    # UTF-8 that is rich in symbols, as grammars are, for Windows-1252. Valid UTF-8 now always wins.
    match = from_bytes(raw, cp_isolation=_ENCODINGS, steps=1, chunk_size=0).best()
    if match is None:
        raise HorseshoeError(f"{name}: is not UTF-8, UTF-16 or Windows-1252. {_SAVE_AS_TEXT}")
    # Drop invisible characters: byte-order marks inside concatenated files, zero-width spaces in
    # pasted text, and the Ctrl-Z that ends a DOS file.
    text = str(match).replace("\ufeff", "").replace("\u200b", "").removesuffix("\x1a")
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    if binary := _BINARY_DATA.search(text):
        line = text.count("\n", 0, binary.start()) + 1
        raise HorseshoeError(f"{name}:{line}: holds binary data ({binary[0]!r}). {_SAVE_AS_TEXT}")
    if match.encoding == "cp1252" and (foreign := _NOT_WINDOWS_1252.search(raw)):
        line = len(raw[: foreign.end()].splitlines())
        raise HorseshoeError(
            f"{name}:{line}: is not Windows-1252, and the file is not all UTF-8. It has another "
            "encoding, or mixes two. Save it as UTF-8."
        )
    return unicodedata.normalize("NFC", text)


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and rename it to `path` if the block succeeds.

    If the block raises, the temporary file is deleted and `path` is left as it was.
    """
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:8]}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as file:
            os.fsync(file.fileno())
        temporary.replace(path)
    except OSError as error:
        raise HorseshoeError(
            f"{path}: cannot be written ({error.strerror or error}). Free some space or fix the "
            "folder's permissions, then run again. Everything that was saved before is intact."
        ) from None
    finally:
        if temporary.exists():
            temporary.unlink()


def write_text(path: Path, text: str) -> None:
    """Write `text` atomically as UTF-8, and create the folder if it is missing."""
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


def write_json(path: Path, value: Any) -> None:
    """Write `value` atomically as indented JSON."""
    write_text(path, json.dumps(value, indent=2, ensure_ascii=False) + "\n")


def read_json(path: Path) -> Any:
    """Return the value in a JSON file that horseshoe wrote. Users' JSON goes through `readers`."""
    try:
        return json.loads(read_bytes(path))
    except ValueError:
        raise HorseshoeError(
            f"{path}: is empty or damaged. Restore it from a copy, or delete its folder so that "
            "it is made again."
        ) from None


def check_format(path: Path, found: object, supported: int) -> None:
    """Refuse a file whose format version is newer than `supported`, since it might be misread."""
    if not isinstance(found, int) or found > supported:
        raise HorseshoeError(
            f"{path}: has format version {found}, and this horseshoe reads up to {supported}. "
            "Upgrade horseshoe."
        )
