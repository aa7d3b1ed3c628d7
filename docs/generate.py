"""Writes docs/config.md from the typed settings, and docs/replication.md from published studies.

Given studies' folders, such as results/acceptor, it first publishes their tables and figures.
"""

import ast
import inspect
import json
import shutil
import sys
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
from horseshoe.analysis.tables import study_of
from horseshoe.data.tasks.task import Construction, Description
from horseshoe.plan.config import BranchChanges, Config, Definition, Forks, Generation, Pretrain
from horseshoe.plan.tuning import Range, Tuning
from horseshoe.settings import read_yaml

DOCS = Path(__file__).parent
KEPT = DOCS / "replication"
STUDIES = Path(horseshoe.__file__).parent / "plan" / "studies"
KEPT_TABLES = {"runs", "claims", "outputs", "forks", "fork_steps", "predictors", "basins"}
VERDICTS = ["supported", "contradicted", "inconclusive"]
FIGURES = {  # the main ones of each study, in the page's order; any other shows its horseshoe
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


def replication_page() -> str:
    """Each study keeps the claims that it was run to test, whatever its definition says today."""
    names = list(dict.fromkeys([*FIGURES, *sorted(path.stem for path in STUDIES.glob("*.yaml"))]))
    waiting = [f"`{name}`" for name in names if not (KEPT / name).exists()]
    tally, sections, totals = [], [], Counter()
    for name in (name for name in names if (KEPT / name).exists()):
        about, runs = read_yaml(KEPT / name / "about.yaml"), pd.read_csv(KEPT / name / "runs.csv")
        definition = read_yaml(STUDIES / f"{name}.yaml")
        claims = pd.read_csv(KEPT / name / "claims.csv")
        counts = Counter(claims.verdict)
        totals += counts
        tally.append([f"[{name}](#{name})", *(str(counts[each]) for each in VERDICTS)])
        brief = brief_claims(claims).map(lambda text: text.replace("*", "\\*"))
        brief["Verdict"] = brief.Verdict.str.replace(r"^\w+", r"**\g<0>**", regex=True)
        images = sorted(KEPT.glob(f"{name}/*.png"))
        sections += [
            f"## {name}",
            f"{definition['question']} Scale: {_scale(runs)}. {_window(about)}",
            _table(list(brief), brief.to_numpy().tolist()),
            *(f"![{image.stem}](replication/{name}/{image.name})" for image in images),
        ]
    tally.append(["All", *(str(totals[each]) for each in VERDICTS)])
    parts = [(KEPT / "findings.md").read_text().strip(), _table(["Study", *VERDICTS], tally)]
    if waiting:
        parts.append(f"**Not yet run:** {', '.join(waiting)}.")
    return "\n\n".join([*parts, SEED_CAVEATS, *sections]) + "\n"


def collect(results: Path) -> None:
    tables, folder = horseshoe.load_tables(results), KEPT / results.name
    study = study_of(tables)
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    for name in tables.keys() & KEPT_TABLES:
        table = tables[name].drop(columns="folder", errors="ignore")
        table.to_csv(folder / f"{name}.csv", index=False, float_format="%.6g")
    curves = tables["curves"][["condition", "seed", "eval_set", "step", "accuracy"]]
    held_out = curves.eval_set.ne("validation") | (study.focus == "validation")
    curves[held_out].to_parquet(folder / "curves.parquet", index=False, compression="zstd")
    about = {
        "score": study.score,
        "focus": study.focus,
        "stability_from": study.stability_from,
        "highlighted": [each.name for each in study.conditions if each.highlighted],
    }
    (folder / "about.yaml").write_text(yaml.safe_dump(about, sort_keys=False))
    for figure in FIGURES.get(results.name, ["horseshoe"]):
        image = Image.open(results / "figures" / f"{figure}.png").convert("RGB")
        image.quantize(method=Image.Quantize.FASTOCTREE).save(folder / f"{figure}.png")  # smaller


def _scale(runs: pd.DataFrame) -> str:
    runs = runs[runs.eval_set == "validation"]
    seeds = _span(list(map(str, runs.groupby("condition").size())))
    sizes = _span([f"{count / 1000:,.0f}K" for count in runs.parameters])
    steps = _span([f"{count:,.0f}" for count in runs.last_step.dropna()])
    scale = f"{len(runs)} runs ({seeds} seeds a condition), {sizes} parameters, {steps} steps"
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


PAGES = {"config.md": config_page, "replication.md": replication_page}

if __name__ == "__main__":
    for study in sys.argv[1:]:
        collect(Path(study))
    for page, write in PAGES.items():
        (DOCS / page).write_text(write())
