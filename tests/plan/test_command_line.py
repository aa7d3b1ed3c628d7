"""How files and `--config` make one config, for the workflow and for our commands."""

import json
import shlex
from pathlib import Path
from types import SimpleNamespace

import pytest
from snakemake.cli import get_argument_parser, parse_config
from snakemake.common.configfile import load_configfile
from snakemake.settings.types import ConfigSettings
from snakemake.utils import update_config

from horseshoe.errors import HorseshoeError
from horseshoe.plan.command_line import CommandLine
from horseshoe.plan.plan import Plan
from horseshoe.stages.workflow.config import read_workflow_config

ROOT = Path(__file__).parents[2]
FILES = {
    "first.yaml": "seeds: 3",
    "second.yaml": "training: {steps: 4000}",
    "grid.yaml": "define: {composition: {grid: {model.layers: [1, 2]}}}",
}


@pytest.fixture(autouse=True)
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, text in (FILES | {"config.yaml": (ROOT / "config.yaml").read_text()}).items():
        Path(name).write_text(text)


def snakemake(*words):
    """A stand-in for its workflow, and its own reading of the config."""
    args = get_argument_parser().parse_args(words)
    settings = ConfigSettings(parse_config(args.config), args.configfile, args.config)
    config = load_configfile("config.yaml")
    update_config(config, settings.overwrite_config)
    files = [*settings.configfiles, "config.yaml"]
    return SimpleNamespace(config_settings=settings, configfiles=files), config


def planned(*words):
    """The plan, on which the workflow and our commands must agree."""
    _, values, edited = read_workflow_config(*snakemake(*words))
    plan = Plan(values)
    assert plan.studies == Plan(CommandLine.parse(list(words)).read()).studies and not edited
    return plan


def settings(plan):
    return next(iter(plan.experiments.values())).settings


@pytest.mark.parametrize(
    ("line", "runs", "steps"),
    [
        ("--configfile first.yaml --configfile second.yaml", 25, 4000),
        ("--configfile first.yaml second.yaml", 15, 4000),
        ("--configfiles second.yaml first.yaml", 15, 4000),
        ("--configfile=first.yaml", 15, 15000),
        ("--config seeds=2 --configfile first.yaml", 10, 15000),
        ("--config seeds=2 --config 'training={steps: 9e3}'", 25, 9000),
        ("-C 'training={steps: 9000}' 'training={clip: 2}' seeds='[4]'", 5, 9000),
    ],
)
def test_a_command_line_gives_the_runs_that_snakemake_reads_in_it(line, runs, steps):
    words = shlex.split(line)
    plan = planned(*words)
    assert plan.studies == Plan(snakemake(*words)[1]).studies
    assert (len(plan.studies["composition"].runs), settings(plan).training.steps) == (runs, steps)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--configfile"], "expected at least one"),
        (["--cores", "2"], "unknown argument '--cores'"),
        (["--config", "seeds"], "Write KEY=VALUE"),
        (["--config", "training.steps=5"], "A nested key is written"),
        (["--config", "training={steps: 5"], "--config training:1: not valid YAML"),
        (["--configfile", "none.yaml"], "none.yaml: cannot be read"),
    ],
)
def test_a_faulty_command_line_is_named(words, message):
    with pytest.raises(HorseshoeError, match=message):
        CommandLine.parse(words).read()


@pytest.mark.parametrize("in_file", [False, True])
def test_options_have_their_types_at_any_depth(in_file):
    options = "{a: false, b: 1e-4, c: [null, 3, {d: -2.5E3}], e: '1e-4', f: 'false', g: m.py:N}"
    Path("own.yaml").write_text(f"training: {{optimizer_options: {options}}}")
    words = ["--config", f"training={{optimizer_options: {options}}}"]
    found = settings(planned(*(["--configfile", "own.yaml"] if in_file else words)))
    assert json.dumps(found.training.optimizer_options) == json.dumps(
        {"a": False, "b": 1e-4, "c": [None, 3, {"d": -2500.0}]}
        | {"e": "1e-4", "f": "false", "g": "m.py:N"}
    )


def test_grid_values_have_their_types_and_names_keep_their_spelling():
    grid = "{training.optimizer_options.eps: [1e-4], data.diversity: [null, 5]}"
    study = f"{{conditions: [{{name: 1e3}}], grid: {grid}}}"
    plan = planned("--config", "studies=[s]", f"define={{s: {study}}}")
    assert [(c.name, *c.point.values()) for c in plan.studies["s"].conditions] == [
        ("1e3_eps-1e-4_diversity-all", 1e-4, None),
        ("1e3_eps-1e-4_diversity-5", 1e-4, 5),
    ]
    assert settings(plan).training.optimizer_options == {"eps": 1e-4}


def test_a_later_grid_replaces_an_earlier_one():
    assert len(planned("--configfile", "grid.yaml").studies["composition"].runs) == 10
    later = "define={composition: {grid: {model.width: [32]}}}"
    (study,) = planned("--configfile", "grid.yaml", "--config", later).studies.values()
    assert [condition.name for condition in study.conditions] == ["width-32"]


@pytest.mark.parametrize("template", ["%s", "define: {s: {%s}}"])
def test_later_shares_steps_and_batch_size_replace_earlier_ones(template):
    earlier = ["data: {shares: {decl: 10}}", "training: {epochs: 2, batch_tokens: 99, clip: 2}"]
    later = ["data: {shares: {decl/right-branching: 5}}", "training: {steps: 900, batch_size: 4}"]
    Path("config.yaml").write_text("{studies: [s], define: {s: {}}}")
    for name, blocks in {"a.yaml": earlier, "b.yaml": later}.items():
        Path(name).write_text(f"{{{template % ', '.join(blocks)}}}")
    (spec,) = planned("--configfile", "a.yaml", "b.yaml").experiments.values()
    training = spec.settings.training
    assert (spec.steps, training.batch_tokens, training.clip) == (900, None, 2)
    assert spec.dataset.recipe.shares == {"decl/right-branching": 5}


def test_a_snakefiles_own_edits_count():
    workflow, config = snakemake("--configfile", "grid.yaml", "--config", "training={clip: null}")
    config["define"]["composition"]["grid"]["model.width"] = [32]
    config["training"]["steps"] = 9000
    del config["seeds"], config["model"]["inner_dropout"]
    _, values, edited = read_workflow_config(workflow, config)
    assert values["define"]["composition"]["grid"] == {"model.layers": [1, 2], "model.width": [32]}
    found = settings(Plan(values))
    assert (found.training.steps, found.training.clip, edited) == (9000, None, True)
    assert found.model.inner_dropout is None


@pytest.mark.parametrize("preset", ["smoke", "laptop"])
def test_a_preset_plans_the_runs_that_snakemakes_merge_does(preset):
    words = ["--configfile", str(ROOT / f"workflow/presets/{preset}.yaml")]
    assert planned(*words).experiments.keys() == Plan(snakemake(*words)[1]).experiments.keys()
