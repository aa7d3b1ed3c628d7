"""A dataset on disk: one Parquet file a split, then `dataset.json`, which marks it complete.

Every dataset reads the same way, whatever made it. Its rows have

    source, target   words with spaces between; the source is empty where a row is one sentence
    scored           the scored word's place in the target, or -1 if the row is not scored

and the further columns that its metadata call for. The metadata, in `dataset.json`, are

    splits           {name: rows}
    vocabulary       every word
    score            what makes an answer right:
                       first-word    the best of `choices` at `scored` is the target's word
                       minimal-pair  the target's word at `scored` beats the column `foil`
                       exact         the output is the target
                       valid         the fact `grammar` pairs the output with the source
                       label         the answer is the column `label`
    choices          the words that compete; the whole vocabulary if empty
    ood              the splits that are out of distribution
    rivals           {name: column}; the column holds that rule's answer, which is a word, a whole
                     target under `exact`, or empty where the rule gives none
    labels           the columns by which results are broken down
    word_classes     {word: class} for the strict measure; other words are each their own class
    task             the task, if there is one, with its grammars
    left_out         how many held-out rows were left out, since training has them
    parent_left_out  the same for the training of a fork's parent, in the dataset of a branch
    parent_words     the words that only that parent trained on
    recipe, warnings
"""

from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from horseshoe import migrations
from horseshoe.data.parquet import read_parquet, write_parquet
from horseshoe.data.tasks.task import BUILTIN, Description, Task, load_task
from horseshoe.files import check_format, read_json, write_json
from horseshoe.grammar.rules import Grammar, Link, Rule, Side

if TYPE_CHECKING:
    import pandas as pd

FORMAT = 2
DESCRIPTION = "dataset.json"


def write_dataset(
    folder: Path, splits: dict[str, "pd.DataFrame"], metadata: dict[str, Any]
) -> None:
    sizes = {name: len(rows) for name, rows in splits.items()}
    for name, rows in splits.items():
        stamp = {"format": FORMAT, "recipe": metadata["recipe"]}
        write_parquet(folder / f"{name}.parquet", rows, stamp)
    write_json(folder / DESCRIPTION, {"format": FORMAT, "splits": sizes, **metadata})


def read_description(folder: Path) -> dict[str, Any]:
    """The dataset's metadata, with those that it does not state filled in."""
    stored = read_json(folder / DESCRIPTION)
    check_format(folder / DESCRIPTION, stored.get("format"), FORMAT)
    empty: dict[str, Any] = {
        "choices": [],
        "ood": [],
        "rivals": {},
        "labels": [],
        "word_classes": {},
    }
    return empty | migrations.dataset_metadata(stored, _builtin_task)


@cache
def _builtin_task(name: str | None) -> Task | None:
    paths = {path.stem: path for path in BUILTIN.glob("*.yaml")}
    return load_task(paths[name]) if name in paths else None


def read_split(folder: Path, name: str, columns: list[str] | None = None) -> "pd.DataFrame":
    hint = f"Delete {folder} and run again to rebuild it."
    rows = read_parquet(folder / f"{name}.parquet", hint, columns)
    if "scored" not in rows and (columns is None or "scored" in columns):
        rows["scored"] = 0  # A grammar's pairs are all scored, so they do not store this.
    return rows


def grammar_record(grammar: Grammar) -> dict[str, Any]:
    """Among a dataset's metadata, this lets later stages parse without the grammar's own file."""
    rules = [[rule.left, rule.source, rule.target, rule.weight] for rule in grammar.rules]
    return {"name": grammar.name, "start": grammar.start, "rules": rules}


def recorded_grammar(record: dict[str, Any]) -> Grammar:
    def side(items: list[Any]) -> Side:
        return tuple(item if isinstance(item, str) else Link(*item) for item in items)

    rules = (Rule(left, side(a), side(b), weight) for left, a, b, weight in record["rules"])
    return Grammar(record["start"], tuple(rules), record["name"])


def task_record(task: Task) -> dict[str, Any]:
    return {
        "name": task.name,
        "description": task.description.model_dump(mode="json", exclude_defaults=True),
        "grammar": grammar_record(task.grammar),
        "rivals": {name: grammar_record(rival) for name, rival in task.rivals.items()},
    }


def recorded_task(record: dict[str, Any]) -> Task:
    description = Description.model_validate(record["description"])
    rivals = {name: recorded_grammar(rival) for name, rival in record["rivals"].items()}
    return Task(record["name"], description, recorded_grammar(record["grammar"]), rivals)


def read_grammar(folder: Path) -> Grammar:
    return recorded_grammar(read_description(folder)["grammar"])
