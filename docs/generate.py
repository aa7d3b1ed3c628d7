"""Writes docs/config.md from the typed settings, and docs/replication.md from the laptop tables.

Given studies' folders, such as results/acceptor, it first copies their tables and figures.
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Literal, get_args, get_origin

import pandas as pd
from PIL import Image
from pydantic import BaseModel
from pydantic.fields import FieldInfo

from horseshoe import load_tables
from horseshoe.analysis.settings import Claim
from horseshoe.data.task import Construction, Description
from horseshoe.plan.config import Config, Definition, read_configs
from horseshoe.plan.plan import Plan

DOCS = Path(__file__).parent
KEPT = DOCS / "replication"
PRESET = "workflow/presets/laptop.yaml"
FIGURES = {  # the main ones of each study
    "original": ["dynamics"],
    "ablation": ["accuracy"],
    "composition": ["horseshoe"],
    "diversity": ["diversity"],
    "memorisation": ["distance"],
    "question-subtypes": ["accuracy_by_set"],
    "tense-composition": ["accuracy_by_set", "horseshoe"],
    "tense-subtypes": [],
    "past-copying": [],
    "translation": ["translation_by_length"],
    "acceptor": ["acceptance", "scaling"],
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
        "A task's description": Description,
        "An entry of `constructions`": Construction,
    }
    for title, model in others.items():
        parts += [f"## {title}", _keys(model)]
    return "\n\n".join(parts) + "\n"


def replication_page() -> str:
    plan = Plan(read_configs([DOCS.parent / "config.yaml", DOCS.parent / PRESET]))
    claims = {name: pd.read_csv(KEPT / name / "claims.csv") for name in FIGURES}
    verdicts = ["supported", "contradicted", "inconclusive"]
    tally = [
        [f"[{name}](#{name})", *(str((rows.verdict == each).sum()) for each in verdicts)]
        for name, rows in claims.items()
    ]
    parts = [(KEPT / "findings.md").read_text().strip(), _table(["Study", *verdicts], tally)]
    for name, rows in claims.items():
        runs = pd.read_csv(KEPT / name / "runs.csv").query("eval_set == 'validation'")
        sizes = [f"{count / 1000:,.0f}K" for count in runs.parameters]
        steps = [f"{count:,.0f}" for count in runs.last_step.dropna()]
        scale = (
            f"{len(runs)} runs ({_span(list(map(str, runs.groupby('condition').size())))} seeds a "
            f"condition), {_span(sizes)} parameters, {_span(steps)} steps"
        )
        if unlearned := int((~runs.learned).sum()):
            scale += f"; {unlearned} never learned the task"
        header = ["Claim", "The paper", "Our test", "Ours (95% interval)", "Runs", "Verdict"]
        parts += [
            f"## {name}",
            f"{plan.studies[name].question} Scale: {scale}.",
            f"```sh\nsnakemake --cores 8 --configfile {PRESET} --config 'studies=[{name}]'\n```",
            _table(header, [_claim_row(row) for row in rows.itertuples()]),
            *(f"![{figure}](replication/{name}/{figure}.png)" for figure in FIGURES[name]),
        ]
    return "\n\n".join(parts) + "\n"


def collect(study: Path) -> None:
    tables, folder = load_tables(study), KEPT / study.name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    tables["runs"] = tables["runs"].drop(columns="folder")
    for table in ("runs", "conditions", "claims"):
        tables[table].to_csv(folder / f"{table}.csv", index=False, float_format="%.6g")
    for figure in FIGURES[study.name]:
        image = Image.open(study / "figures" / f"{figure}.png").convert("RGB")
        image.quantize(method=Image.Quantize.FASTOCTREE).save(folder / f"{figure}.png")  # smaller


def _keys(model: type[BaseModel]) -> str:
    rows = [[f"`{name}`", _default(f), _meaning(f)] for name, f in model.model_fields.items()]
    return _table(["Key", "Default", "Meaning"], rows)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = field.get_default(call_default_factory=True)
    nested = isinstance(value[0] if isinstance(value, list) and value else value, BaseModel)
    return "" if nested else f"`{json.dumps(value)}`"


def _meaning(field: FieldInfo) -> str:
    text = " ".join((field.description or "").split())
    for kind in (field.annotation, *get_args(field.annotation)):
        if get_origin(kind) is Literal:
            text += f" Choices: {', '.join(f'`{choice}`' for choice in get_args(kind))}."
    return text


def _claim_row(row: pd.Series) -> list[str]:
    ours = "none" if pd.isna(row.value) else f"{row.value:.3g}"
    ours += "" if pd.isna(row.low) else f" ({row.low:.3g} to {row.high:.3g})"
    verdict = f"**{row.verdict}**" + ("" if pd.isna(row.note) else f" ({row.note})")
    return [row.claim, row.paper, row.test.replace("*", "\\*"), ours, str(row.runs), verdict]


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
