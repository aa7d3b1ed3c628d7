import random
from itertools import islice

import pytest

from horseshoe.errors import HorseshoeError
from horseshoe.grammar.load import BUILTIN, load_grammar
from horseshoe.grammar.notations.read import read_rules
from horseshoe.grammar.parser import Parser
from horseshoe.grammar.rules import Link, Rule
from horseshoe.grammar.sampler import sample_freely
from horseshoe.grammar.validation import fatal_errors
from horseshoe.grammar.write import notation

SWAP = "S -> A{1} B{2} // B{2} A{1}\nA -> a // x [3] | b //\nB -> c"
COPY = "S -> A b A [0.25] | A [0.75]\nA -> don't | café"


def read(text):
    """Return the grammar in `text`, and raise if it could not be sampled or parsed with."""
    grammar = read_rules(text, "g").grammar
    if errors := fatal_errors(grammar):
        raise HorseshoeError("\n".join(errors))
    return grammar


def test_our_notation_gives_these_rules():
    a, b = Link("A", 0), Link("B", 1)
    assert read(SWAP).rules == (
        Rule("S", (a, b), (b, a)),
        Rule("A", ("a",), ("x",), 3.0),
        Rule("A", ("b",), ()),
        Rule("B", ("c",), ("c",)),
    )
    assert [rule.line for rule in read(SWAP).rules] == [1, 2, 2, 3]


SWAP_SPELLINGS = [
    "S -> A B // B A # swapped\n\nA -> a // x [3]\n  | b // ε\nB -> c // c  ",
    "S\t→\tA{7}\u00a0B{3}\t//\tB{3} A{7}\nA ⟶ a // x [ 3 ]\nA ::= b // <eps>\nB –> c",
    "S->A{1}B{2}//B{2}A{1}\nA->a//x[3]|b//\nB->c",
    '441 S → A₁ B₂ // B₂ A₁\n442 A → a // x [6/2]\n443 A → b // ""\n444 B → “c”',
    "S \\to A_{1} B_{2} // B_{2} A_{1}\nA -> a // x [1,5] | b // | a // x [1.5]\nB -> 'c'",
    "[S] ||| [A,1] [B,2] ||| [B,2] [A,1] ||| 1\n[A] ||| a ||| x ||| 3\n"
    "[A] ||| b ||| ||| 1\n[B] ||| c ||| c ||| 1",
    "[S] ||| [A,1] [B,2] ||| [2] [1]\n[A] ||| a ||| x ||| p=3 ||| 0-0\n[A]|||b|||\n[B] ||| c ||| c",
]
COPY_SPELLINGS = [
    "# weights\n0.25\tS\tA b A\n.5 S A\n\n1  A don't # short\n1\tA\tcafé\t\n0,25 S A",
    "% start S\nS -> A 'b' A [0.25] | A [0.75]\nA -> \"don't\" | 'café' # words",
    "S -> A b A [0.25] | # or else\n A [0.75]\nA ->\n  don't |\n  café",
    "S -> A 'b' A [0.25] |\n A [0.75]\nA -> \"don't\" |\n 'café'",
    "S->A 'b' A [0.25] \\\n | A [0.75]\nA -> \"don't\"|'café'",
]


@pytest.mark.parametrize(
    ("text", "plain"),
    [(text, SWAP) for text in SWAP_SPELLINGS] + [(text, COPY) for text in COPY_SPELLINGS],
)
def test_every_notation_gives_the_same_grammar(text, plain):
    assert read(text) == read(plain)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ('S -> "S" "|" "#" "//" "->" "[1]" "ε" \'"\' // a', 'S | # // -> [1] ε "'),
        ("S -> [ { ( ) } ] C# .", "[ { ( ) } ] C# ."),
        ("S -> 's dogs' | a", "'s dogs'"),
        ("S -> 'New York' '#' '|'", "New York # |"),
    ],
)
def test_punctuation_and_quotes_can_be_words(text, words):
    assert read(text).rules[0].source == tuple(words.split())


@pytest.mark.parametrize(
    "text",
    [
        SWAP,
        "A -> 'a' [1e-7] | 'S' 'ε' '0.5' '#' '//' '\"' \"'s\" |\n%start S\nS -> A '|' A",
        "1 s np. 1.0\n0.1 np. don't\"  $n [1] {",
        "1 S N[sg] '' a|b\n1 N[sg] a\n1 '' b\n1 a|b c",
        *(path.read_text() for path in sorted(BUILTIN.glob("*.scfg"))),
    ],
    ids=lambda text: text[:20],
)
def test_a_written_grammar_reads_back_the_same(text):
    assert read(notation(read(text))).fingerprint == read(text).fingerprint


@pytest.mark.parametrize(
    ("side", "spaced"),
    [
        ("<n><s>", "<n> <s>"),
        ("a<s>b[2]", "a <s> b [2]"),
        ('"("<s>")"|"x"|"y"|"z"', '"(" <s> ")" | x | y | z'),
        ("<n>{1}<n>{2}//<n>{2}x<n>{1}", "<n>{1} <n>{2} // <n>{2} x <n>{1}"),
        ("<b>bold", '"<b>bold"'),
        ("a |", "a | ε"),
    ],
)
def test_bnf_needs_no_spaces_around_a_symbol(side, spaced):
    text = "<s> ::= <n>|{}\n<n> ::= do|re"
    assert read(text.format(side)) == read(text.format(spaced))


@pytest.mark.parametrize(
    "text",
    [
        'start: noun verb\nnoun: "cat" | "dog"\nverb: "runs" | "digs"',
        "%import common.WORD\nstart: WORD",
        '?start: a "+" a -> add\na: WORD',
        "// Lark\nstart: a",
        "interpretation string: de.up.ling.irtg.algebra.StringAlgebra\nS! -> r1(NP,VP)",
        "S! -> r1(NP,VP)\n[string] *(?1,?2)",
    ],
)
def test_an_unsupported_notation_gets_the_list_of_supported_ones(text):
    with pytest.raises(HorseshoeError, match=r"g:\d: .*horseshoe's, plain BNF, NLTK's.*Hiero's"):
        read(text)


def test_start_directive_overrides_the_first_rule():
    assert read("A -> a\n%start S\nS -> A A").start == "S"


@pytest.mark.parametrize("scores", ["0.2 -1.5", "Glue=1", "-2.3", "0", "0.0"])
def test_a_decoders_scores_are_not_taken_for_weights(scores):
    reading = read_rules(f"[X] ||| a ||| b ||| 3\n[X] ||| c ||| d ||| {scores}", "g")
    assert [rule.weight for rule in reading.grammar.rules] == [1, 1]
    assert "g:2: has a decoder's scores" in reading.unknown_weights[0]


@pytest.mark.parametrize(
    "text",
    ["S -> 0 S 1 | 0 1", "S -> S 0 | S 1 | 1", "S -> pay 0.5 | pay 2.5", "1\tS\tS\t0\n1\tS\t1"],
)
def test_numbers_can_be_words(text):
    grammar = read(text)
    assert {rule.weight for rule in grammar.rules} == {1}
    assert grammar.rules[0].source[-1] in ("0", "1", "0.5")


def chain(length, side):
    return "".join(f"A{n} -> {side.format(f'A{n + 1}')}\n" for n in range(length)) + f"A{length} ->"


REFUSED = {
    "# nothing": "g: holds no rules",
    "S -> a\nA b": "g:2: no arrow",
    "S -> a |\n | b": "g:1: could end with an empty alternative",
    "S ->\n | a\n | b": "g:1: could end with an empty alternative",
    "S -> a # b |\nc": "g:2: no arrow",
    "S -> a ( b | c ) d": "do not group",
    '<s> ::= "a" [ <s> ]': "EBNF",
    "1\tS\tA\t2\n1\tA\ta": "g:1: the number in the fourth column",
    "1\tS\tA A\t2\n1\tA\t1": "g:1: the number in the fourth column",
    "[X] ||| ([X,1]) ||| ([X,1])": "holds the symbol",
    "[X] ||| a[X] ||| b[X]": "holds the symbol",
    "S T -> a": "g:1: expected one symbol",
    "2 S -> a\n1 S -> b": "g:1: the number before the rule",
    "S -> a A -> b": "second arrow",
    "S -> a // b // c": "more than one //",
    "S -> A{1 // a\nA -> a": "broken link",
    "S -> A {1}\nA -> a": "broken link",
    'S -> "New York" // a': "unmatched quote",
    "S -> ⟨A b, b A⟩\nA -> a": "angle brackets",
    "S -> A{1} // A{2}\nA -> a": r"g:1: A\{1\} has no partner in the target",
    "S -> A{1} // S{1}\nA -> a": "no partner",
    "S -> a // A\nA -> a": "A has no partner in the source",
    "S -> A{1} A{1}\nA -> a": "link 1 is used twice",
    "S -> a [2] // b": "looks like a weight",
    "S -> a [0.5": "looks like a weight",
    "S -> a [1,000]": "decimals or thousands",
    "S -> a [1e308] | b [1e308]": "overflow",
    **{f"S -> a [{w}]": "g:1: the weight" for w in ("0", "-1", "nan", "inf", "1e999", "1/0", "x")},
    "1 S a\nS b c": "g:2: the weight 'S'",
    "1 S a\n1 S -> b": "g:2: expected a weight",
    "S -> 'a' 'c' | 'b": "g:1: .* out of place in NLTK",
    "S -> 'a' VP": "g:1: VP is undefined",
    "[X] ||| a": "g:1: expected a rule",
    "[X] ||| [X,1 a ||| a": "broken symbol",
    "S -> a (0.4) | b (0.6)": "g:1: 0.4 looks like a probability",
    "S [0.5] -> a": "a weight goes at the end",
    "S -> 'a' [0]": "every rule has probability 0",
    "%begin S\nS -> a": "only directive",
    "%start T\nS -> a": "g:1: the start symbol T has no rules",
    "%start S\n%start S\nS -> a": "g:2: line 1 has already",
    "S -> a\nS -> B{1}": "g:2: B is undefined",
    "S -> a S": "g:1: the start symbol S is unproductive",
    "S -> a\nS -> S": "g:2: S derives itself",
    "S -> A | a\nA -> S": "derives itself",
    "S -> a | E S E\nE -> e | ε": "g:1: S derives itself",
    "S -> S S | a | ε": "derives itself",
    "S -> a | S // S x": "derives itself",
    "S -> " + "a " * 101: "the limit is 100",
    chain(30, "{0} {0} a"): "longer than the limit",
    chain(3000, "{0}"): "nests over 100",
    chain(60, "{0} {0}"): "applies over 1,000 rules",
    "S -> a\n" * 100_001: "g:100001: passes the limit",
}


@pytest.mark.parametrize("text", REFUSED, ids=lambda text: text[:30])
def test_errors_name_their_file_and_line(text):
    with pytest.raises(HorseshoeError, match=REFUSED[text]):
        read(text)


@pytest.mark.parametrize(
    ("text", "source", "target"),
    [
        ("S -> S a | b", "b a a", "b a a"),
        ("S -> a S b | ε", "a a b b", "a a b b"),
        ("S -> Lost cat\nLost -> the //", "the cat", "cat"),
        ("S -> New cat\nNew -> // the", "cat", "the cat"),
    ],
)
def test_left_recursion_and_empty_sides_work(text, source, target):
    assert Parser(read(text)).translate(tuple(source.split())) == [tuple(target.split())]


def test_files_come_before_built_in_names_but_folders_do_not(tmp_path):
    (tmp_path / "question").write_text("Mine -> a")
    (tmp_path / "tense").mkdir()
    assert load_grammar("question", tmp_path).start == "Mine"
    assert load_grammar("tense", tmp_path) == load_grammar(BUILTIN / "tense.scfg")
    with pytest.raises(HorseshoeError, match="Did you mean 'question'"):
        load_grammar("qestion")
    with pytest.raises(HorseshoeError, match="no such file"):
        load_grammar("x" * 5000)


@pytest.mark.parametrize("task", ["question", "tense"])
def test_published_gr_grammars_derive_published_targets(published, task):
    parser = Parser(load_grammar(published / "mccoy2020" / f"{task}.gr"))
    lines = (published / "mccoy2020" / f"{task}.dev").read_text().splitlines()
    targets = [line.split("\t")[1] for line in lines if "decl" in line or "PRESENT" in line]
    assert targets
    assert all(parser.accepts(*[tuple(target.split())] * 2) for target in targets[:100])


PIECES = [
    *"SAB ab|#'\"[]{}01,.\\%ε→\n\t",
    "//",
    "->",
    "|||",
    "{1}",
    "[X,1]",
    " S ",
    " A ",
    "\nA ->",
]


def mutate(text, generator):
    for _ in range(generator.randint(1, 4)):
        at = generator.randrange(len(text) + 1)
        piece = generator.choice(["", generator.choice(PIECES), generator.choice(PIECES)])
        text = text[:at] + piece + text[at + generator.choice([0, 0, 1, 3]) :]
    return text


def test_a_mutated_grammar_gets_a_clear_error_or_parses_its_own_samples():
    generator = random.Random(0)
    usable = 0
    for _ in range(2000):
        text = mutate(generator.choice([SWAP, COPY, *SWAP_SPELLINGS, *COPY_SPELLINGS]), generator)
        try:
            grammar = read(text)
        except HorseshoeError as error:
            assert str(error).startswith("g:"), text
            continue
        usable += 1
        parser = Parser(grammar)
        pairs = islice(sample_freely(grammar, 0), 3)
        assert all(parser.accepts(*pair) for pair in pairs if len(pair[0]) < 20), text
    assert usable > 200
