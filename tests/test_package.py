"""The package's shape: its layers, and its public names."""

import re
from pathlib import Path

import pytest

import horseshoe

ROOT = Path(__file__).parents[1]
PACKAGE = ROOT / "workflow" / "horseshoe"
LAYERS = [
    *("errors", "files", "cache", "settings", "user_code", "migrations"),
    *("readers", "grammar", "data", "models"),
    *("engines", "training", "evaluation", "analysis", "figures", "plan", "stages"),
    *("rounds", "bench", "gpu_check", "cli"),
]


def test_imports_point_one_way():
    for path in PACKAGE.rglob("*.py"):
        own = path.relative_to(PACKAGE).parts[0].removesuffix(".py")
        if own in LAYERS:
            imported = set(re.findall(r"from horseshoe\.(\w+)", path.read_text()))
            assert imported <= set(LAYERS[: LAYERS.index(own) + 1]), path


def test_the_public_api_is_documented():
    page = (ROOT / "docs" / "api.md").read_text()
    for name in horseshoe.__all__:
        assert callable(getattr(horseshoe, name)) and f"`{name}" in page
    assert callable(horseshoe.__getattr__("figures").horseshoe)
    with pytest.raises(AttributeError):
        horseshoe.no_such_name  # noqa: B018


def test_a_grammar_through_the_api():
    grammar = horseshoe.load_grammar("question")
    source = "the yak who doesn't sleep does swim . quest"
    assert grammar.translate(source) == ["does the yak who doesn't sleep swim ?"]
    assert not grammar.accepts(source, *horseshoe.load_grammar("question-linear").translate(source))
    pairs = horseshoe.load_grammar("G").sample(5, length=9, seed=1)
    assert all(len(s.split()) == 9 and horseshoe.load_grammar("G").accepts(s, t) for s, t in pairs)


def test_conda_files_pin_what_pip_does():
    constraints = (ROOT / "envs" / "constraints.txt").read_text().split()
    for path in (ROOT / "envs").glob("*.yaml"):
        pins = re.findall(r"\S+==\S+", path.read_text())
        assert pins and set(pins) <= set(constraints)
        assert any(pin.startswith("tensorboard==") for pin in pins)  # a job may be asked to log
