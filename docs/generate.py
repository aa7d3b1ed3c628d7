"""Writes docs/config.md from the typed settings, and the verdicts of the published studies.

Given studies' folders, such as results/acceptor, it first publishes their tables and figures.
"""

import argparse
import ast
import inspect
import json
import shutil
from collections import Counter
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Literal, get_args, get_origin

import pandas as pd
import yaml
from PIL import Image
from pydantic import BaseModel
from pydantic.fields import FieldInfo

import horseshoe
from horseshoe.analysis.report.summary import SEED_CAVEATS, brief_claims
from horseshoe.analysis.settings import Claim
from horseshoe.analysis.statistics.estimates import FOR_TABLES, mean
from horseshoe.analysis.tables import study_of
from horseshoe.data.tasks.task import Construction, Description
from horseshoe.plan.config import BranchChanges, Config, Definition, Forks, Generation, Pretrain
from horseshoe.plan.tuning import Range, Tuning
from horseshoe.settings import read_yaml

DOCS = Path(__file__).parent
KEPT = DOCS / "replication"
FULL_SIZE = KEPT / "full-size"
HEADING = "## Verdicts"  # a page is written by hand down to this, and generated from it on
STUDIES = Path(horseshoe.__file__).parent / "plan" / "studies"
KEPT_TABLES = {
    *("runs", "claims", "outputs", "by_length"),
    *("forks", "fork_steps", "predictors", "basins"),
}
VERDICTS = ["supported", "contradicted", "inconclusive"]
FIGURES = {  # the main ones of each study, in the tally's order; any other shows its horseshoe
    "original": ["dynamics"],
    "ablation": ["accuracy"],
    "composition": ["horseshoe", "horseshoe_by_condition", "horseshoe_by_set", "outputs"],
    "ladder": ["accuracy"],
    "diversity": ["diversity"],
    "memorisation": ["distance"],
    "question-subtypes": ["accuracy_by_set"],
    "tense-composition": ["accuracy_by_set", "horseshoe"],
    "tense-subtypes": [],
    "past-copying": [],
    "translation": ["translation_by_length"],
    "acceptor": ["acceptance", "scaling"],
    "objectives": ["accuracy"],
    "architectures": ["accuracy"],
    "depth": ["accuracy"],
    "dose": ["accuracy", "outputs"],
    "german-question": ["accuracy"],
    "agreement": ["accuracy"],
    "dyck": ["curves"],
    "commitment": ["fork_curves", "between_parents", "heads"],
    "rescue": ["branches"],
    "sources": ["accuracy"],
    "brackets": ["accuracy", "horseshoe"],
}
FULL_SIZE_FIGURES = FIGURES | {"acceptor": ["acceptance_by_length"]}  # it has only one size
# The mean final OOD accuracy that Li et al. (2025) report, by layers and then by weight decay.
BRACKET_MEANS = {
    1: {0: 0.35, 0.001: 0.00, 0.01: 0.00},
    2: {0: 0.66, 0.001: 0.77, 0.01: 0.87},
    3: {0: 0.66, 0.001: 0.42, 0.01: 0.32},
}


def config_page() -> str:
    parts = [
        "# Config reference",
        "`make docs` writes this page from the typed settings. The defaults are what a key has "
        "when no file sets it; `config.yaml` sets some.",
        "## Top level",
        _keys(Config),
    ]
    for name, field in Config.model_fields.items():
        if isinstance(field.default, BaseModel):
            parts += [f"## `{name}`", _keys(type(field.default))]
    others = {
        "A study under `define`": Definition,
        "A claim": Claim,
        "A study's `forks`": Forks,
        "An entry of `branches`": BranchChanges,
        "A study's `pretrain`": Pretrain,
        "A study's `tune`": Tuning,
        "A range in `tune.space`": Range,
        "A random grammar, under `generate`": Generation,
        "A task's description": Description,
        "An entry of `constructions`": Construction,
    }
    for title, model in others.items():
        parts += [f"## {title}", _keys(model)]
    return "\n\n".join(parts) + "\n"


def records() -> list[Path]:
    """The folders of the published studies, with those at full size first."""
    names = dict.fromkeys([*FIGURES, *sorted(path.stem for path in STUDIES.glob("*.yaml"))])
    folders = (parent / name for parent in (FULL_SIZE, KEPT) for name in names)
    return [folder for folder in folders if folder.exists()]


def replication_page() -> str:
    tally, totals = [], Counter()
    for folder in records():
        counts = Counter(pd.read_csv(folder / "claims.csv").verdict)
        totals += counts
        name = folder.name + ", at full size" * (folder.parent == FULL_SIZE)
        link = f"[{name}]({folder.relative_to(DOCS)}/README.md)"
        tally.append([link, *(str(counts[each]) for each in VERDICTS)])
    tally.append(["All", *(str(totals[each]) for each in VERDICTS)])
    return _under_heading(
        DOCS / "replication.md", _table(["Study", *VERDICTS], tally), SEED_CAVEATS
    )


def study_page(folder: Path) -> str:
    """A study keeps the claims that it was run to test, whatever its definition says today."""
    about, runs = read_yaml(folder / "about.yaml"), pd.read_csv(folder / "runs.csv")
    brief = brief_claims(pd.read_csv(folder / "claims.csv"))
    brief = brief.map(lambda text: text.replace("*", "\\*"))
    brief["Verdict"] = brief.Verdict.str.replace(r"^\w+", r"**\g<0>**", regex=True)
    return _under_heading(
        folder / "README.md",
        f"{about['question']}\n\nScale: {_scale(runs)}. Model: {about['model']}. {_window(about)}",
        _table(list(brief), brief.to_numpy().tolist()),
        *([_bracket_means(runs)] if folder == FULL_SIZE / "brackets" else []),
        *(f"![{image.stem}]({image.name})" for image in sorted(folder.glob("*.png"))),
    )


def _bracket_means(runs: pd.DataFrame) -> str:
    """Sets each published mean beside ours. Both pool the runs with 2 and with 4 heads."""
    rows = []
    factors = ["model.layers", "training.optimizer_options.weight_decay"]
    for (layers, decay), group in runs[runs.eval_set == "ood"].groupby(factors):
        ours = mean(group.final_accuracy.to_numpy(), confidence=FOR_TABLES)
        shown = f"{ours.value:.2f} ({ours.low:.2f} to {ours.high:.2f})"
        published = f"{BRACKET_MEANS[layers][decay]:.2f}"
        rows.append([str(layers), f"{decay:g}", published, shown, str(len(group))])
    return _table(["Layers", "Weight decay", "Published mean", "Ours (95% interval)", "Runs"], rows)


def _under_heading(page: Path, *parts: str) -> str:
    return "\n\n".join([page.read_text().partition(HEADING)[0].strip(), HEADING, *parts]) + "\n"


def collect(results: Path, folder: Path) -> None:
    tables = horseshoe.load_tables(results)
    study = study_of(tables)
    page = folder / "README.md"
    findings = page.read_text() if page.exists() else f"# {results.name}\n"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    page.write_text(findings)
    for name in tables.keys() & KEPT_TABLES:
        table = tables[name].drop(columns="folder", errors="ignore")
        table.to_csv(folder / f"{name}.csv", index=False, float_format="%.6g")
    curves = tables["curves"][["condition", "seed", "eval_set", "step", "accuracy"]]
    held_out = curves.eval_set.ne("validation") | (study.focus == "validation")
    curves[held_out].to_parquet(folder / "curves.parquet", index=False, compression="zstd")
    about = {
        "question": study.question,
        "model": _model(tables["provenance"]),
        "score": study.score,
        "focus": study.focus,
        "stability_from": study.stability_from,
        "highlighted": [each.name for each in study.conditions if each.highlighted],
    }
    (folder / "about.yaml").write_text(yaml.safe_dump(about, sort_keys=False))
    figures = FULL_SIZE_FIGURES if folder.parent == FULL_SIZE else FIGURES
    for figure in figures.get(results.name, ["horseshoe"]):
        image = Image.open(results / "figures" / f"{figure}.png").convert("RGB")
        image.quantize(method=Image.Quantize.FASTOCTREE).save(folder / f"{figure}.png")  # smaller


def _model(provenance: pd.DataFrame) -> str:
    def values(key: str) -> list:
        return [json.loads(value) for value in provenance.value[provenance.key == key]]

    layers, width = (_span([str(m[key]) for m in values("model")]) for key in ("layers", "width"))
    smoothing = _span([f"{each['label_smoothing']:g}" for each in values("training")])
    machines = " and ".join(sorted(set(values("hardware"))))
    return f"depth {layers}, width {width}, label smoothing {smoothing}; trained on {machines}"


def _scale(runs: pd.DataFrame) -> str:
    runs = runs[runs.eval_set == "validation"]
    seeds = _span(list(map(str, runs.groupby("condition").size())))
    sizes = _span([f"{count / 1000:,.0f}K" for count in runs.parameters])
    steps = _span([f"{count:,.0f}" for count in runs.last_step.dropna()])
    seeds += " seed" if seeds == "1" else " seeds"
    count = "1 run" if len(runs) == 1 else f"{len(runs)} runs"
    scale = f"{count} ({seeds} a condition), {sizes} parameters, {steps} steps"
    unlearned = int((~runs.learned).sum())
    return scale + (f"; {unlearned} did not learn the task" if unlearned else "")


def _window(about: dict) -> str:
    start = Fraction(about["stability_from"]).limit_denominator(100)
    return "Total variation " + (
        f"leaves out the first {start}." if start else "is over whole curves."
    )


def _keys(model: type[BaseModel]) -> str:
    docstrings = _field_docstrings(model)
    rows = [
        [f"`{name}`", _default(field), _meaning(field, docstrings.get(name, ""))]
        for name, field in model.model_fields.items()
    ]
    return _table(["Key", "Default", "Meaning"], rows)


def _field_docstrings(model: type[BaseModel]) -> dict[str, str]:
    """The string below each field. Pydantic could read these, but every job would pay for it."""
    found = {}
    for each in reversed(model.__mro__[: model.__mro__.index(BaseModel)]):
        for field, below in pairwise(ast.parse(inspect.getsource(each)).body[0].body):
            if isinstance(field, ast.AnnAssign) and isinstance(below, ast.Expr):
                found[field.target.id] = below.value.value
    return found


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    nested = isinstance(value[0] if isinstance(value, list) and value else value, BaseModel)
    return "" if nested else f"`{json.dumps(value)}`"


def _meaning(field: FieldInfo, docstring: str) -> str:
    text = " ".join(docstring.split())
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            text += f" Choices: {', '.join(f'`{choice}`' for choice in get_args(kind))}."
    return text


def _span(values: list[str]) -> str:
    ranked = sorted(set(values), key=lambda text: (len(text), text))
    return ranked[0] if len(ranked) == 1 else f"{ranked[0]} to {ranked[-1]}"


def _table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])


def pages() -> dict[Path, str]:
    """Every generated page, with the text that it should have."""
    studies = {folder / "README.md": study_page(folder) for folder in records()}
    return {
        DOCS / "config.md": config_page(),
        DOCS / "replication.md": replication_page(),
    } | studies


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("studies", nargs="*", type=Path)
    parser.add_argument("--full-size", action="store_true", help="they have their published size")
    options = parser.parse_args()
    for results in options.studies:
        collect(results, (FULL_SIZE if options.full_size else KEPT) / results.name)
    for page, text in pages().items():
        page.write_text(text)
