"""Files that are easy to misread, each through the command that a user would run."""

from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import horseshoe
from horseshoe.cli.main import app
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.load import load_grammar
from horseshoe.readers.logs import Options, read_curves


@pytest.fixture(autouse=True)
def in_the_folder_of_fault_files(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[1] / "faults")


def run(command, *more):
    result = CliRunner().invoke(app, [*command.split(), *more], catch_exceptions=False)
    assert result.exit_code == 0, result.output
    return result


@pytest.mark.parametrize(
    ("command", "lines", "said"),
    [
        (
            "sample gr-fourth-column-read-as-word.gr -n 50",
            {"moles dig\tmoles dig", "moles roots munch\tmoles roots munch"},
            ["gr:2: a trailing column of numbers was left out"],
        ),
        (
            "sample bnf-joined-symbols-read-as-a-word.bnf --length 2 -n 200",
            {f"{a} {b}\t{a} {b}" for a in ("do", "re", "mi") for b in ("do", "re", "mi")},
            ["5 rules"],
        ),
        (
            "sample bnf-bar-ends-the-line.bnf --length 2 -n 100",
            {f"{a} {b}\t{a} {b}" for a in ("do", "re") for b in ("do", "re")},
            ["4 rules"],
        ),
        (
            "sample zero-probability-rule.pcfg -n 50",
            {"moles dig\tmoles dig"},
            ["read in NLTK's notation", "probability 0 was left out"],
        ),
        ("sample hiero-unnumbered-source-symbols.hiero", {"kot spi\tsleeps cat"}, ["Hiero's"]),
    ],
)
def test_sample_reads_unusual_grammars_correctly(command, lines, said):
    result = run(command)
    assert set(result.stdout.splitlines()) == lines
    assert all(part in result.stderr for part in said), result.stderr


@pytest.mark.parametrize(
    ("arguments", "verdicts", "said"),
    [
        ("hiero-log-score.hiero in-out-lines.txt", "nn", "Hiero's"),
        ("blank-line-is-empty-string.scfg blank-line-is-empty-string.tok", "YYnY", "Rows: 4"),
        ("question header-read-as-a-pair.tsv", "Y", "with its header on line 1"),
        (
            "question curly-apostrophe.tsv",
            "n",
            '''"doesn’t" is no word of the grammar. The nearest is "doesn't"''',
        ),
        ("question marker-column-dropped.tsv --marker-column transformation", "YY", "Rows: 2"),
        ("question in-out-lines.txt", "nn", "read as IN: and OUT: lines"),
        ("question parallel.src", "nn", "with their targets in parallel.tgt"),
    ],
)
def test_parse_reads_unusual_files_correctly(arguments, verdicts, said):
    result = run(f"parse {arguments}")
    assert result.stdout.splitlines() == list(verdicts)
    assert said in result.stderr


def test_a_header_of_unknown_names_is_refused(tmp_path):
    (tmp_path / "f").write_text("statement\tquery\nthe yak does swim . quest\tdoes the yak swim ?")
    with pytest.raises(HorseshoeError, match=r":1: .*'statement', 'query'.*`source` and `target`"):
        run("parse question", str(tmp_path / "f"))


def test_check_says_what_it_left_out():
    assert "probability 0" in run("check zero-probability-rule.pcfg").stdout


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("sample trailing-probability-read-as-word.pcfg", r":1: 1.0 looks like a probability"),
        ("parse question marker-column-dropped.tsv", "--marker-column 'transformation'"),
        ("sample undefined-symbol-sampled-silently.cfg", ":1: Shut looks like a symbol"),
        ("sample hiero-log-score.hiero", ":1: has a decoder's scores"),
        ("parse start-symbol-not-first.cfg start-symbol-not-first.txt", ":2: Expr .*%start"),
        ("check feature-grammar.fcfg", ":3: NLTK's feature grammars are not read"),
        ("check weight-before-arrow-rule.pcfg", ":1: a weight goes at the end"),
        (
            "curves lightning-suffixes-read-as-runs.csv --metric acc --out unused",
            "acc_(step|epoch)",
        ),
        ("curves loss-read-as-percent.csv --metric train_loss --out unused", "named as a loss"),
        ("curves one-percent-read-as-perfect.csv --metric long_acc --out unused", "--scale"),
        (
            "curves count-read-as-a-run.csv --metric ood --out unused",
            r"'tokens_k'.*--runs 'seed \*'",
        ),
        ("curves count-read-as-a-run.csv --metric ood --runs * --out unused", "on one scale"),
    ],
)
def test_refusals_name_the_cause(command, message):
    with pytest.raises(HorseshoeError, match=message):
        run(command)


@pytest.mark.parametrize(
    ("name", "metric", "expected"),
    [
        (
            "index-read-as-a-run.csv",
            "ood",
            {"seed 1": [0.25, 0.6, 0.9, 0.99], "seed 2": [0.25, 0.1, 0.02, 0.01]},
        ),
        (
            "rate-read-as-a-run.csv",
            "ood",
            {"seed 1": [0.25, 0.6, 0.99], "seed 2": [0.25, 0.1, 0.98]},
        ),
        ("lightning-suffixes-read-as-runs.csv", "acc_epoch", {"run": [0.4, 0.8]}),
        ("resumed-log-repeats-step.csv", "val_acc", {"run": [0.11, 0.32, 0.52, 0.83]}),
        ("one-percent-read-as-perfect.csv", "short_acc", {"run": [0.2, 0.65, 0.98, 1]}),
        ("trainer-state.json", "eval_accuracy", {"run": [0.3, 0.8]}),
    ],
)
def test_unusual_logs_are_read_correctly(name, metric, expected):
    curves, _ = read_curves([Path(name)], Options(metric))
    assert {run: list(rows["accuracy"]) for run, rows in curves.groupby("run")} == expected


def test_curves_from_several_files(tmp_path):
    run("curves per-seed-1.csv per-seed-2.csv --metric test_acc --out", str(tmp_path))
    runs = pd.read_parquet(tmp_path / "runs.parquet").set_index("run")
    assert runs["final_accuracy"].to_dict() == {"per-seed-1": 0.6, "per-seed-2": 0.7}
    assert pd.api.types.is_string_dtype(pd.read_parquet(tmp_path / "curves.parquet")["run"].dtype)
    assert (tmp_path / "figures" / "horseshoe.png").is_file()


def test_the_python_api_warns_only_about_faults(caplog, tmp_path):
    def warnings():
        return [record.getMessage() for record in caplog.records if record.levelname == "WARNING"]

    load_grammar("question")
    assert warnings() == []
    (tmp_path / "g").write_text("S -> a\nSpare -> b")
    horseshoe.load_grammar(tmp_path / "g")
    assert ["unreachable" in warning for warning in warnings()] == [True]
