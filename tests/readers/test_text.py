"""Decoding users' text files, and reading YAML and stored JSON."""

import contextlib
import gzip
import io
import pickle
import random
import unicodedata

import pytest
import yaml

from horseshoe.errors import HorseshoeError
from horseshoe.files import decode, read_json, read_stream, read_text
from horseshoe.settings import read_yaml

TEXT = "the café\tZoë\nsecond line\n"


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
def test_encodings_and_line_endings_give_the_same_text(encoding, ending):
    assert decode(TEXT.replace("\n", ending).encode(encoding), "f") == TEXT


@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be"])
def test_utf_16_needs_a_byte_order_mark(encoding):
    assert decode(f"\ufeff{TEXT}".encode(encoding), "f") == TEXT
    with pytest.raises(HorseshoeError, match=r"f:1: .*UTF-16 without a byte-order mark"):
        decode(TEXT.encode(encoding), "f")


def test_accents_are_composed_and_invisible_marks_dropped():
    assert decode((unicodedata.normalize("NFD", TEXT) + "\ufeff\u200b\x1a").encode(), "f") == TEXT


@pytest.mark.parametrize(
    "text",
    [
        ") ° °\t° °\n",
        "x_1 x_1 ’\t’ ’\n",
        "λy γάτα the\t° the\n",
        "¬ § ± × ·",
        "⟨S⟩ → ε ∣ ∀ ⟦ ⟧\n" * 999,
        "",
    ],
    ids=range(6),
)
def test_utf_8_is_never_taken_for_another_encoding(text):
    assert decode(text.encode(), "f") == text


@pytest.mark.parametrize(
    "text", ["Größe \u201eheiß\u201c", "«\u00a0café\u00a0»", "þýða hääyö 5 €", "doesn’t"]
)
def test_western_text_is_read_without_a_warning(text, caplog):
    assert decode(text.encode("cp1252"), "f") == text
    assert not caplog.records


@pytest.mark.parametrize(
    "raw",
    [
        "one\nпривет".encode("cp1251"),
        "one\nγάτα".encode("cp1253"),
        "one\n猫在睡觉".encode("gbk"),
        "one\n猫、 寝る。 ".encode("shift_jis"),
        "S -> a S\nS -> ε\n".encode() + "S -> café".encode("cp1252"),
        "one\nvoilà tout".encode("utf-8-sig") + b"\xc3 a",
    ],
)
def test_other_scripts_and_mixed_encodings_are_refused(raw):
    with pytest.raises(HorseshoeError, match=r"f(:2)?: is not .*UTF-8"):
        decode(raw, "f")


@pytest.mark.parametrize("encoding", ["cp1250", "cp1251", "koi8_r", "mac_roman", "cp437"])
def test_another_encoding_is_refused_or_keeps_distinct_tokens_distinct(encoding):
    generator = random.Random(0)
    words = ["the", "cat", "\t", "\n", "café", "Zoë", "łódź", "привет", "Å", "’", "猫"]
    for _ in range(40):
        text = " ".join(generator.choices(words, k=generator.choice([3, 30])))
        raw = text.encode(encoding, "ignore")
        with contextlib.suppress(HorseshoeError):
            read, right = decode(raw, "f").split(), raw.decode(encoding).split()
            assert list(map(read.index, read)) == list(map(right.index, right)), raw


@pytest.mark.parametrize(
    ("raw", "message"),
    [
        ("one\ntwo".encode("utf-16")[:-1], "f:1: holds binary data"),
        (b"one line of text\nand an\x00other", "f:2: holds binary data"),
        (gzip.compress(b"text", mtime=0), "gzip"),
        (b"{\\rtf1 a cat}", "document"),
        (b"PK\x03\x04rest", "workbook"),
        (pickle.dumps({"a": 1}), "^f:"),
    ],
)
def test_binary_files_are_refused(raw, message):
    with pytest.raises(HorseshoeError, match=message):
        decode(raw, "f")


def test_oversized_and_missing_files_are_refused(tmp_path):
    (tmp_path / "big").write_text("x" * 11)
    with pytest.raises(HorseshoeError, match="larger than the limit"):
        read_text(tmp_path / "big", limit=10)
    with pytest.raises(HorseshoeError, match="larger than the limit"):
        read_stream(io.BytesIO(b"x" * 11), "pipe", limit=10)
    with pytest.raises(HorseshoeError, match="absent: cannot be read"):
        read_text(tmp_path / "absent")


@pytest.mark.parametrize("raw", [b"", b'{"a": ', b"\0" * 9, b'"\xff"'])
def test_damaged_json_names_its_file(tmp_path, raw):
    (tmp_path / "run.json").write_bytes(raw)
    with pytest.raises(HorseshoeError, match=r"run\.json: is empty or damaged"):
        read_json(tmp_path / "run.json")


def test_yaml_has_the_values_that_snakemake_sees(tmp_path):
    text = "a: [y, n, on, 3e5, 1.0e-3, 010, 1:30, ~]\nb: &b {c: 1}\nd: {<<: *b, c: 2}\n"
    text += "e: &e {<<: *b, c: 3}\nf: {<<: [*e, *b], g: 1_000}\n"
    (tmp_path / "c.yaml").write_text(text)
    assert read_yaml(tmp_path / "c.yaml") == yaml.safe_load(text)


@pytest.mark.parametrize("text", ["a:\n  b: 1\n  b: 2", "x: &x {c: 1}\na: {<<: *x, b: 1,\n b: 2}"])
def test_a_repeated_yaml_key_is_refused(tmp_path, text):
    (tmp_path / "c.yaml").write_text(text)
    with pytest.raises(HorseshoeError, match=r"c\.yaml:3: 'b' is set twice"):
        read_yaml(tmp_path / "c.yaml")
