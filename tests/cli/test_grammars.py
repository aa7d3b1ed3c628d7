"""The commands `sample`, `generate`, `parse` and `check`."""

import os
import subprocess
import sys

import pytest
from typer.testing import CliRunner

from horseshoe.cli.grammars import app
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.parser import accepts


@pytest.fixture
def run(tmp_path):
    def invoke(command, grammar, *arguments, text=None):
        (tmp_path / "my grammar").write_text(grammar)
        arguments = [command, str(tmp_path / "my grammar"), *arguments]
        return CliRunner().invoke(app, arguments, input=text, catch_exceptions=False)

    return invoke


@pytest.mark.parametrize(
    ("grammar", "text", "verdicts"),
    [
        ("S -> a // b", "a\tb\n\n# note\nb\ta\r\nzzz\tb\na\t\n", "Ynnn"),
        ("S -> a // b", "", ""),
        ("S -> a S | b", "a b\n# note\nb a\na b\tb\n", "Ynn"),
        ("S -> a S | ε", "\t\na\ta\n", "YY"),
        ('S -> "#" S | b', "# b\n# # b\t# # b\n", "YY"),
    ],
)
def test_parse_prints_one_verdict_for_each_pair(run, grammar, text, verdicts):
    assert run("parse", grammar, "-", text=text).stdout.splitlines() == list(verdicts)


def test_a_single_sentence_needs_a_one_language_grammar(run):
    with pytest.raises(HorseshoeError, match="standard input:1: no tab"):
        run("parse", "S -> a // b", "-", text="a\n")


def test_check_exits_with_1_on_faults(run):
    assert run("check", "S -> a").exit_code == 0
    result = run("check", "S -> a | B{1}")
    assert result.exit_code == 1
    assert "B is undefined" in result.stdout


def test_commands_import_no_heavy_library_and_work_in_an_ascii_terminal(tmp_path):
    (tmp_path / "g").write_text("S -> café")
    (tmp_path / "pairs").write_text("café\tcafé\n")
    script = (
        "import sys; from horseshoe.cli.main import main\n"
        "for sys.argv[1:] in [['parse', 'g', 'pairs'], ['check', 'g']]:\n"
        "    try: main()\n"
        "    except SystemExit as end: assert not end.code\n"
        "print({'torch', 'pandas', 'pyarrow'} & set(sys.modules))"
    )
    environment = os.environ | {"PYTHONIOENCODING": "ascii"}
    shown = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=environment, text=True
    ).splitlines()
    assert (shown[0], shown[-1]) == ("Y", "set()")
    assert "  caf\\xe9\tcaf\\xe9" in shown


def test_a_parse_too_deep_for_the_stack_gives_an_error_message(run):
    chain = "".join(f"U{n} -> U{n + 1}\n" for n in range(50)) + "U50 -> U0 a | a"
    with pytest.raises(HorseshoeError, match="nests too deeply"):
        run("parse", chain, "-", text="a " * 500)


def output_of(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def pairs_in(text):
    return [tuple(tuple(side.split()) for side in line.split("\t")) for line in text.splitlines()]


@pytest.mark.parametrize("options", [("question",), ("G14", "--length", 12)])
def test_sample_prints_seeded_pairs_of_the_grammar(options):
    text = output_of("sample", *options, "-n", 7, "--seed", 3)
    assert accepts(load_grammar(options[0]), pairs_in(text)) == [True] * 7
    assert (
        text
        == output_of("sample", *options, "-n", 7, "--seed", 3)
        != output_of("sample", *options, "-n", 7)
    )


def test_a_generated_grammar_can_be_sampled_and_reproduced_from_its_first_line(tmp_path):
    text = output_of("generate", "--symbols", 4, "--seed", 5)
    assert output_of(*text.splitlines()[0].split()[2:]) == text
    (tmp_path / "new.scfg").write_text(text)
    pairs = pairs_in(output_of("sample", tmp_path / "new.scfg", "--length", 8))
    assert [len(source) for source, _ in pairs] == [8] * 10
