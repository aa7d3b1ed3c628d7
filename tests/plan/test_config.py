import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from horseshoe.data.store import read_grammar
from horseshoe.errors import HorseshoeError
from horseshoe.grammar.generate import Size, random_grammar
from horseshoe.grammar.load import load_grammar
from horseshoe.plan.conditions import builtin_studies
from horseshoe.plan.config import merge, read_configs
from horseshoe.plan.costs import request_memory, request_minutes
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
        ("{studies: [s], define: {s: {kind: acceptor}}}", "an acceptor needs"),
        (
            "{studies: [s], define: {s: {kind: translator, data: {task: tense}}}}",
            "data.task would be ignored",
        ),
        ("define: {composition: {focus: oood}}", "Did you mean 'ood'"),
        ("define: {composition: {pairs: {seed: 1}}}", "pairs.seed would be ignored"),
        ("training: {weights_seed: 1, order_seed: 1, dropout_seed: 1}", "8 seeds are one run"),
        ("define: {composition: {claims: [{claim: x, above: 95}]}}", "95"),
        (
            "define: {composition: {claims: [{claim: x, above: 0, measure: total_variaton}]}}",
            "total_variation",
        ),
        ("pairs: {grammar: {generate: {symbol: 3}}}", "Did you mean 'symbols'"),
        ("define: {composition: {probes: [atention]}}", "Did you mean 'attention'"),
        ("define: {composition: {highlight: [x]}}", "matches no condition"),
    ],
)
def test_faults_name_the_key_and_the_cure(text, message):
    with pytest.raises(HorseshoeError, match=f"^config.yaml: .*{message}"):
        Plan(yaml.safe_load(text), "config.yaml")


def test_numbers_that_yaml_reads_as_text_are_numbers():
    text = "seeds: '2'\ntraining: {learning_rate: 1e-3, steps: 1.5e4}\nmodel: {layers: '3'}"
    assert Plan(yaml.safe_load(text)).studies == Plan({"seeds": [0, 1]}).studies


@pytest.mark.parametrize(
    ("text", "warning"),
    [
        ("training: {steps: 100}", "never reach its peak"),
        ("{training: {epochs: 1}, data: {train_rows: 800}}", "the run's about 100 steps"),
        ("training: {keep_steps: [20000]}", "keep_steps has 20,000, which lies beyond"),
        ("training: {steps: 900, epochs: 2}", "training.steps has no effect"),
    ],
)
def test_settings_that_cannot_take_effect_are_named(text, warning):
    (found,) = Plan(yaml.safe_load(text)).warnings
    assert warning in found


@pytest.mark.parametrize(
    ("values", "settled", "option"),
    [
        ({"model": {"type": "m.py:Net", "width": 32}}, {"options": {"width": 32}}, "options.width"),
        (
            {"training": {"optimizer": "RMSprop", "epsilon": 0.1}},
            {"optimizer_options": {"eps": 0.1}},
            "optimizer_options.eps",
        ),
    ],
)
def test_a_key_that_misses_its_class_is_refused_unless_runs_were_begun(
    values, settled, option, monkeypatch
):
    Path("m.py").write_text("class Net:\n    def __init__(self, size, width=8): ...\n")
    (section,), study = values, {"studies": ["s"], "define": {"s": {}}}
    for config in (study | values, merge(study, {"define": {"s": values}})):
        with pytest.raises(HorseshoeError, match=f"does not reach .* Set {section}.{option}"):
            Plan(config)
    Plan(study | merge(values, {section: settled}))
    Plan(study | {"model": {"type": "m.py:Net", "layers": 9}})
    with monkeypatch.context() as patch:
        patch.setattr("horseshoe.plan.checks._check_unreached", lambda *_: None)
        (run, *_) = Plan(study | values).studies["s"].runs
    Path(run.folder).mkdir(parents=True)
    assert Plan(study | values).studies["s"].runs[0] == run


def test_studies_that_share_a_condition_keep_all_steps_and_name_a_conflict():
    first, second = {"keep_steps": [5]}, {"keep_steps": [9], "backend": "torch"}
    plan = Plan(
        {"studies": ["a", "b"], "define": {"a": {"training": first}, "b": {"training": second}}}
    )
    (spec,), (warning,) = plan.experiments.values(), plan.warnings
    assert spec.settings.training.keep_steps == [5, 9] and "training.backend" in warning


def test_a_grid_may_compare_one_dataset_with_one_for_each_seed():
    plan = Plan({"studies": ["s"], "seeds": 2, "define": {"s": {"grid": {"data.seed": [0, None]}}}})
    assert len(plan.studies["s"].runs) == 4 and len(plan.datasets) == 2


def test_a_study_sweeps_over_random_grammars(run_stages):
    drawn = {
        "grammar": {"generate": {"symbols": 4}},
        "train_lengths": [3, 5],
        "test_lengths": [3, 5],
    }
    sizes = {"train_rows": 10, "validation_rows": 2, "test_rows": 2}
    study = {
        "kind": "translator",
        "pairs": drawn | sizes,
        "grid": {"pairs.grammar.generate.seed": [1, 2]},
    }
    values = {"studies": ["s"], "seeds": 1, "training": {"steps": 1}, "define": {"s": study}}
    plan = run_stages(values, tables=False)
    for seed, dataset in enumerate(plan.datasets.values(), 1):
        expected = random_grammar(Size(symbols=4), seed)
        assert load_grammar(dataset.grammars[0].path) == expected
        assert read_grammar(Path("results/datasets", dataset.name)) == expected
        assert "Faults: none" in dataset.grammars[0].path.with_suffix(".txt").read_text()


def test_a_study_named_like_a_later_built_in_one_stays_the_users_own():
    own = {"data": {"shares": {"decl": 50}}, "grid": {"model.layers": [2, 4]}}

    def planned(name, **more):
        return Plan({"studies": [name], "define": {name: own | more}}).studies[name]

    assert planned("objectives", question="Mine?").runs == planned("mine").runs
    assert planned("objectives", like=None).claims == [] != planned("objectives").claims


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
    assert not plan.warnings
    sizes = {name: (len(study.conditions), len(study.runs)) for name, study in plan.studies.items()}
    assert list(sizes) == sorted(builtin_studies(), key=paper_values["studies"].index)
    assert dict(list(sizes.items())[:11]) == {
        "original": (1, 50),
        "ablation": (3, 150),
        "composition": (5, 250),
        "diversity": (16, 800),
        "memorisation": (2, 100),
        "question-subtypes": (3, 90),
        "tense-composition": (5, 250),
        "tense-subtypes": (3, 90),
        "past-copying": (2, 100),
        "translation": (5, 30),
        "acceptor": (3 * 432, 3 * 432 + 15 * 5),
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


def test_planning_and_the_grammar_commands_never_import_torch():
    program = (
        "import sys, horseshoe.stages.workflow.rules, horseshoe.data.tasks.check\n"
        "from horseshoe.cli.main import app\n"
        "from horseshoe.plan.plan import Plan\n"
        "Plan({'studies': ['commitment', 'architectures', 'acceptor']})\n"
        "app(['sample', 'question'], standalone_mode=False)\n"
        "app(['check', '--task', 'tense'], standalone_mode=False)\n"
        "sys.exit('torch' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
