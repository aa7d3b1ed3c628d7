"""Reading pairs and single sentences from files, in every supported format."""

from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.rules import MAX_LENGTH
from horseshoe.readers.pairs import MAX_TOKENS, FileRow, read_pairs, rows_digest

FAULTS = Path(__file__).parents[1] / "faults"
CLAUSES = [
    f"the {noun} {auxiliary} {verb}"
    for noun, auxiliary, verb in product(
        ["yak", "owl", "eel"], ["can", "may"], ["run", "sit", "eat", "dig"]
    )
]
PAIRS = [(("a", "café", ",", "go"), ("b", ".")), (("c", "go"), ("d",))]


@pytest.fixture
def read(tmp_path):
    def run(text, name="my pairs.dev", **options):
        (tmp_path / name).write_text(text)
        return read_pairs(tmp_path / name, **options)

    return run


@pytest.mark.parametrize(
    "text",
    [
        "a café , go\tb .\nc go\td",
        "# note\n\n a  café , go \tb .\t\n\t\nc go\td \n",
        '"a café , go"\t"b ."\n"c go"\t"d"\n',
        "My data\t\t\nid\tTarget\tSource\n1\tb .\ta café , go\n2\td\tc go\n",
        'source,target\n"a café , go",b .\n# a "note\n,\nsource,target\nc go, d\n',
        'source , target\n"a café , go" , "b ." \nc go,d,,\n',
        "IN: a café , go OUT: b .\n# note\nIN: c go OUT: d\n",
        "sep=;\nsrc;tgt;\na café , go;b .;\nc go;d\n",
        '{"source": "a cafe\\u0301 , go", "target": "b ."}\n\n{"src": ["c", "go"], "tgt": "d"}',
        '// note\n[\n{"src": "a café , go",\n "tgt": "b ."},\n{"src": "c go", "tgt": "d"}\n]',
        '{"translation": {"src": "a café ,", "prefix": "go: ", "tgt": "b ."}}\n'
        '{"translation": {"src": "c", "prefix": "go: ", "tgt": "d"}}',
    ],
)
def test_every_format_gives_the_same_pairs(read, text):
    assert [(row.source, row.target) for row in read(text)] == PAIRS


def test_rows_keep_their_line_numbers_and_punctuation_tokens(read):
    assert read('\n# a\ta #\n{ }\t" x "\nnull\t\n') == [
        FileRow(2, ("#", "a"), ("a", "#"), {}),
        FileRow(3, ("{", "}"), ('"', "x", '"'), {}),
        FileRow(4, ("null",), (), {}),
    ]
    assert [row.line for row in read('source,target\n"a\nb",c\nd,e')] == [2, 4]
    objects = '\n{"src": "a",\n"tgt": "b"}\n{"src": "", "tgt": ""}'
    assert [row.line for row in read(objects)] == [2, 4]


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("a b\tc\tin_distribution", {"label": "in_distribution"}),
        ("kind,source,target,linear,\nx y,a b,c,007,", {"kind": "x y", "linear": "007"}),
        (
            '{"src": "a b", "tgt": "c", "n": 2, "r": ["d", "e"], "z": null}',
            {"n": "2", "r": "d e"},
        ),
    ],
)
def test_other_columns_are_kept_as_text(read, text, columns):
    (row,) = read(text)
    assert (row.source, row.target, row.columns) == (("a", "b"), ("c",), columns)


@pytest.mark.parametrize(
    ("text", "columns"),
    [
        ("# note\nthe yaks , text , swim\n\n", {}),
        ("Sentence\nthe yaks , text , swim", {}),
        ("target\tkind\nthe yaks , text , swim\tx", {"kind": "x"}),
        ("good;bad\nthe yaks , text , swim;yaks swims", {"bad": "yaks swims"}),
        ('{"sentence_good": "the yaks , text , swim", "sentence_bad": "no"}', {"bad": "no"}),
    ],
)
def test_a_single_sentence_is_a_target_without_a_source(read, text, columns):
    (row,) = read(text, sentences=True)
    assert (row.source, " ".join(row.target), row.columns) == (
        (),
        "the yaks , text , swim",
        columns,
    )


def test_parallel_files_must_be_as_long_as_each_other(read, tmp_path):
    (tmp_path / "a.tgt").write_text("b .\nd\n\n")
    assert [(row.source, row.target) for row in read("a café , go\nc go", "a.src")] == PAIRS
    with pytest.raises(HorseshoeError, match=r"has 1 lines, but .*a\.tgt has 3"):
        read("a", "a.src")
    with pytest.raises(HorseshoeError, match=r"b\.tgt: cannot be read"):
        read("a", "b.src", sentences=True)


@pytest.mark.parametrize("sentences", [False, True])
@pytest.mark.parametrize(
    "line",
    [
        "{0},{0}",
        "{0}, {0}",
        '"{0} , so","{0}"',
        "{0};{0};x",
        "{0} | {0}",
        "{0} :: {0}",
        "{0} ||| {0}",
        "{0} -> {0}",
        "{0}   {0}",
        "{0} =,7",
    ],
)
def test_cells_without_tabs_need_a_header(read, line, sentences):
    with pytest.raises(HorseshoeError, match=r":1: .*cells separated by.*`source` and `target`"):
        read("\n".join(map(line.format, CLAUSES)), sentences=sentences)


def test_punctuation_in_sentences_is_not_a_separator(read):
    for lines in (
        [f"{clause} , so ;" for clause in CLAUSES],
        [*CLAUSES, "yes, the yak can run", "the owl ; the eel | the yak"],
    ):
        assert [" ".join(row.target) for row in read("\n".join(lines), sentences=True)] == lines
    assert read("sentence\na | b\nc | d", sentences=True)[0].target == ("a", "|", "b")


def test_equations_are_split_unless_they_may_be_sentences(read):
    rows = read_pairs(FAULTS / "equations-refused.txt")
    assert rows[0] == FileRow(1, ("3", "+", "4"), ("2",), {})
    assert [row.target for row in rows] == [("2",), ("3",), ("3",)]
    assert read("# sums\n\n12+3=15\n1 <= 2 = true") == [
        FileRow(3, ("12+3",), ("15",), {}),
        FileRow(4, ("1", "<=", "2"), ("true",), {}),
    ]
    assert read("1 + 1 = 2", sentences=True)[0].target == ("1", "+", "1", "=", "2")


def test_the_error_for_an_unknown_header_lists_found_and_needed_names():
    with pytest.raises(HorseshoeError, match=r":1: .*'item', 'form', .*'sent'.*`good` and `bad`"):
        read_pairs(FAULTS / "header-with-other-names.tsv", sentences=True)


@pytest.mark.parametrize(
    ("first", "rows"),
    [
        ("english\tlogic", [f"{clause}\t{clause}" for clause in CLAUSES[:4]]),
        ("before the change\tafterwards", [f"{clause}\t{clause}" for clause in CLAUSES]),
        ("Sentences for the agreement task", CLAUSES),
        ("lemma\tform", ["wug\twugged"]),
        ("base\tpast\tmsd", ["wug\twugged\tV;PST", "snib\tsnibbed\tV;PST"]),
        ("Present\tPast", ["wug\twugged", "snib\tsnibbed"]),
        ("sum\ttotal", ["12+3\t15", "4+4\t8"]),
    ],
)
def test_an_unknown_header_or_title_is_refused(read, first, rows):
    assert len(read("\n".join(rows), sentences=True)) == len(rows)
    with pytest.raises(HorseshoeError, match=":1: is unlike the rows below it"):
        read("\n".join([first, *rows]), sentences=True)


@pytest.mark.parametrize("sentences", [False, True])
def test_a_first_row_of_unique_tokens_is_kept_if_all_rows_are_like_it(read, caplog, sentences):
    for split, count in {"train": 3, "validation": 2, "ood": 2}.items():
        rows = read_pairs(FAULTS / f"inflection-words-unsplit.{split}.tsv", sentences)
        assert [row.columns for row in rows] == [{"label": "V;PST"}] * count
    for first in ("form", "text", "go"):
        stems = [first, *map("".join, product("bdfg", "aeiou", "mnp"))]
        rows = read("".join(f"{stem}\t{stem}ed\n" for stem in stems), sentences=sentences)
        assert [row.source for row in rows] == [(stem,) for stem in stems]
    assert "WARNING" not in caplog.text


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no pairs"),
        ("a\tb\nc d", ":2: no tab"),
        ("1 + 1 = 2\nx = 1 + 1 = 2", ":2: has no tab, and no single ="),
        ("1 + 1 = 2\n1 + 2 =", ":2: has no tab, and no single ="),
        ("Sums\n1 + 1 = 2", ":1: has no tab, and no single ="),
        ("a\tb\tc d", ":1: has 3 tab-separated cells"),
        ("1\tb\tc", ":1: has 3 tab-separated cells"),
        ("a\tb\na\tb\tc", ":2: has 3 tab-separated cells"),
        ("source,target\na,b\nc", ":3: has 1 cells"),
        ('source,target\n"a , b"\nc,d', ":2: has 1 cells"),
        ('source,target\n"a\nb"\nc,d', ":2: has 1 cells"),
        ("source,target\na," + "b" * 200_000, ":2: field larger"),
        ('source\ttarget\na\t" b " c', ":2: damaged row"),
        ("My title\t\na\tb", ":1: could be a title"),
        ("a,b\nsource,target\nc,d", ":1: could be a title"),
        ("source,target\na , b,c", ":2: has 3 cells"),
        ('source,target\na,b\n"c,d\ne,f', ":3: damaged row"),
        ("source,target\n# a,b", ":2: starts with #"),
        ("source,source,tgt\na,b,c", "more than one source"),
        ("src,input,tgt\na,b,c", "more than one source"),
        ('{"src": "a", "tgt": "b"}\n{"src": "a"', ":2: damaged JSON"),
        ('{"src": "a", "src": "b", "tgt": "c"}', ":1: a key appears twice"),
        ('{"src": "a", "tgt": "b"}\n7', ":2: damaged JSON"),
        ('{"src": "a"}', ":1: no target"),
        ('{"src": NaN, "tgt": "b"}', ":1: no source"),
        ('{"src": null, "tgt": "b"}', ":1: no source"),
        ('{"src": "\\ud800", "tgt": "b"}', "damaged JSON"),
        ("a " * 501 + "\tb", ":1: a sentence has 501 tokens"),
    ],
    ids=lambda text: text[:20],
)
def test_errors_name_the_line_and_cause(read, text, message):
    with pytest.raises(HorseshoeError, match=message):
        read(text)


def test_files_and_grammars_have_the_same_length_limit():
    assert MAX_TOKENS == MAX_LENGTH


def test_parquet_with_text_or_lists_of_tokens(read, tmp_path):
    table = {"source": [" ".join(s) for s, _ in PAIRS], "target": [list(t) for _, t in PAIRS]}
    pd.DataFrame(table).assign(audio=b"\xff").to_parquet(tmp_path / "split")
    assert read_pairs(tmp_path / "split") == [FileRow(1, *PAIRS[0], {}), FileRow(2, *PAIRS[1], {})]
    with pytest.raises(HorseshoeError, match="not Parquet, or damaged"):
        read("a\tb", "split.parquet")


def test_both_published_forms_give_the_same_rows(published):
    rows = read_pairs(published / "mueller2022" / "passiv_en_nps.dev")
    assert len(rows) == 1000
    assert rows == read_pairs(published / "mueller2022" / "passiv_en_nps.dev.json")


def test_a_file_is_hashed_by_its_rows(tmp_path):
    def digest(text, encoding="utf-8"):
        (tmp_path / "f").write_bytes(text.encode(encoding))
        return rows_digest(tmp_path / "f")

    plain = digest("a b\tc\tx\n")
    assert plain == digest("\r\nlabel;source;target\r\nx;a  b;c\r\n", "utf-16")
    assert len({plain, digest("a b\tc\ty"), digest("a\tb c\tx"), digest("a b\tc")}) == 4


def test_published_scan_and_single_sentence_files(published):
    rows = read_pairs(published / "lake2018" / "tasks_test_simple.txt")
    assert len(rows) == 4182
    assert all(word.startswith("I_") for row in rows for word in row.target)
    assert len({word for row in rows for word in row.source}) == 13
    path = published / "ahuja2024" / "agreement.val"
    assert [" ".join(row.target) for row in read_pairs(path, True)] == path.read_text().splitlines()
