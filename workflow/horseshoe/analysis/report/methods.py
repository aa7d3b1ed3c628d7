"""Writes a study's methods paragraph and the list of works to cite.

Both come from the table `provenance`, which holds what the runs recorded, and not from the config.
Each small function below returns one phrase, or a list of sentences.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterable
from fractions import Fraction
from functools import partial
from typing import Any

import pandas as pd

from horseshoe import __version__
from horseshoe.analysis.columns import SCORINGS
from horseshoe.analysis.measures.outcomes import HIERARCHICAL, LINEAR
from horseshoe.analysis.measures.stability import THINNED
from horseshoe.analysis.report.labels import (
    ARCHITECTURES,
    base_label,
    factor_label,
    level_label,
    set_label,
)
from horseshoe.analysis.settings import Study
from horseshoe.analysis.statistics.sequential import describe_design
from horseshoe.analysis.tables import Tables, study_of

SettingsSection = dict[str, Any]  # the data, model, training or evaluation settings of a run
INTERVALS = {  # the method behind the interval of each statistic
    "mean": "Gaffke's bounds for means",
    "median": "order statistics for medians",
    "share": "exact binomial bounds for shares",
    "spread": "Dirichlet-weighted bounds for standard deviations",
    "correlation": "Dirichlet-weighted bounds for Spearman correlations",
}
FIXABLE_SEEDS = {  # settings that hold one source of randomness fixed across seeds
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
    """Returns the methods paragraph. Where conditions differ, their values are joined by "or"."""
    study, runs, provenance = study_of(tables), tables["runs"], tables["provenance"]

    def describe(key: str, phrase: Callable[[Any], str]) -> str:
        """Returns `phrase` of each distinct value that the provenance has under `key`."""
        return _join_with_or(phrase(json.loads(v)) for v in provenance.value[provenance.key == key])

    training = partial(describe, "training")
    seeds = runs.groupby("condition").seed.nunique()
    design = (
        f"each of {len(seeds)} conditions{_design(study)}" if len(seeds) > 1 else "one condition"
    )
    sizes = " to ".join(map(_format, sorted({runs.parameters.min(), runs.parameters.max()})))
    sentences = [
        f"We trained {_join_with_or(map(_format, sorted(seeds)))} seeds in {design}.",
        f"The data was {describe('data', _data)}.",
        f"The model was {describe('model', _model)}, with {sizes} parameters.",
        f"It was trained {training(_objective)}for {training(_training_length)} in "
        f"batches of {training(_batch_size)}, by {training(_optimizer)} at a peak learning rate of "
        f"{training(lambda each: _format(each['learning_rate']))} "
        f"({training(_schedule)}), in {training(lambda each: each['precision'])}.",
        *_starts_and_terms(provenance),
        *_fixed_seeds(provenance),
        f"Accuracy is {SCORINGS[study.score].accuracy}.",
        f"It was measured {describe('evaluation', _evaluation_schedule)}, and at the end on every "
        "held-out row.",
        *_definitions(study, runs),
        *([THINNED] if tables["notes"].note.eq(THINNED).any() else []),
    ]
    if "forks" in tables:
        sentences += _forks(tables["forks"], provenance)
    if used := _statistics_used(tables):
        sentences.append(
            "Claims were tested over runs with one-sided 95% bounds, uncorrected for their number: "
            f"{', '.join(INTERVALS[name] for name in used)}."
        )
    if study.design:
        sentences.append(describe_design(study.design))
    versions = describe(
        "versions", lambda each: ", ".join(f"{name} {v}" for name, v in each.items())
    )
    sentences.append(f"Runs used {versions}, on {describe('hardware', str)}.")
    return " ".join(sentences)


def sources(tables: Tables) -> list[str]:
    """Returns the works to cite: Horseshoe, the study's own sources, and those of its methods."""
    own = study_of(tables).sources
    works = [f"Horseshoe {__version__}, for the analysis.", *own]
    if not any("2412.04619" in source for source in own):
        works.append(HORSESHOE_SOURCE)
    if "mean" in _statistics_used(tables):
        works.append(
            "Learned-Miller and Thomas, A New Confidence Interval for the Mean of a Bounded Random "
            "Variable (arXiv 1905.06208), for Gaffke's bounds."
        )
    return works


def _statistics_used(tables: Tables) -> list[str]:
    """Returns the statistics, such as `median`, that the study's claims use."""
    return [name for name in INTERVALS if any(t.startswith(name) for t in tables["claims"].test)]


def _design(study: Study) -> str:
    """Returns the factors and their levels in parentheses, or nothing if there are none."""
    bases = list(dict.fromkeys(base_label(study, each.base) for each in study.conditions))
    factors = [", ".join(bases)] if len(bases) > 1 else []
    for key in study.grid_keys:
        levels = dict.fromkeys(level_label(study, key, c.point.get(key)) for c in study.conditions)
        factors.append(f"{factor_label(study, key)}: {', '.join(levels)}")
    return f" ({'; crossed with '.join(factors)})" if factors else ""


def _definitions(study: Study, runs: pd.DataFrame) -> list[str]:
    """Returns the sentences that define learned, total variation, stable and committed."""
    usual = SCORINGS[study.score]
    once = runs[runs.eval_set == "validation"]  # one row for each run
    least = usual.threshold(study.learned_above)
    learned = f"at least {100 * least:g}%"
    if study.learned_above is None:
        each = (
            f", at least {usual.least_per_label:.0%} on each kind of row,"
            if usual.least_per_label
            else ""
        )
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
    """Returns the sentences about fork steps, copies and branches."""
    steps, copies = map(_format, sorted(forks.fork_step.unique())), forks["copy"].nunique()
    sentences = [f"Each run was continued from step {', and from step '.join(steps)}."]
    if copies > 1:
        sentences.append(
            f"There were {copies} copies for each step and branch. All but the first drew their "
            "own batch order and dropout, and each parent counts once in their statistics."
        )
    for branch in map(json.loads, provenance.value[provenance.key == "branch"].unique()):
        changes = (
            f"had {_key_values(branch['changes'])}" if branch["changes"] else "changed nothing"
        )
        sentences.append(f"From there on, the branch {branch['name']} {changes}.")
    return sentences


def _starts_and_terms(provenance: pd.DataFrame) -> list[str]:
    """Returns a sentence for each earlier stage, stored start and extra term of the loss."""
    conditions: dict[str, dict[str, None]] = defaultdict(dict)
    for condition, key, text in provenance[["condition", "key", "value"]].itertuples(index=False):
        value, phrase = json.loads(text), ""
        if key == "pretrain":
            stage = value["training"]
            phrase = (
                f"each seed was first trained {_objective(stage)}for {_training_length(stage)} on "
                f"{_data(value['data'])}, and steps are counted from the end of that"
            )
        elif key == "model" and value.get("weights"):
            phrase = f"training started from the weights in {value['weights']}"
        elif key == "training" and value.get("extra_loss"):
            phrase = f"the term {value['extra_loss']} was added to the loss"
        if phrase:
            conditions[phrase][condition] = None
    return [f"In {', '.join(names)}, {phrase}." for phrase, names in conditions.items()]


def _fixed_seeds(provenance: pd.DataFrame) -> list[str]:
    """Returns a sentence for each source of randomness that some conditions hold fixed."""
    settings = provenance[provenance.key == "training"]
    sentences = []
    for key, what in FIXABLE_SEEDS.items():
        fixing = settings.condition[[json.loads(v).get(key) is not None for v in settings.value]]
        if len(fixing):
            sentences.append(f"All seeds had the same {what} in {', '.join(fixing.unique())}.")
    return sentences


def _data(recipe: SettingsSection) -> str:
    if train := recipe.get("files", {}).get("train"):
        text = f"the training rows in {train}"
    elif generator := recipe.get("generator"):
        text = f"the training rows from the generator {generator}"
        text += f" ({_key_values(recipe['options'])})" if recipe["options"] else ""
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


def _model(model: SettingsSection) -> str:
    """Describes a model. A user's class receives only its `options`, so only those are stated."""
    name = model.get("type", "transformer")
    if model.get("revision"):
        return f"the pretrained {name.removeprefix('hf:')} at revision {model['revision']}"
    if name not in ARCHITECTURES:
        return f"the class {name}" + (
            f" ({_key_values(model['options'])})" if model["options"] else ""
        )
    details = [f"dropout {_format(model['dropout'])}"]
    if name == "gpt2":
        if model["inner_dropout"] not in (None, model["dropout"]):
            details[0] += f", but {_format(model['inner_dropout'])} inside attention"
        details.insert(0, f"{model['heads']} heads")
    if name == "transformer":
        if model["inner_dropout"] not in (None, model["dropout"]):
            inner = _format(model["inner_dropout"])
            details[0] += f", but {inner} inside attention and the feed-forward layer"
        norm = model.get("norm", "post")
        details[:0] = [
            f"{model['heads']} heads",
            f"{norm}-norm",
            f"positions: {model['positions']}",
        ]
    return (
        f"a {model['layers']}-layer {ARCHITECTURES[name]} of width {model['width']} "
        f"({', '.join(details)})"
    )


def _objective(training: SettingsSection) -> str:
    return f"with the {training['objective']} objective "


def _optimizer(training: SettingsSection) -> str:
    options = training.get("optimizer_options")
    return training.get("optimizer", "Adam") + (f" with {_key_values(options)}" if options else "")


def _schedule(training: SettingsSection) -> str:
    parts = [f"{training['warmup_steps']:,} warm-up steps", f"{training['schedule']} schedule"]
    parts += [f"{name} {_format(training[key])}" for key, name in OPTIONAL.items() if training[key]]
    return ", ".join(parts)


def _key_values(settings: SettingsSection) -> str:
    return ", ".join(f"{key} = {json.dumps(v, ensure_ascii=False)}" for key, v in settings.items())


def _training_length(training: SettingsSection) -> str:
    return (
        f"{training['epochs']:,} epochs" if training["epochs"] else f"{training['steps']:,} steps"
    )


def _batch_size(training: SettingsSection) -> str:
    tokens = training["batch_tokens"]
    return f"about {tokens:,} tokens" if tokens else f"{training['batch_size']:,} rows"


def _evaluation_schedule(evaluation: SettingsSection) -> str:
    when = f"every {evaluation['every']:,} steps" if evaluation["every"] else "after each epoch"
    validation, other = (
        f"up to {evaluation[key]:,}" if evaluation[key] else "all"
        for key in ("validation_rows", "ood_rows")
    )
    return f"{when}, on {validation} validation rows and {other} rows of any other set with a curve"


def _format(value: Any) -> str:
    return "none" if value is None else value if isinstance(value, str) else f"{value:,.10g}"


def _join_with_or(phrases: Iterable[str]) -> str:
    return " or ".join(dict.fromkeys(phrases))
