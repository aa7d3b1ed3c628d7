import ast
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from horseshoe.errors import HorseshoeError
from horseshoe.plan.config import read_configs
from horseshoe.plan.costs import request_memory, request_minutes
from horseshoe.plan.fingerprints import _outline, digest
from horseshoe.plan.orders import TrainingJob, seeds_in
from horseshoe.plan.plan import Plan

ROOT = Path(__file__).parents[2]


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def paper_values():
    return read_configs([ROOT / "config.yaml", ROOT / "workflow/presets/paper.yaml"])


def experiments(plan, study):
    runs = plan.studies[study].runs
    return {run.condition: plan.experiments[Path(run.folder).parent.name] for run in runs}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("sedes: 3", "unknown key 'sedes'. Did you mean 'seeds'"),
        ("model: {layer: 3}", "model: unknown key 'layer'. Did you mean 'layers'"),
        ("model: {layers: yes}", "cannot be true or false"),
        ("model: {width: 60}", r"heads \(8\) must divide width \(60\)"),
        ("model: 3", "model: Input should be a block"),
        ("training: {steps: 0}", "training.steps: .* greater than 0"),
        ("training: {learning_rate: .nan}", "training.learning_rate: .* finite"),
        ("seeds: 0", "seeds: give a count from 1"),
        ("seeds: [1, 1]", "listed twice"),
        ("seeds: [-1]", "give a count"),
        ("studies: []", "studies: .* at least 1"),
        ("studies: [compositon]", "Did you mean 'composition'"),
        ("studies: [../x]", "cannot name a study's folder"),
        ("studies: [runs]", "cannot name a study's folder"),
        ("data: {task: questoin}", "Did you mean 'question'"),
        (
            "data: {task: tense}",
            "study 'composition': data.shares: .* no marker or construction 'decl'",
        ),
        ("data: {files: {ood: none.tsv}}", "none.tsv: cannot be read"),
        (
            "define: {composition: {grid: {model.depth: [1]}}}",
            "condition 'depth-1': model: unknown key",
        ),
        ("define: {composition: {grid: {model.layers: [1, 1]}}}", "two conditions are called"),
        ("define: {composition: {grid: {training.backend: [auto, torch]}}}", "count twice"),
        ("define: {other: {like: compose}}", "define.other.like"),
        ("define: {composition: {claims: [{claim: x}]}}", "needs `above`"),
        ("define: {composition: {kind: acceptor}}", "an acceptor needs"),
        ("define: {composition: {highlight: [x]}}", "matches no condition"),
    ],
)
def test_faults_name_the_key_and_the_cure(text, message):
    with pytest.raises(HorseshoeError, match=f"^config.yaml: .*{message}"):
        Plan(yaml.safe_load(text), "config.yaml")


def test_numbers_that_yaml_reads_as_text_are_numbers():
    text = "seeds: '2'\ntraining: {learning_rate: 1e-3, steps: 1.5e4}\nmodel: {layers: '3'}"
    assert Plan(yaml.safe_load(text)).studies == Plan({"seeds": [0, 1]}).studies


def test_a_warm_up_that_never_ends_draws_a_warning():
    assert "never reach its peak" in Plan({"training": {"steps": 100}}).warnings()[0]
    assert Plan({}).warnings() == []


def test_hashes_stay_the_same_across_releases_and_versions_of_python():
    """If these change, users' finished runs are no longer found."""
    name = experiments(Plan({}), "composition")["right-branching-0"].name
    assert name.split("-")[-2] == "c742ba0a7a"
    code = 'def f(a, *, b=1.0):\n    "Words."\n    return f"{a:>{b}} {a[\'x\']!r}", ""\n'
    assert digest(repr(_outline(ast.parse(code)))) == "066ae392fa"


def test_a_condition_overrides_its_study_which_overrides_the_config():
    study = {
        "model": {"width": 32, "layers": 2},
        "conditions": [{"name": "a", "model": {"layers": 5}}],
    }
    study["grid"] = {"training.learning_rate": ["1e-4", 0.01]}
    values = {"studies": ["s"], "model": {"heads": 4, "width": 16}, "define": {"s": study}}
    found = experiments(Plan(values), "s")
    assert list(found) == ["a_learning_rate-1e-4", "a_learning_rate-0.01"]
    settings = found["a_learning_rate-1e-4"].settings
    assert (settings.model.heads, settings.model.width, settings.model.layers) == (4, 32, 5)
    assert settings.training.learning_rate == 1e-4


def test_the_paper_preset_has_the_papers_settings(paper_values):
    plan = Plan(paper_values)
    sizes = {name: (len(study.conditions), len(study.runs)) for name, study in plan.studies.items()}
    assert sizes == {
        "original": (1, 50),
        "ablation": (3, 150),
        "composition": (6, 300),
        "diversity": (14, 700),
        "memorisation": (2, 100),
        "question-subtypes": (3, 90),
        "tense-composition": (5, 250),
        "tense-subtypes": (3, 90),
        "past-copying": (2, 100),
        "translation": (5, 15),
        "acceptor": (3 * 432, 3 * 432 + 15 * 4),
    }
    for name in list(sizes)[:9]:
        for order in experiments(plan, name).values():
            model, training = order.settings.model, order.settings.training
            layers = 4 if order.dataset.recipe.task == "tense" else 6
            assert (model.layers, model.width, model.heads, model.hidden_width) == (
                layers,
                512,
                8,
                2048,
            )
            assert (training.steps, training.warmup_steps, training.batch_size) == (
                300_000,
                10_000,
                8,
            )
            assert (training.learning_rate, training.epsilon, training.clip) == (1e-4, 1e-7, 1)
            assert (training.weight_decay, model.dropout, order.settings.evaluation.every) == (
                0,
                0.1,
                2000,
            )
    shared = experiments(plan, "diversity")
    assert (
        shared["right-branching-0_diversity-5"] is experiments(plan, "memorisation")["diversity-5"]
    )
    assert (
        shared["right-branching-99_diversity-all"]
        is experiments(plan, "composition")["right-branching-99"]
    )
    memory = {
        name: order.cost.memory_mb for name, order in experiments(plan, "translation").items()
    }
    assert memory["6-layer-v1"] == pytest.approx(memory["1-layer"], rel=0.02)
    assert memory["6-layer-v2"] == pytest.approx(memory["3-layer"], rel=0.02)


def test_requests_follow_the_model_and_grow_on_retry(paper_values):
    small = experiments(Plan({}), "composition")["right-branching-0"]
    large = experiments(Plan(paper_values | {"studies": ["original"]}), "original")["original"]
    limits = small.resources
    minutes = [
        request_minutes(order.cost.gpu_seconds, n, limits)
        for order, n in ((small, 1), (large, 1), (large, 2))
    ]
    memory = [
        request_memory(order.cost.memory_mb, n) for order, n in ((small, 1), (large, 1), (large, 2))
    ]
    assert minutes == sorted(set(minutes)) and memory == sorted(set(memory))
    assert request_minutes(1e9, 1, limits) == limits.max_minutes


@pytest.mark.parametrize("seeds", [(0,), (0, 1, 2), (1, 3, 4, 5, 9), tuple(range(500))])
def test_a_marker_names_its_seeds(seeds):
    assert tuple(seeds_in(TrainingJob("x", seeds).marker.stem.removeprefix("seeds-"))) == seeds


def test_planning_and_the_grammar_commands_never_import_torch():
    program = (
        "import sys, horseshoe.plan.workflow, horseshoe.data.check\n"
        "from horseshoe.cli.main import app\n"
        "from horseshoe.plan.plan import Plan\n"
        "Plan({'studies': ['composition', 'acceptor']}).stamp('acceptor', 'figures')\n"
        "app(['sample', 'question'], standalone_mode=False)\n"
        "app(['check', '--task', 'tense'], standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
