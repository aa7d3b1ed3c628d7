"""The only code that knows what earlier releases stored.

Each function takes something as it was read from disk, and returns it in today's form. What is
already in that form comes back unchanged, and the files themselves are never rewritten. Format 1 is
release 0.1, and format 2 is release 0.2. `tests/release` holds a project made by each.
"""

from collections.abc import Callable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd

Stored = dict[str, Any]

UNSTAMPED_SCORING = "1dcf60"  # the scoring code of format 1, whose predictions have no stamp
# Where format 2 linked a finished run while a workflow ran. A kill may have left it only there.
BACKUP_FOLDERS = (".kept", ".replaced")
CLOCK_SLACK = 60  # seconds between the end of a run and the time of its run.json


def dataset_metadata(stored: Stored, builtin_task: Callable[[str | None], Any]) -> Stored:
    """A `dataset.json`. `builtin_task` gives the built-in task of a name, or None."""
    metadata = stored | {"recipe": _recipe(stored["recipe"])}
    if stored["format"] == 1 and "grammar" in stored:
        has_negatives = stored["recipe"]["negatives"] != "none"
        return {"score": "label" if has_negatives else "valid"} | metadata
    if stored["format"] == 1:
        implied = {
            "score": "first-word",
            "ood": ["ood"],
            "rivals": {"linear": "rival"},
            "labels": ["construction", "subtype"],
        }
        metadata = implied | metadata
    # The tasks of release 0.1 had no word classes, which the strict measure needs.
    has_first_tasks = stored["format"] == 1 or stored["recipe"].get("edition") == 1
    if has_first_tasks and not metadata.get("word_classes"):
        task = builtin_task(stored["recipe"]["task"])
        if task and task.marker and task.vocabulary == stored["vocabulary"]:
            metadata["word_classes"] = task.word_classes
    return metadata


def run_record(stored: Stored) -> Stored:
    """A `run.json`."""
    return stored | {"recipe": _recipe(stored["recipe"]), "settings": _settings(stored["settings"])}


def weights_metadata(stored: Stored) -> Stored:
    """The metadata of a weights file. Its `checksum` is None if its format had none."""
    without_checksum = {"checksum": None} if stored["format"] <= 2 else {}
    return {"separated": False, "code": []} | without_checksum | _settings(stored)


def checkpoint_progress(stored: Stored) -> Stored:
    """The record of progress in a checkpoint. Format 1 had another name for `computed`."""
    return {"computed" if key == "stretches" else key: value for key, value in stored.items()}


def study_settings(stored: Stored) -> Stored:
    """A `study` table. Total variation was over whole curves before it stated a window."""
    return {"stability_from": 0} | stored


def study_from_runs(runs: "pd.DataFrame") -> Stored:
    """What a `runs` table shows of its study. Format 1 had no `study` table."""
    score, focus = "first-word", "ood"
    if "count_check" in runs:
        score, focus = "label", "test"
    elif "bleu" in runs:
        score, focus = "valid", "validation"
    sets = list(runs.eval_set.unique())
    conditions = [
        {"name": name, "base": name, "point": {}, "highlighted": True}
        for name in runs.condition.unique()
    ]
    focus = focus if focus in sets else sets[0]
    return study_settings({"name": "", "score": score, "focus": focus, "conditions": conditions})


def splits_of_runs(runs: "pd.DataFrame") -> "pd.Series":
    """The column `split` of a `runs` table. Format 1 had none, and no hyphen in a split's name."""
    return runs["split"] if "split" in runs else runs.eval_set.str.replace("-.*", "", regex=True)


def started_study(stored: Stored) -> Stored | None:
    """A study as it was last started, or None for one of format 1, which must be planned again."""
    return None if "learned_from" in stored else stored


def started_experiment(stored: Stored) -> Stored:
    """The spec of an experiment as it was last started."""
    dataset = dict(stored["dataset"])
    if "hashes" in dataset:
        dataset["settings_hash"] = dataset.pop("hashes")[0]
    if dataset.get("data"):
        dataset["data"] = {key: value for key, value in dataset["data"].items() if key != "edition"}
    return stored | {"dataset": dataset}


def ended_before(record_file: Path, finished_at: str, time: float) -> bool:
    """Whether file times show that a run ended before `time`.

    Format 2 kept no hash of the files that a run's options name, so only the times can tell that
    such a file has changed since. A copy gives every file a new time, and then they show nothing.
    """
    written = record_file.stat().st_mtime
    is_original = abs(written - datetime.fromisoformat(finished_at).timestamp()) < CLOCK_SLACK
    return is_original and written < time


def _recipe(stored: Stored) -> Stored:
    """Format 2 names an edition of the built-in tasks. Its second edition is today's tasks."""
    return {key: value for key, value in stored.items() if (key, value) != ("edition", 2)}


def _settings(stored: Stored) -> Stored:
    """Format 1 had a `kind` of run, where there is now an objective."""
    if "kind" not in stored:
        return stored
    settings = {key: value for key, value in stored.items() if key != "kind"}
    objectives = {"language": "language-model", "translator": "seq2seq", "acceptor": "classify"}
    settings["training"] = stored.get("training", {}) | {"objective": objectives[stored["kind"]]}
    if stored["kind"] == "acceptor":
        settings["model"] = stored["model"] | {"causal": False}
    return settings
