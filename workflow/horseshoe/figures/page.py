"""The page to send to a co-author: the question, the horseshoe, the verdicts and the methods."""

from base64 import b64encode
from html import escape
from pathlib import Path

import pandas as pd

from horseshoe.analysis.report.methods import methods, sources
from horseshoe.analysis.report.summary import (
    SEED_CAVEATS,
    brief_claims,
    brief_conditions,
    brief_forks,
)
from horseshoe.analysis.tables import Tables, read_tables, study_of
from horseshoe.files import write_text

# Scoped, since Snakemake's report shows the body within a page of its own.
STYLE = (
    ".study{font:15px/1.45 sans-serif;max-width:62em;margin:1.5em auto;padding:0 1em}"
    ".study h1{font-size:1.6em;font-weight:bold}.study h2{font-size:1.2em;font-weight:bold}"
    ".study h2,.study p,.study ul,.study details{margin:.8em 0}.study figure{margin:1em 0}"
    ".study ul{list-style:disc;padding-left:1.5em}.study img{max-width:100%;max-height:34em}"
    ".study table{border-collapse:collapse;font-size:.9em}.study figcaption{font-size:.9em}"
    ".study td,.study th{border-bottom:1px solid #ccc;padding:.3em .6em;text-align:left;"
    "vertical-align:top}"
)
VERDICTS = (
    "A claim is supported if its whole interval lies where it says, and contradicted if none of it "
    "does."
)


def write_summary(folder: Path) -> None:
    """summary.html stands alone, and summary-body.html is the same for Snakemake's report."""
    names = ["study", "runs", "claims", "notes", "provenance", "forks", "fork_steps"]
    tables = read_tables(folder, names)
    body = _body(tables, folder / "figures" / "horseshoe.png")
    head = f'<!doctype html><meta charset="utf-8"><title>{escape(study_of(tables).name)}</title>'
    write_text(folder / "summary-body.html", body)
    write_text(folder / "summary.html", f"{head}\n{body}")


def _body(tables: Tables, horseshoe: Path) -> str:
    study, claims = study_of(tables), tables["claims"]
    parts = [f"<h1>{escape(study.name)}</h1>", f"<p><b>{escape(study.question)}</b></p>"]
    if horseshoe.exists():
        caption = escape(horseshoe.with_suffix(".txt").read_text(encoding="utf-8"))
        image = b64encode(horseshoe.read_bytes()).decode()
        parts.append(
            f'<figure><img alt="The horseshoe" src="data:image/png;base64,{image}">'
            f"<figcaption>{caption}</figcaption></figure>"
        )
    if len(claims):
        caveats = SEED_CAVEATS if "seeds_needed" in claims and claims.seeds_needed.any() else ""
        parts += ["<h2>Verdicts</h2>", _table(brief_claims(claims)), f"<p>{VERDICTS} {caveats}</p>"]
    if len(tables["notes"]):
        parts += ["<h2>Warnings</h2>", _list(list(tables["notes"].note))]
    provenance = tables["provenance"]
    everyone = provenance.condition.nunique()
    used = provenance.groupby(["key", "value"], sort=False).condition.agg(
        lambda names: "all" if len(names) == everyone else ", ".join(names)
    )
    parts += [
        *("<h2>Conditions</h2>", _table(brief_conditions(tables))),
        *(("<h2>Forks</h2>", _table(brief_forks(tables))) if "fork_steps" in tables else ()),
        *("<h2>Methods</h2>", f"<p>{escape(methods(tables))}</p>"),
        *("<h2>Sources to cite</h2>", _list(sources(tables))),
        "<details><summary>All settings and versions</summary>",
        _table(used.reset_index().sort_values("key", kind="stable")) + "</details>",
    ]
    return "\n".join([f'<style>{STYLE}</style><div class="study">', *parts, "</div>\n"])


def _table(rows: pd.DataFrame) -> str:
    return rows.to_html(index=False, border=0, na_rep="")


def _list(items: list[str]) -> str:
    return "<ul>" + "".join(f"<li>{escape(item)}</li>" for item in items) + "</ul>"
