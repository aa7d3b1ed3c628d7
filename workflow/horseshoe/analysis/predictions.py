"""A run's answers beside the dataset's rows: all of them for a notebook, and a sample of the wrong
ones for the table `mistakes`.
"""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from horseshoe.analysis.columns import FOLLOWS, RIVAL
from horseshoe.data.parquet import read_parquet
from horseshoe.data.rows import right_answers
from horseshoe.data.store import DESCRIPTION, read_description, read_split
from horseshoe.errors import HorseshoeError
from horseshoe.training import runs

MOST_MISTAKES = 8  # kept for each run and held-out set
VERDICTS = {True: "accept", False: "reject"}  # an acceptor's answers


def load_predictions(folder: str | Path) -> pd.DataFrame:
    """Reads a run's final answers, each beside its row of the dataset.

    Parameters
    ----------
    folder : str or Path
        A run's folder, as in the column `folder` of the table `runs`.

    Returns
    -------
    pandas.DataFrame
        A row for each scored row of the dataset's held-out splits. It has `split`, `row`, `source`,
        `target` and `correct`, and then the other columns of the run's `predictions.parquet` and of
        the dataset. It is empty for a run that diverged.

    Raises
    ------
    HorseshoeError
        If the folder holds no scored run, or the run's dataset is gone.

    Examples
    --------
    >>> run = load_tables("results/composition")["runs"].iloc[0]
    >>> load_predictions(run.folder).query("split == 'ood' and not correct")
    """
    folder = Path(folder)
    if not (folder / runs.PREDICTIONS).is_file():
        raise HorseshoeError(
            f"{folder}: has no {runs.PREDICTIONS}. Name a scored run's folder, like "
            "results/runs/NAME/seed-0."
        )
    dataset = _dataset_of(folder)
    read_description(dataset)  # refuses a dataset of a later release
    answers = read_parquet(folder / runs.PREDICTIONS, "Delete it and run again to score the run.")
    parts = [
        each.merge(
            read_split(dataset, name), left_on="row", right_index=True, suffixes=("", "_in_data")
        )
        for name, each in answers.groupby("split", sort=False)
    ]
    table = pd.concat(parts, ignore_index=True) if parts else answers
    first = ["split", "row", "source", "target", "correct"]
    return table.reindex(columns=list(dict.fromkeys([*first, *table.columns])))


def _dataset_of(folder: Path) -> Path:
    """Finds a run's dataset from the path as it is given, or else with its links resolved."""
    name = runs.read_record(folder)["dataset"]
    places = [
        path.parent.parent.parent / "datasets" / name
        for path in (folder.absolute(), folder.resolve())
    ]
    for place in places:
        if (place / DESCRIPTION).is_file():
            return place
    raise HorseshoeError(f"{folder}: its dataset is not in {places[-1]}. Run snakemake again.")


def sample_mistakes(
    answers: pd.DataFrame, rows: pd.DataFrame, metadata: dict[str, Any]
) -> pd.DataFrame:
    """Returns up to `MOST_MISTAKES` wrong answers on one set, spread evenly over its rows.

    `answers` has the run's prediction for each of `rows`, in the same order.
    """
    wrong, score = np.flatnonzero(~answers.correct.to_numpy(bool)), metadata["score"]
    if "output" in answers:  # A task decodes only some rows, and those show the most.
        decoded = wrong[answers.output.notna().to_numpy()[wrong]]
        wrong = decoded if len(decoded) >= MOST_MISTAKES else wrong
    chosen = wrong[np.linspace(0, len(wrong) - 1, min(len(wrong), MOST_MISTAKES)).astype(int)]
    answers, rows = answers.iloc[chosen], rows.iloc[chosen]
    rivals = {name: rows[column].to_numpy() for name, column in metadata["rivals"].items()}
    blank = np.full(len(chosen), "", object)
    if score == "label":
        right, given = (each.astype(bool).map(VERDICTS) for each in (rows.label, answers.accepted))
    elif score == "valid":
        right, given = rows.target, answers.output
    elif score == "exact":  # Outputs are not stored, so an answer is known only if it is a rival's.
        right, given = rows.target, blank
        for name, targets in rivals.items():
            given = np.where(answers[name if name == "linear" else FOLLOWS + name], targets, given)
    else:
        right, given = right_answers(rows, score), answers.get("answer", blank)
    texts = {
        "construction": rows.get("construction", blank),
        "subtype": rows.get("subtype", blank),
        "source": rows.source,
        "target": rows.target,
        "answer": given,
        "output": answers.output.fillna("") if "output" in answers else blank,
        "right_answer": right,
        **{RIVAL + name: targets for name, targets in rivals.items()},
    }
    columns = {name: pd.array(np.asarray(each), "str") for name, each in texts.items()}
    return pd.DataFrame({"row": rows.index.to_numpy(), **columns})
