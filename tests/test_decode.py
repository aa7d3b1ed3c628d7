import gzip
import io
import pickle
import unicodedata

import pytest

from horseshoe.errors import HorseshoeError
from horseshoe.files import decode, read_stream, read_text

TEXT = "the café\tZoë\nsecond line\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_encodings_and_line_endings_give_the_same_text(encoding, ending):
    assert decode(TEXT.replace("\n", ending).encode(encoding), "f") == TEXT


def test_accents_are_composed_and_invisible_marks_dropped():
    assert decode((unicodedata.normalize("NFD", TEXT) + "\ufeff\u200b\x1a").encode(), "f") == TEXT


def test_a_guessed_encoding_is_announced(caplog):
    decode(TEXT.encode("cp1252"), "f")
    assert "f: not UTF-8, so read as Windows-1252" in caplog.text


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ("one\nпривет".encode("cp1251"), "f:2: not UTF-8"),
        ("café\n".encode() + b"caf\xe9", "f:2: not UTF-8"),
        ("one\ntwo".encode("utf-16")[:-1], "f:2: not UTF-8"),
        (b"one line of text\nand an\x00other", "f:2: holds binary data"),
        (gzip.compress(b"text", mtime=0), "gzip"),
        (b"PK\x03\x04rest", "workbook"),
        (pickle.dumps({"a": 1}), "f:1: "),
    ],
)
def test_what_is_not_text_is_refused(raw, message):
    with pytest.raises(HorseshoeError, match=message):
        decode(raw, "f")


def test_size_limits_and_missing_files(tmp_path):
    (tmp_path / "big").write_text("x" * 11)
    with pytest.raises(HorseshoeError, match="larger than the limit"):
        read_text(tmp_path / "big", limit=10)
    with pytest.raises(HorseshoeError, match="larger than the limit"):
        read_stream(io.BytesIO(b"x" * 11), "pipe", limit=10)
    with pytest.raises(HorseshoeError, match="absent: cannot be read"):
        read_text(tmp_path / "absent")
