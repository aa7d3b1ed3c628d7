"""A study's conditions, forks and claims as short tables of text.

The terminal summary, the HTML page and the LaTeX tables all show these.
"""

import math

import pandas as pd

from horseshoe.analysis.columns import BASELINES, FOLLOWS, TASK_SCORES
from horseshoe.analysis.measures.outcomes import AGREEMENT
from horseshoe.analysis.report.labels import condition_label, rule_label, set_label
from horseshoe.analysis.statistics.selection import runs_that_count
from horseshoe.analysis.tables import Tables, study_of

MOST_ROWS = 20  # of each table in the terminal
MOST_WARNINGS = 5  # in the terminal; notes.csv has them all
WITHHELD = "withheld"  # shown if too many runs did not learn the task, or have no value
SEED_CAVEATS = (
    "Seed counts are estimates from the runs so far. Adding seeds until a claim passes is no test: "
    "fix the count first, and use new seeds."
)


def text_summary(tables: Tables) -> str:
    """Returns the contents of `summary.txt`, which is printed when a study finishes."""
    study, claims, notes = study_of(tables), tables["claims"], list(tables["notes"].note)
    table = brief_conditions(tables).set_index("Condition").rename_axis(None)
    lines = [f"{study.name}: {study.question}".removesuffix(": ")]
    lines.append(table.to_string(max_rows=MOST_ROWS))
    if len(tables.get("fork_steps", [])):
        lines.append(brief_forks(tables).to_string(index=False, max_rows=MOST_ROWS))
    if len(verdicts := claims.verdict.value_counts()):
        lines.append("Claims: " + ", ".join(f"{n} {verdict}" for verdict, n in verdicts.items()))
    lines += [f"Warning: {note}" for note in notes[:MOST_WARNINGS]]
    if len(notes) > MOST_WARNINGS:
        lines.append(f"{len(notes) - MOST_WARNINGS} more warnings are in notes.csv.")
    return "\n".join(lines) + "\n"


def brief_conditions(tables: Tables) -> pd.DataFrame:
    """Returns a row of text for each condition, on the study's main evaluation set."""
    study, runs = study_of(tables), tables["runs"]
    eval_set = study.focus if study.score in TASK_SCORES else "test"
    runs = runs[runs.eval_set == eval_set]
    groups, name = runs.groupby("condition", sort=False), set_label(study, eval_set)
    columns = {"Runs": groups.size(), "Learned": groups.learned.sum()}
    if not runs.learned.all():
        columns["Not learned"] = groups.size() - groups.learned.sum()

    def formatted(statistic: str, column: str) -> pd.Series:
        return pd.Series(
            {key: figure_text(group, statistic, column, study.score) for key, group in groups}
        )

    if study.score in TASK_SCORES:
        columns[f"Mean {name}"] = formatted("mean", "final_accuracy")
        columns[f"Median {name}"] = formatted("median", "final_accuracy")
        rivals = [c.removeprefix(FOLLOWS) for c in runs if c.startswith(FOLLOWS)] or ["linear"]
        has_outcomes = runs.outcome[runs.learned].notna().any()
        for outcome in ["hierarchical", *rivals] if has_outcomes else []:
            ends = (runs.outcome == outcome).groupby(runs.condition, sort=False)
            label = rule_label(study, outcome)
            columns[label[:1].upper() + label[1:]] = ends.sum()
        columns["Median TV"] = formatted("median", "total_variation")
    headings = {"strict_accuracy": "Mean strict", "bleu": "BLEU"}
    headings |= {column: column.replace("_", " ").capitalize() for column in BASELINES}
    if study.score not in TASK_SCORES:
        headings = {"full_accuracy": "Test accuracy"} | headings
    columns |= {
        heading: formatted("mean", column) for column, heading in headings.items() if column in runs
    }
    labels = {each.name: condition_label(study, each) for each in study.conditions}
    table = pd.DataFrame(columns).astype(str).rename(index=labels)
    return table.rename_axis("Condition").reset_index()


def brief_forks(tables: Tables) -> pd.DataFrame:
    """Returns a row of text for each condition, branch and fork step."""
    study, steps = study_of(tables), tables["fork_steps"]
    labels = {each.name: condition_label(study, each) for each in study.conditions}
    between = [
        "" if pd.isna(share) else f"{share:.2f} ({low:.2f} to {high:.2f})"
        for share, low, high in zip(steps.between_parents, steps.low, steps.high, strict=True)
    ]
    agree = steps.copy_spread.le(AGREEMENT).map({True: "yes", False: "no"})
    columns = {
        "Condition": steps.condition.map(labels),
        "Branch": steps.branch,
        "Fork step": steps.fork_step,
        "Mean": steps.copy_accuracy.map("{:.3f}".format).where(steps.parents > 0, WITHHELD),
        "Variance between parents": between,
        "Copies agree": agree.where(steps.copy_spread.notna(), ""),
    }
    table = pd.DataFrame(columns)
    return table.drop(columns="Condition") if steps.condition.nunique() == 1 else table


def brief_claims(claims: pd.DataFrame) -> pd.DataFrame:
    """Returns a row of text for each row of the table `claims`."""
    rows = []
    for row in claims.reindex(columns=claims.columns.union(["seeds_needed"])).itertuples():
        value = "none" if pd.isna(row.value) else f"{row.value:.3g}"
        if pd.notna(row.low):
            level = f"{100 * row.confidence:.4g}%: " if "confidence" in claims else ""
            value += f" ({level}{_number(row.low)} to {_number(row.high)})"
        remarks = [row.note] if isinstance(row.note, str) and row.note else []
        if pd.notna(row.seeds_needed):
            cost = "" if pd.isna(row.hours_needed) else f", {_duration(row.hours_needed)} more"
            remarks.append(f"about {row.seeds_needed:,.0f} seeds would probably settle it{cost}")
        verdict = row.verdict + (f" ({'; '.join(remarks)})" if remarks else "")
        paper = row.paper if isinstance(row.paper, str) else ""
        rows.append([row.claim, paper, row.test, value, str(row.runs), verdict])
    header = ["Claim", "Published", "Test", value_heading(claims), "Runs", "Verdict"]
    return pd.DataFrame(rows, columns=header)


def value_heading(claims: pd.DataFrame) -> str:
    """Each look of a sequential design has its own level, which then stands beside the value."""
    return "Value (interval)" if "confidence" in claims else "Value (90% interval)"


def figure_text(
    runs: pd.DataFrame, statistic: str, column: str, score: str, places: int = 3
) -> str:
    """Formats the mean or median of a column over a group of runs, to `places` decimals.

    Returns "withheld" if too many runs are left out, and an empty string if no run has a value.
    """
    values = runs_that_count(runs, column, score)[column]
    if len(values):
        return f"{values.agg(statistic):.{places}f}"
    return WITHHELD if runs[column].notna().any() else ""


def _number(value: float) -> str:
    return f"{value + 0:.3g}" if math.isfinite(value) else "unbounded"  # + 0 turns -0 into 0


def _duration(hours: float) -> str:
    return f"{hours:,.1f} device-hours" if hours >= 1 else f"{math.ceil(60 * hours)} device-min"
