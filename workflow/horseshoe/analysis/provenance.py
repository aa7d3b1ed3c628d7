"""The table `provenance`: the settings, library versions and machines behind each condition.

A row is a condition, a key, and a value as JSON. A key has several rows if the condition's runs
differ in it. The methods paragraph is written from this table.
"""

import json
from typing import Any

from horseshoe.analysis.measures.run import read_record
from horseshoe.analysis.settings import Run, Study
from horseshoe.training.settings import OPERATIONAL, RunSettings

PROVENANCE_COLUMNS = ["condition", "key", "value"]
Row = tuple[str, str, str]


def run_provenance(run: Run, record: dict[str, Any]) -> list[Row]:
    """Returns the rows for one run, from its `run.json`."""
    entries = [("data", record["recipe"]), *record["settings"].items()]
    if earlier := record.get("pretrain"):
        stage = {"data": earlier["recipe"], "training": earlier["settings"]["training"]}
        entries.append(("pretrain", stage))
    for session in record["computed"]:  # a run that was resumed has several
        entries += [(key, session[key]) for key in ("backend", "hardware", "threads", "versions")]
    return [(run.condition, key, json.dumps(value, ensure_ascii=False)) for key, value in entries]


def branch_provenance(study: Study) -> list[Row]:
    """Returns a row for each branch of each condition, with the settings that it changes."""
    rows = []
    for fork in {(each.condition, each.branch): each for each in study.forks}.values():
        record, parent_record = read_record(fork.folder), read_record(fork.parent)
        if record and parent_record:
            new, old = _changeable_settings(record), _changeable_settings(parent_record)
            changes = {key: value for key, value in new.items() if value != old.get(key, value)}
            branch = {"name": fork.branch, "changes": changes if fork.changed else {}}
            rows.append((fork.condition, "branch", json.dumps(branch, ensure_ascii=False)))
    return rows


def _changeable_settings(record: dict[str, Any]) -> dict[str, Any]:
    """Returns the settings that a branch may change, under keys such as `training.clip`."""
    training = RunSettings.model_validate(record["settings"]).training
    sections = {"data": record["recipe"], "training": training.model_dump(exclude=OPERATIONAL)}
    return {
        f"{name}.{key}": value
        for name, section in sections.items()
        for key, value in section.items()
    }
