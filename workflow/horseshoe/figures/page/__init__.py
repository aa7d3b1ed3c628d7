"""The HTML that a study writes: its summary page, and its figures' captions.

The summary is one file that works offline. It has the study's question, its verdicts and its
methods, and a horseshoe in which any run can be chosen and looked into.

- The `.jinja` files and `summary.css` lay it out. Jinja escapes every value.
- `runs.py` gathers what the page shows of each run, and `charts.py` describes the charts.
- `explore.js` draws them in the browser, and reacts to pointing and choosing.
- `embedding.py` packs the pictures, the data and the plotting library into the file.
"""

import math
from pathlib import Path
from typing import Any

import pandas as pd
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from horseshoe.analysis.figure_registry import FIGURES
from horseshoe.analysis.report.labels import rule_label, variation_meaning
from horseshoe.analysis.report.methods import methods, sources
from horseshoe.analysis.report.summary import (
    SEED_CAVEATS,
    brief_claims,
    brief_conditions,
    brief_forks,
    value_heading,
)
from horseshoe.analysis.settings import TABLES
from horseshoe.analysis.tables import Tables, read_tables, study_of, with_condition_and_seed
from horseshoe.figures.page.charts import chart_specs
from horseshoe.figures.page.embedding import packed_json, packed_library, picture
from horseshoe.figures.page.runs import runs_data
from horseshoe.figures.style import house_style
from horseshoe.files import write_text

TEMPLATES = Environment(
    loader=FileSystemLoader(Path(__file__).parent),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
# Snakemake's report opens a result by a `data:` address, and Chromium refuses one of over 2 MiB.
# Base 64 makes four bytes of every three.
LARGEST_RESULT = 1_550_000


def write_summary(folder: Path, style: Path | None = None) -> None:
    """Writes the summary of the study whose tables and figures are in `folder`.

    `summary.html` is the whole page. `summary-body.html` goes on the front of Snakemake's report,
    where scripts do not run, so it has the horseshoe as a picture. If the report cannot open the
    whole page as a result, the body holds it in a frame instead.
    """
    tables = read_tables(folder, TABLES, cached=True)
    contents = _contents(tables, folder) | _findings(tables)
    page = _render(contents, _explorer(tables, style))
    frame = page if len(page.encode()) > LARGEST_RESULT else ""
    write_text(folder / "summary-body.html", _render(contents, None, frame))
    write_text(folder / "summary.html", page)


def write_curves_page(tables: Tables, folder: Path) -> None:
    """Writes `summary.html` for logs from elsewhere, which have no claims and no methods."""
    tables = with_condition_and_seed(tables)
    contents = _contents(tables, folder) | {"title": f"Logged curves of {study_of(tables).focus}"}
    write_text(folder / "summary.html", _render(contents, _explorer(tables, None)))


def caption_html(caption: str) -> str:
    """Returns a figure's caption as HTML. Snakemake's report would read plain text as markup."""
    return TEMPLATES.get_template("caption.html.jinja").render(caption=caption)


def _render(contents: dict[str, Any], explorer: dict[str, Any] | None, frame: str = "") -> str:
    template = TEMPLATES.get_template("summary.html.jinja")
    return template.render(contents, explorer=explorer, frame=frame)


def _explorer(tables: Tables, style: Path | None) -> dict[str, Any]:
    """Returns the template's variables for the charts."""
    study = study_of(tables)
    runs = tables["runs"][tables["runs"].eval_set == study.focus]
    with house_style(style):  # so that a condition has the colour that it has in the figures
        data = runs_data(tables)
    return {
        "data": packed_json(data | {"specs": chart_specs(study, data)}),
        "library": packed_library(),
        "variation": variation_meaning(study),
        "rule": rule_label(study, "hierarchical")
        if runs.outcome[runs.learned].notna().any()
        else "",
    }


def _contents(tables: Tables, folder: Path) -> dict[str, Any]:
    """Returns the template's variables that every page has."""
    study = study_of(tables)

    def pictures(names: list[str]) -> list[dict[str, Any]]:
        return [found for name in names if (found := picture(folder / "figures", name))]

    def drawn_by(*modules: str) -> list[str]:
        return [n for n in study.figures if n in FIGURES and FIGURES[n].module in modules]

    return {
        "title": study.name,
        "question": study.question,
        "warnings": list(tables["notes"].note),
        "horseshoe": pictures(["horseshoe"]),
        "fork_pictures": pictures(drawn_by("forks")),
        "probe_pictures": pictures(drawn_by("probes", "probes_by_step")),
        "own_pictures": pictures(list(study.own_figures)),
    }


def _findings(tables: Tables) -> dict[str, Any]:
    """Returns the template's variables for a study's claims, conditions and methods."""
    claims = tables["claims"]
    suggests_seeds = "seeds_needed" in claims and claims.seeds_needed.any()
    texts = brief_claims(claims).itertuples(index=False, name=None)
    return {
        "claims": [
            dict(zip(["claim", "paper", "test", "value", "runs", "verdict"], text, strict=True))
            | {"kind": row["verdict"], "bar": _interval_bar(row)}
            for text, row in zip(texts, claims.to_dict("records"), strict=True)
        ],
        "value_heading": value_heading(claims),
        "tally": ", ".join(f"{n} {kind}" for kind, n in claims.verdict.value_counts().items()),
        "seed_caveats": SEED_CAVEATS if suggests_seeds else "",
        "conditions": brief_conditions(tables),
        "forks": brief_forks(tables) if "fork_steps" in tables else None,
        "methods": methods(tables),
        "sources": sources(tables),
        "settings": _settings(tables["provenance"]),
    }


def _interval_bar(claim: dict[str, Any]) -> dict[str, Any] | None:
    """Places a claim's value, interval and claimed range along a bar, in percent of its width."""
    if pd.isna(claim["value"]) or pd.isna(claim["low"]):
        return None
    limits = {key: claim[key] for key in ("above", "below") if pd.notna(claim.get(key))}
    values = {"above": -math.inf, "below": math.inf} | limits
    values |= {key: claim[key] for key in ("value", "low", "high")}
    finite = [value for value in values.values() if math.isfinite(value)] or [0]
    middle, span = (max(finite) + min(finite)) / 2, max(finite) - min(finite) or 1
    places = {
        key: round(min(max(50 + 76 * (value - middle) / span, 0), 100), 1)
        for key, value in values.items()
    }
    return places | {"ticks": [(places[key], f"{limit:g}") for key, limit in limits.items()]}


def _settings(provenance: pd.DataFrame) -> pd.DataFrame:
    """Returns each distinct setting once, with the conditions that use it."""
    conditions = provenance.condition.nunique()
    used_by = provenance.groupby(["key", "value"], sort=False).condition.agg(
        lambda names: "all" if len(names) == conditions else ", ".join(names)
    )
    return used_by.reset_index().sort_values("key", kind="stable")
