"""How a dataset is stored: a Parquet file for each split, and its metadata in `dataset.json`.

`dataset.json` is written last, so a folder that has it holds a complete dataset.

Every dataset has the same schema, whatever its source. Each split has these columns, and any others
that the metadata names:

    source, target   tokens with spaces between; the source is empty if a row is a single sentence
    scored           the position in the target of the scored token, or -1 if the row is not scored

The metadata has these keys:

    splits           {name: number of rows}
    vocabulary       every token
    score            when an answer counts as right:
                       first-word    of `choices`, the model ranks the scored token highest
                       minimal-pair  the model ranks the scored token above the column `foil`
                       exact         the model's output equals the target
                       valid         the key `grammar` accepts the source with the model's output
                       label         the model's class equals the column `label`
    choices          the tokens that compete for the answer; the whole vocabulary if empty
    ood              the names of the splits that are out of distribution
    rivals           {name: column}; the column holds that rule's answer, which is a token, a whole
                     target under `exact`, or empty where the rule gives none
    labels           the columns by which results are broken down
    word_classes     {word: class} for strict accuracy; any other word is a class of its own
    task             the task and its grammars, if there is a task
    grammar          the grammar, in a dataset of pairs
    left_out         how many held-out rows were removed because they occur in training
    parent_left_out  for a fork's branch, the same for the parent's training rows
    parent_words     for a fork's branch, the tokens that only the parent was trained on
    recipe           the settings that the dataset was built from
    warnings         messages for the study's notes
"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

from horseshoe import migrations
from horseshoe.data.parquet import read_parquet, write_parquet
from horseshoe.data.tasks.task import Description, Task, builtin_task
from horseshoe.files import check_format, read_json, write_json
from horseshoe.grammar.rules import Grammar, Link, Rule, Side

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2
DESCRIPTION = "dataset.json"


def write_dataset(
    folder: Path, splits: dict[str, "pd.DataFrame"], metadata: dict[str, Any]
) -> None:
    """Write each split and then the metadata, which must include `recipe`."""
    sizes = {name: len(rows) for name, rows in splits.items()}
    for name, rows in splits.items():
        stamp = {"format": FORMAT, "recipe": metadata["recipe"]}
        write_parquet(folder / f"{name}.parquet", rows, stamp)
    write_json(folder / DESCRIPTION, {"format": FORMAT, "splits": sizes, **metadata})


def read_description(folder: Path) -> dict[str, Any]:
    """Return the dataset's metadata in the current format, with defaults for absent keys."""
    stored = read_json(folder / DESCRIPTION)
    check_format(folder / DESCRIPTION, stored.get("format"), FORMAT)
    empty: dict[str, Any] = {
        "choices": [],
        "ood": [],
        "rivals": {},
        "labels": [],
        "word_classes": {},
    }
    return empty | migrations.dataset_metadata(stored, builtin_task)


def read_split(folder: Path, name: str, columns: list[str] | None = None) -> "pd.DataFrame":
    """Return one split as a frame, with all its columns or only `columns`."""
    hint = f"Delete {folder} and run again to rebuild it."
    rows = read_parquet(folder / f"{name}.parquet", hint, columns)
    if "scored" not in rows and (columns is None or "scored" in columns):
        rows["scored"] = 0  # Datasets of pairs do not store this, since every row is scored.
    return rows


def grammar_record(grammar: Grammar) -> dict[str, Any]:
    """Return the grammar as JSON data, so that later stages do not need its original file."""
    rules = [[rule.left, rule.source, rule.target, rule.weight] for rule in grammar.rules]
    return {"name": grammar.name, "start": grammar.start, "rules": rules}


def recorded_grammar(record: dict[str, Any]) -> Grammar:
    """Rebuild a grammar from the result of `grammar_record`."""

    def side(items: list[Any]) -> Side:
        return tuple(item if isinstance(item, str) else Link(*item) for item in items)

    rules = (Rule(left, side(a), side(b), weight) for left, a, b, weight in record["rules"])
    return Grammar(record["start"], tuple(rules), record["name"])


def task_record(task: Task) -> dict[str, Any]:
    """Return the task and its grammars as JSON data."""
    return {
        "name": task.name,
        "description": task.description.model_dump(mode="json", exclude_defaults=True),
        "grammar": grammar_record(task.grammar),
        "rivals": {name: grammar_record(rival) for name, rival in task.rivals.items()},
    }


def recorded_task(record: dict[str, Any]) -> Task:
    """Rebuild a task from the result of `task_record`."""
    description = Description.model_validate(record["description"])
    rivals = {name: recorded_grammar(rival) for name, rival in record["rivals"].items()}
    return Task(record["name"], description, recorded_grammar(record["grammar"]), rivals)


def read_grammar(folder: Path) -> Grammar:
    """Return the grammar that is stored with a dataset of pairs."""
    return recorded_grammar(read_description(folder)["grammar"])
