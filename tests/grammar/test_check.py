import pytest

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.check import check_grammar, ending_probability
from horseshoe.grammar.load import BUILTIN, load_grammar
from horseshoe.grammar.notations.read import read_rules


@pytest.fixture
def check(tmp_path):
    def run(text):
        (tmp_path / "g").write_text(text)
        report = check_grammar("g", tmp_path)
        faults = [fault.removeprefix(f"{tmp_path}/") for fault in report.faults]
        return "\n".join(report.description), faults

    return run


@pytest.mark.parametrize(
    ("text", "chance"),
    [
        ("S -> a | b", 1),
        ("S -> S S | a", 1),
        ("S -> S S | A\nA -> A A | B\nB -> B B | b", 1),
        ("S -> S S [3] | a", 1 / 3),
        ("S -> S S [501] | a [499]", 499 / 501),
        ("S -> A A\nA -> A A [2] | a", 1 / 4),
        ("S -> A\nA -> B\nB -> S S [3] | C\nC -> D\nD -> C c | d", 1 / 3),
        ("S -> A B\nA -> B\nB -> B B [2] | b", 1 / 4),
        ("S -> S a [1e9] | a", 1),
        ("S -> S a [1e30] | a", None),
        ("S -> A | a\nA -> a A", 1 / 2),
        ("S -> a S", 0),
    ],
)
def test_ending_probability_matches_the_closed_form(text, chance):
    assert ending_probability(read_rules(text, "g").grammar) == pytest.approx(chance)


def test_g14_seldom_ends(published):
    assert round(ending_probability(load_grammar(published / "scfg" / "G14.scfg")), 2) == 0.17


def test_all_faults_are_listed_at_once(check):
    _, faults = check("S -> a | U{1} | V{1} | Loop\nLoop -> b Loop\nIsland -> c\nC -> C | c")
    expected = [
        "g:1: U is undefined",
        "g:1: V is undefined",
        "g:4: C derives itself",
        "g:2: Loop is unproductive",
        "g:3: Island is unreachable",
        "g:4: C is unreachable",
    ]
    assert [f[: len(start)] for f, start in zip(faults, expected, strict=True)] == expected


@pytest.mark.parametrize(
    ("side", "hint"),
    [
        ("Nuon", "Did you mean Noun?"),
        ("Noun noun", "Did you mean Noun?"),
        ("Noun Predicate .", "give it rules"),
        ("Noun Predicate", "give it rules"),
    ],
)
def test_bare_words_that_look_like_symbols(check, side, hint):
    _, faults = check(f"S -> Noun | {side}\nNoun -> cat")
    assert len(faults) == 1
    assert hint in faults[0]


def test_quoted_words_names_and_markers_are_not_taken_for_typos(check):
    assert check('S -> Noun "Nuon" PAST // Noun\nNoun -> noun | John')[1] == []


@pytest.mark.parametrize(
    ("text", "message", "fixed"),
    [
        ("S -> aSb | c", "`aSb` holds the symbol S", 'S -> "aSb" | c'),
        ("S -> Sabc | b", "`Sabc` holds", 'S -> "Sabc" | b'),
        ("S -> AB\nA -> a\nB -> b", "`AB` holds", "S -> A B\nA -> a\nB -> b"),
        ("S -> x (S) | y", r"`\(S\)` holds", "S -> x ( S ) | y"),
        ("s -> np np.\nnp -> cats", "`np.` holds", "s -> np np .\nnp -> cats"),
        ("<s> ::= <n>+\n<n> ::= a", "holds the symbol <n>", "<s> ::= <n> +\n<n> ::= a"),
        ("<s> ::= a <rest>", "<rest> looks like a symbol", '<s> ::= a "<rest>"'),
        ("1 S a\n1 S 0S1", "%words 0S1", "%words 0S1\n1 S a\n1 S 0S1"),
        ("1 S NP VP\n1 NP a", "%words VP", "%words VP\n1 S NP VP\n1 NP a"),
        ("1 S NP np\n1 NP a", "Did you mean NP", "1 S NP np\n1 NP a\n1 NP np"),
        ("S -> a 2 | b 3", "ends with a number", 'S -> a "2" | b 3'),
        ("1 S a 2\n1 S b 3", "%words 2", "%words 2\n1 S a 2\n1 S b 3"),
        ("S -> a | Loop\nLoop -> b Loop", "unproductive", "S -> a | Loop\nLoop -> b Loop | b"),
        (
            "A -> a | b B\nB -> A\nTop -> B c",
            "%start",
            "%start Top\nA -> a | b B\nB -> A\nTop -> B c",
        ),
        (
            "S -> Noun\nNoun -> cat\nNuon -> dog",
            "Nuon .* spelt nearly as Noun",
            "%unused Nuon\nS -> Noun\nNoun -> cat\nNuon -> dog",
        ),
        ("S -> the noun\nNoun -> cat", "spelt nearly as noun", "S -> the Noun\nNoun -> cat"),
        ("[X] ||| a ||| b ||| -1\n[X] ||| c ||| d ||| -2", "scores", "[X] ||| a ||| b"),
    ],
)
def test_a_likely_typo_is_refused_until_it_is_fixed_or_confirmed(
    tmp_path, check, text, message, fixed
):
    assert check(text)[1]
    with pytest.raises(HorseshoeError, match=rf"(?s)g:\d: .*{message}"):
        load_grammar("g", tmp_path)
    assert check(fixed)[1] == []
    load_grammar("g", tmp_path)


@pytest.mark.parametrize(
    "text",
    [
        "S -> N V\nN -> Sam | Nina | iPhone | SAT\nV -> runs",
        "s -> n 's n\nn -> dog's | s-bend",
        "s -> det noun\ndet -> the\nnoun -> cat | pet",
        "S -> ( S ) | B\nB -> ( | )",
        "S -> NP_S x\nNP_S -> a\nNP_P -> b",
        "%feature n = sg pl\nS -> N_sg x\nN_$n -> a_$n",
    ],
)
def test_sound_grammars_are_not_refused(tmp_path, text):
    (tmp_path / "g").write_text(text)
    assert load_grammar("g", tmp_path).fingerprint == read_rules(text, "g").grammar.fingerprint


def test_every_published_grammar_loads(published):
    paths = [*published.glob("*/*.gr"), *published.glob("*/*.scfg")]
    assert len([load_grammar(path) for path in paths]) >= 9


def test_lengths_and_samples(check):
    description, _ = check("S -> A A // A A x\nA -> a | a a a")
    assert "Source lengths: from 2 to 6." in description
    assert "shortest 3, median 5" in description
    assert "  a a\ta a x" in description
    assert "1 or more, without bound" in check("S -> a | a S")[0]


def test_a_grammar_that_hardly_ever_ends_is_a_fault(check):
    _, faults = check("S -> S S S S S S S S S S [1e12] | a")
    assert "did not end within 500 words" in faults[0]


@pytest.mark.parametrize("path", sorted(BUILTIN.glob("*.scfg")), ids=lambda path: path.stem)
def test_built_in_grammars_have_no_faults(path):
    assert check_grammar(path.stem).faults == []
