import pytest
from typer.testing import CliRunner

from horseshoe.cli.main import app
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.parser import accepts


def run(*arguments):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result.stdout


def pairs_in(text):
    return [tuple(tuple(side.split()) for side in line.split("\t")) for line in text.splitlines()]


@pytest.mark.parametrize("options", [("question",), ("G14", "--length", 12)])
def test_sample_prints_seeded_pairs_of_the_grammar(options):
    text = run("sample", *options, "-n", 7, "--seed", 3)
    assert accepts(load_grammar(options[0]), pairs_in(text)) == [True] * 7
    assert text == run("sample", *options, "-n", 7, "--seed", 3) != run("sample", *options, "-n", 7)


def test_a_generated_grammar_can_be_sampled_and_made_again(tmp_path):
    text = run("generate", "--symbols", 4, "--seed", 5)
    assert run(*text.splitlines()[0].split()[2:]) == text
    (tmp_path / "new.scfg").write_text(text)
    pairs = pairs_in(run("sample", tmp_path / "new.scfg", "--length", 8))
    assert [len(source) for source, _ in pairs] == [8] * 10
