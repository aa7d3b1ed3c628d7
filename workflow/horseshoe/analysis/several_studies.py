"""The tables of several studies in one set, and how the figures then see them as one study."""

import json
from typing import Any

import pandas as pd

from horseshoe.analysis.report.labels import condition_label, level_label
from horseshoe.analysis.settings import Condition, Study
from horseshoe.analysis.tables import STUDY, Tables, study_of, study_table
from horseshoe.errors import HorseshoeError

LONGEST_LABEL = 24  # characters; a longer one crowds an axis


def as_one_study(tables: Tables) -> Tables:
    """Returns tables from `load_tables` in which no two studies share a condition's name.

    The tables of a single study come back as they are. Otherwise a condition is renamed to
    `STUDY/CONDITION`, and the table `study` describes all that have runs. If the studies have the
    same conditions, or the same grid, the study becomes one more factor.
    """
    if STUDY not in tables["runs"] or STUDY not in tables.get("study", []):
        return tables
    present = set(tables["runs"][STUDY])
    studies = {
        name: study_of({"study": rows})
        for name, rows in tables["study"].groupby(STUDY, sort=False)
        if name in present or not present
    }
    merged = {}
    for name, rows in tables.items():
        if STUDY in rows:
            rows = rows[rows[STUDY].isin(studies)]
            if "condition" in rows:
                rows = rows.assign(condition=_after_study(rows, "/", "condition"))
            if name == "notes":
                rows = rows.assign(note=_after_study(rows, ": ", "note"))
        merged[name] = rows
    _check_focus(studies, merged["runs"])
    return merged | {"study": study_table(_merged_study(studies))}


def _after_study(rows: pd.DataFrame, separator: str, column: str) -> pd.Series:
    """Returns a column with each row's study in front. An empty column may have no text type."""
    pairs = zip(rows[STUDY], rows[column], strict=True)
    return pd.Series([f"{study}{separator}{text}" for study, text in pairs], rows.index, "str")


def with_own_names(rows: pd.DataFrame, runs: pd.DataFrame) -> pd.DataFrame:
    """Splits the conditions of `rows` into `study` and `condition` again, given the table `runs`
    from `as_one_study`."""
    if STUDY not in runs or "condition" not in rows:
        return rows
    studies = dict(zip(runs.condition, runs[STUDY], strict=True))
    names = {name: name.removeprefix(f"{study}/") for name, study in studies.items()}
    return rows.assign(study=rows.condition.map(studies), condition=rows.condition.map(names))


def _check_focus(studies: dict[str, Study], runs: pd.DataFrame) -> None:
    """Refuses studies that lack the evaluation set which the first one shows."""
    first, study = next(iter(studies.items()))
    with_focus = set(runs[STUDY][runs.eval_set == study.focus])
    if with_focus and (others := [name for name in studies if name not in with_focus]):
        raise HorseshoeError(
            f"{', '.join(others)}: no evaluation set is called '{study.focus}', which is the focus "
            f"of {first}. Draw these studies in figures of their own."
        )


def _merged_study(studies: dict[str, Study]) -> Study:
    first = next(iter(studies.values()))
    labels: dict[str, str] = {}
    for study in reversed(studies.values()):  # so that the first study's labels win
        labels |= study.labels
    # A study without named conditions uses its own name as their base.
    designs = {
        json.dumps([sorted(s.grid_keys), sorted({c.base for c in s.conditions} - {s.name})])
        for s in studies.values()
    }
    conditions = []
    for name, study in studies.items():
        for each in study.conditions:
            changes: dict[str, Any] = {"name": f"{name}/{each.name}"}
            if len(designs) == 1:
                changes["base"] = "" if each.base == study.name else each.base
                changes["point"] = {STUDY: name} | each.point
            else:
                changes |= {"base": changes["name"], "point": {}}
                labels[changes["name"]] = _label(name, study, each)
            conditions.append(each.model_copy(update=changes))
    return first.model_copy(update={"name": "", "conditions": conditions, "labels": labels})


def _label(name: str, study: Study, condition: Condition) -> str:
    """Names a condition after its study, and leaves out the long name of a study's only factor."""
    if len(study.conditions) == 1:
        return name
    own = condition_label(study, condition)
    has_one_factor = len(condition.point) == 1 and condition.base == study.name
    if has_one_factor and len(own) > LONGEST_LABEL and condition.name not in study.labels:
        own = level_label(study, *next(iter(condition.point.items())))
    return f"{name}, {own}"
