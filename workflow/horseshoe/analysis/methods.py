"""A methods paragraph and the works to cite, written from what the runs recorded."""

import json
from collections.abc import Callable, Iterable
from typing import Any

import pandas as pd

from horseshoe import __version__
from horseshoe.analysis.columns import SCORINGS
from horseshoe.analysis.labels import LEVELS, base_label, factor_label, level_label, set_label
from horseshoe.analysis.settings import Study
from horseshoe.analysis.tables import Tables, study_of

Section = dict[str, Any]
INTERVALS = {
    "mean": "Gaffke's bounds for means",
    "median": "order statistics for medians",
    "share": "exact binomial bounds for shares",
    "spread": "Dirichlet-weighted bounds for standard deviations",
    "correlation": "Dirichlet-weighted bounds for Spearman correlations",
}
HORSESHOE_SOURCE = (
    "Qin, Saphra and Alvarez-Melis, Sometimes I am a Tree (arXiv 2412.04619), for total variation "
    "and the horseshoe."
)


def methods(tables: Tables) -> str:
    """Where conditions differ in a setting, its values are joined by "or"."""
    study, runs, provenance = study_of(tables), tables["runs"], tables["provenance"]

    def say(key: str, phrase: Callable[[Any], str]) -> str:
        return _either(phrase(json.loads(v)) for v in provenance.value[provenance.key == key])

    def setting(section: str, key: str, default: Any = None) -> str:
        return say(section, lambda values: _text(values.get(key, default)))

    seeds = runs.groupby("condition").seed.nunique()
    design = (
        f"each of {len(seeds)} conditions{_design(study)}" if len(seeds) > 1 else "one condition"
    )
    sizes = " to ".join(map(_text, sorted({runs.parameters.min(), runs.parameters.max()})))
    objective = setting("training", "objective")  # the first release did not record it
    limit, focus = study.stable_below, set_label(study, study.focus)
    stable = "in the study's lowest third" if limit is None else f"at most {limit:g}"
    sentences = [
        f"We trained {_either(map(_text, sorted(seeds)))} seeds in {design}.",
        f"The data was {say('data', _data)}.",
        f"The model was {say('model', _model)}, with dropout {setting('model', 'dropout')} and "
        f"{sizes} parameters.",
        "It was trained"
        if objective == "none"
        else f"It was trained with the {objective} objective",
        f"for {say('training', _length)} in batches of {say('training', _batch)}, by "
        f"{setting('training', 'optimizer', 'Adam')} at a peak rate of "
        f"{setting('training', 'learning_rate')} ({setting('training', 'warmup_steps')} warm-up "
        f"steps, {setting('training', 'schedule')} schedule, weight decay "
        f"{setting('training', 'weight_decay')}, gradient clipping {setting('training', 'clip')}), "
        f"in {setting('training', 'precision')}.",
        f"Accuracy is {SCORINGS[study.score].accuracy}.",
        f"It was measured {say('evaluation', _every)}.",
        f"A run's total variation is the sum of absolute changes in {focus} accuracy",
        "between consecutive evaluations, divided by the number of evaluations.",
        f"A run is stable if that is {stable}.",
    ]
    if runs.outcome.notna().any():
        sentences.append("It is committed to a rule if it ends above 95% or below 5%.")
    if len(forks := tables.get("fork_steps", pd.DataFrame())):
        sentences.append(
            f"Each run was continued from step {_either(map(_text, sorted(forks.fork_step)))}, in "
            f"{forks.copies.max()} copies for each step and branch. All but the first drew their "
            "own batch order and dropout, and each parent counts once in their statistics."
        )
    if used := _statistics(tables):
        sentences.append(
            "Claims were tested over runs with one-sided 95% bounds, uncorrected for their number: "
            f"{', '.join(INTERVALS[name] for name in used)}."
        )
    versions = say("versions", lambda each: ", ".join(f"{name} {v}" for name, v in each.items()))
    sentences.append(f"Runs used {versions}, on {say('hardware', str)}.")
    return " ".join(sentences)


def sources(tables: Tables) -> list[str]:
    own = study_of(tables).sources
    works = [f"Horseshoe {__version__}, for the analysis.", *own]
    if not any("2412.04619" in source for source in own):
        works.append(HORSESHOE_SOURCE)
    if "mean" in _statistics(tables):
        works.append(
            "Learned-Miller and Thomas, A New Confidence Interval for the Mean of a Bounded Random "
            "Variable (arXiv 1905.06208), for Gaffke's bounds."
        )
    return works


def _statistics(tables: Tables) -> list[str]:
    return [name for name in INTERVALS if any(t.startswith(name) for t in tables["claims"].test)]


def _design(study: Study) -> str:
    bases = list(dict.fromkeys(base_label(study, each.base) for each in study.conditions))
    factors = [", ".join(bases)] if len(bases) > 1 else []
    for key in study.grid_keys:
        levels = dict.fromkeys(level_label(study, key, c.point.get(key)) for c in study.conditions)
        factors.append(f"{factor_label(study, key)}: {', '.join(levels)}")
    return f" ({'; crossed with '.join(factors)})" if factors else ""


def _data(recipe: Section) -> str:
    if train := recipe.get("files", {}).get("train"):
        return f"the training rows in {train}"
    rows = f"up to {recipe['train_rows']:,} training rows"
    if "grammar" not in recipe:
        return f"{rows} of the {recipe['task']} task"
    grammar = recipe["grammar"]
    name = f"the grammar {grammar}" if isinstance(grammar, str) else "a random grammar"
    negatives = "" if recipe["negatives"] == "none" else f", with {recipe['negatives']} negatives"
    return f"{rows} from {name}{negatives}"


def _model(model: Section) -> str:
    name = model.get("type", "transformer")
    if name not in LEVELS:
        return f"the class {name}"
    text = f"a {model['layers']}-layer {LEVELS[name]} of width {model['width']}"
    if name == "transformer":
        norm = model.get("norm", "post")
        text += f" ({model['heads']} heads, {norm}-norm, positions: {model['positions']})"
    return text


def _length(training: Section) -> str:
    return (
        f"{training['epochs']:,} epochs" if training["epochs"] else f"{training['steps']:,} steps"
    )


def _batch(training: Section) -> str:
    tokens = training["batch_tokens"]
    return f"about {tokens:,} tokens" if tokens else f"{training['batch_size']:,} rows"


def _every(evaluation: Section) -> str:
    when = f"every {evaluation['every']:,} steps" if evaluation["every"] else "after each epoch"
    validation, other = (
        f"up to {evaluation[key]:,}" if evaluation[key] else "all"
        for key in ("validation_rows", "ood_rows")
    )
    return f"{when}, on {validation} validation rows and {other} rows of any other set with a curve"


def _text(value: Any) -> str:
    return "none" if value is None else value if isinstance(value, str) else f"{value:,.10g}"


def _either(phrases: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(phrases))
