"""A study in a few lines for the terminal, and on one page for the report."""

from html import escape

import pandas as pd

from horseshoe.analysis.settings import Study
from horseshoe.analysis.tables import Tables

MOST_ROWS = 20
STYLE = (
    "body{font:15px/1.4 sans-serif;margin:2em}table{border-collapse:collapse}"
    "td,th{border-bottom:1px solid #ccc;padding:.3em .7em;text-align:left;vertical-align:top}"
)


def text_summary(study: Study, tables: Tables) -> str:
    runs = tables["runs"]
    eval_set = study.focus if study.kind == "language" else "test"
    groups = runs[runs.eval_set == eval_set].groupby("condition", sort=False)
    columns = {"runs": groups.size()}
    if study.kind == "language":
        columns |= {
            "learned": groups.learned.sum(),
            f"mean {eval_set}": groups.final_accuracy.mean(),
            f"median {eval_set}": groups.final_accuracy.median(),
            "hierarchical": groups.outcome.agg(lambda each: (each == "hierarchical").sum()),
            "linear": groups.outcome.agg(lambda each: (each == "linear").sum()),
            "median TV": groups.total_variation.median(),
        }
    else:
        names = ["full_accuracy", "bleu", "count_check", "unigrams", "bigrams"]
        columns |= {name: groups[name].mean() for name in names if name in runs}
    table = pd.DataFrame(columns).rename(columns={"full_accuracy": "test accuracy"})
    lines = [f"{study.name}: {study.question}".removesuffix(": ")]
    lines.append(table.rename_axis(None).to_string(float_format="%.3f", max_rows=MOST_ROWS))
    if len(verdicts := tables["claims"].verdict.value_counts()):
        lines.append("Claims: " + ", ".join(f"{n} {verdict}" for verdict, n in verdicts.items()))
    return "\n".join([*lines, *(f"Warning: {note}" for note in tables["notes"].note)]) + "\n"


def html_summary(study: Study, tables: Tables) -> str:
    provenance = tables["provenance"].groupby(["key", "value"], sort=False).condition
    everyone = tables["provenance"].condition.nunique()
    used = provenance.agg(lambda names: "all" if len(names) == everyone else ", ".join(names))
    sections = {
        "Warnings": tables["notes"],
        "Claims": tables["claims"],
        "Conditions": tables["conditions"],
        "Settings and versions": used.reset_index().sort_values("key", kind="stable"),
    }
    parts = [
        f'<!doctype html><meta charset="utf-8"><title>{escape(study.name)}</title>',
        f"<style>{STYLE}</style><h1>{escape(study.name)}</h1><p>{escape(study.question)}</p>",
    ]
    for title, table in sections.items():
        if len(table):
            body = table.to_html(index=False, border=0, na_rep="", float_format="{:.3f}".format)
            parts.append(f"<h2>{title}</h2>{body}")
    return "\n".join(parts)
