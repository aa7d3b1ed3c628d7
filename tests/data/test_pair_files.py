import pandas as pd
import pytest

from horseshoe.data.pair_files import Row, read_pairs
from horseshoe.errors import HorseshoeError

PAIRS = [(("a", "café", ",", "go"), ("b", ".")), (("c", "go"), ("d",))]


@pytest.fixture
def read(tmp_path):
    def run(text, name="my pairs.dev"):
        (tmp_path / name).write_text(text)
        return read_pairs(tmp_path / name)

    return run


@pytest.mark.parametrize(
    "text",
    [
        "a café , go\tb .\nc go\td",
        "# note\n\n a  café , go \tb .\t\n\t\nc go\td \n",
        '"a café , go"\t"b ."\n"c go"\t"d"\n',
        "My data\t\t\nid\tTarget\tSource\n1\tb .\ta café , go\n2\td\tc go\n",
        'source,target\n"a café , go",b .\n# a "note\n,\nsource,target\nc go, d\n',
        "sep=;\nsrc;tgt;\na café , go;b .;\nc go;d\n",
        '{"source": "a cafe\\u0301 , go", "target": "b ."}\n\n{"src": ["c", "go"], "tgt": "d"}',
        '// note\n[\n{"src": "a café , go",\n "tgt": "b ."},\n{"src": "c go", "tgt": "d"}\n]',
        '{"translation": {"src": "a café ,", "prefix": "go: ", "tgt": "b ."}}\n'
        '{"translation": {"src": "c", "prefix": "go: ", "tgt": "d"}}',
    ],
)
def test_every_form_gives_the_same_pairs(read, text):
    assert [row[1:] for row in read(text)] == PAIRS


def test_rows_know_their_lines_and_keep_odd_words(read):
    assert read('\n# a\ta #\n{ }\t" x "\nnull\t\n') == [
        Row(2, ("#", "a"), ("a", "#")),
        Row(3, ("{", "}"), ('"', "x", '"')),
        Row(4, ("null",), ()),
    ]
    assert [row.line for row in read('source,target\n"a\nb",c\nd,e')] == [2, 4]
    assert [row.line for row in read('\n{"src": "a",\n"tgt": "b"}\n{"src": "", "tgt": ""}')] == [
        2,
        4,
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "holds no pairs"),
        ("a\tb\nc d", ":2: no tab"),
        ("a\tb\tc", ":1: has 3 tab-separated cells"),
        ("My title\t\na\tb", ":1: could be a title"),
        ("a,b\nsource,target\nc,d", ":1: could be a title"),
        ("source,target\na , b,c", ":2: has 3 cells"),
        ('source,target\na,b\n"c,d\ne,f', ":3: damaged row"),
        ("source,target\n# a,b", ":2: starts with #"),
        ("src,input,tgt\na,b,c", "more than one source"),
        ('{"src": "a", "tgt": "b"}\n{"src": "a"', ":2: damaged JSON"),
        ('{"src": "a", "src": "b", "tgt": "c"}', "appears twice"),
        ('{"src": "a"}', ":1: no target"),
        ('{"src": null, "tgt": "b"}', "`src` is None"),
        ('{"src": "\\ud800", "tgt": "b"}', "Give it text"),
        ("a " * 501 + "\tb", ":1: a sentence has 501 words"),
    ],
    ids=lambda text: text[:20],
)
def test_faults_name_the_line(read, text, message):
    with pytest.raises(HorseshoeError, match=message):
        read(text)


def test_parquet(read, tmp_path):
    table = {"source": [" ".join(s) for s, _ in PAIRS], "target": [list(t) for _, t in PAIRS]}
    pd.DataFrame(table).to_parquet(tmp_path / "split")
    assert read_pairs(tmp_path / "split") == [Row(1, *PAIRS[0]), Row(2, *PAIRS[1])]
    with pytest.raises(HorseshoeError, match="not Parquet, or damaged"):
        read("a\tb", "split.parquet")


def test_both_published_forms_give_the_same_rows(published):
    rows = read_pairs(published / "mueller2022" / "passiv_en_nps.dev")
    assert len(rows) == 1000
    assert rows == read_pairs(published / "mueller2022" / "passiv_en_nps.dev.json")
