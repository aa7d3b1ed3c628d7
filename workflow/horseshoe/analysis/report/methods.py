"""A methods paragraph and the works to cite, written from what the runs recorded."""

import json
from collections.abc import Callable, Iterable
from fractions import Fraction
from typing import Any

import pandas as pd

from horseshoe import __version__
from horseshoe.analysis.columns import SCORINGS
from horseshoe.analysis.measures.outcomes import HIERARCHICAL, LINEAR
from horseshoe.analysis.measures.stability import THINNED
from horseshoe.analysis.report.labels import (
    LEVELS,
    base_label,
    factor_label,
    level_label,
    set_label,
)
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
FIXED = {
    "weights_seed": "initial weights",
    "order_seed": "batch order",
    "dropout_seed": "dropout masks",
}
OPTIONAL = {  # training settings that are stated only where they are in use
    "weight_decay": "decoupled weight decay",
    "clip": "gradient clipping",
    "label_smoothing": "label smoothing",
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

    seeds = runs.groupby("condition").seed.nunique()
    design = (
        f"each of {len(seeds)} conditions{_design(study)}" if len(seeds) > 1 else "one condition"
    )
    sizes = " to ".join(map(_text, sorted({runs.parameters.min(), runs.parameters.max()})))
    sentences = [
        f"We trained {_either(map(_text, sorted(seeds)))} seeds in {design}.",
        f"The data was {say('data', _data)}.",
        f"The model was {say('model', _model)}, with {sizes} parameters.",
        f"It was trained {say('training', _objective)}for {say('training', _length)} in batches of "
        f"{say('training', _batch)}, by {say('training', _optimizer)} at a peak learning rate of "
        f"{say('training', lambda each: _text(each['learning_rate']))} "
        f"({say('training', _schedule)}), in {say('training', lambda each: each['precision'])}.",
        *_fixed_seeds(provenance),
        f"Accuracy is {SCORINGS[study.score].accuracy}.",
        f"It was measured {say('evaluation', _every)}, and at the end on every held-out row.",
        *_measures(study, runs),
        *([THINNED] if tables["notes"].note.eq(THINNED).any() else []),
    ]
    if "forks" in tables:
        sentences += _forks(tables["forks"], provenance)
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


def _measures(study: Study, runs: pd.DataFrame) -> list[str]:
    usual, once = SCORINGS[study.score], runs[runs.eval_set == "validation"]
    least = usual.learned_from if study.learned_above is None else study.learned_above
    learned = f"at least {100 * least:g}%"
    if study.learned_above is None:
        each = f", at least {usual.each_from:.0%} on each kind of row," if usual.each_from else ""
        learned += f"{each} and above that of a constant answer"
    start = Fraction(study.stability_from).limit_denominator(100)
    window = f", leaving out the first {start} of training" if start else ""
    limit, focus = study.stable_below, set_label(study, study.focus)
    stable = "in the lowest third of theirs" if limit is None else f"at most {limit:g}"
    sentences = [
        f"A run has learned the task if its validation accuracy is {learned}: "
        f"{once.learned.sum()} of {len(once)} did, and only those count in statistics about rules "
        "and stability.",
        f"A run's total variation is the sum of absolute changes in {focus} "
        f"accuracy between consecutive evaluations, divided by their number{window}.",
        f"It is stable if that is {stable}.",
    ]
    if runs.outcome[runs.learned].notna().any():
        by_answers = runs.committed & runs.final_accuracy.between(LINEAR, HIERARCHICAL)
        sentences.append(
            "It is committed if it ends above 95%, or below 5% on a rival rule"
            + (", or gives over 95% of a rival's answers." if by_answers.any() else ".")
        )
    return sentences


def _forks(forks: pd.DataFrame, provenance: pd.DataFrame) -> list[str]:
    steps, copies = map(_text, sorted(forks.fork_step.unique())), forks["copy"].nunique()
    sentences = [f"Each run was continued from step {', and from step '.join(steps)}."]
    if copies > 1:
        sentences.append(
            f"There were {copies} copies for each step and branch. All but the first drew their "
            "own batch order and dropout, and each parent counts once in their statistics."
        )
    for branch in map(json.loads, provenance.value[provenance.key == "branch"].unique()):
        changes = f"had {_listed(branch['changes'])}" if branch["changes"] else "changed nothing"
        sentences.append(f"From there on, the branch {branch['name']} {changes}.")
    return sentences


def _fixed_seeds(provenance: pd.DataFrame) -> list[str]:
    settings = provenance[provenance.key == "training"]
    sentences = []
    for key, what in FIXED.items():
        fixing = settings.condition[[json.loads(v).get(key) is not None for v in settings.value]]
        if len(fixing):
            sentences.append(f"All seeds had the same {what} in {', '.join(fixing.unique())}.")
    return sentences


def _data(recipe: Section) -> str:
    if train := recipe.get("files", {}).get("train"):
        text = f"the training rows in {train}"
    elif "grammar" in recipe:
        text = f"up to {recipe['train_rows']:,} training rows from the grammar {recipe['grammar']}"
        text += "" if recipe["negatives"] == "none" else f", with {recipe['negatives']} negatives"
    else:
        text = f"up to {recipe['train_rows']:,} training rows of the {recipe['task']} task"
    if dropped := recipe.get("drop"):
        text += f", less those labelled {' or '.join(dropped)}"
    if added := recipe.get("disambiguating"):
        text += f", and up to {added:,} that tell the rules apart"
    return text


def _model(model: Section) -> str:
    """A user's class is given its options, and no other setting."""
    name = model.get("type", "transformer")
    if name not in LEVELS:
        return f"the class {name}" + (f" ({_listed(model['options'])})" if model["options"] else "")
    details = [f"dropout {_text(model['dropout'])}"]
    if name == "transformer":
        if model["inner_dropout"] not in (None, model["dropout"]):
            inner = _text(model["inner_dropout"])
            details[0] += f", but {inner} inside attention and the feed-forward layer"
        norm = model.get("norm", "post")
        details[:0] = [
            f"{model['heads']} heads",
            f"{norm}-norm",
            f"positions: {model['positions']}",
        ]
    return (
        f"a {model['layers']}-layer {LEVELS[name]} of width {model['width']} ({', '.join(details)})"
    )


def _objective(training: Section) -> str:
    return f"with the {training['objective']} objective "


def _optimizer(training: Section) -> str:
    options = training.get("optimizer_options")
    return training.get("optimizer", "Adam") + (f" with {_listed(options)}" if options else "")


def _schedule(training: Section) -> str:
    parts = [f"{training['warmup_steps']:,} warm-up steps", f"{training['schedule']} schedule"]
    parts += [f"{name} {_text(training[key])}" for key, name in OPTIONAL.items() if training[key]]
    return ", ".join(parts)


def _listed(settings: Section) -> str:
    return ", ".join(f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in settings.items())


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
