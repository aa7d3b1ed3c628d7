"""The summariser for tasks and files: which rule a model's answers follow.

A *rival* is a rule that fits the training data as well as the hierarchical rule does, but gives
other answers out of distribution. This module computes the share of answers that follows each
rival, names the run's outcome from those shares, and classifies the questions that it decoded.
"""

from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from horseshoe.analysis.columns import DELETES, FOLLOWS
from horseshoe.analysis.measures.distance import least_distance
from horseshoe.analysis.measures.outcomes import HIERARCHICAL, NO_OUTCOME
from horseshoe.analysis.measures.summariser import ColumnsBySet, Dataset, Predictions, Summariser
from horseshoe.analysis.settings import Run, Study
from horseshoe.analysis.statistics import estimates as statistics
from horseshoe.analysis.statistics.conditions import summarise_conditions
from horseshoe.data.rows import right_answers
from horseshoe.data.store import read_split
from horseshoe.data.tasks.fronting import DELETED, Written, describe, fronting

OTHER_ACCURACIES = {  # optional columns of the predictions, and the name of each one's mean
    "correct_in_vocabulary": "vocabulary_accuracy",
    "exact_match": "exact_match",
    "strict": "strict_accuracy",
}
OUTPUT_COLUMNS = ["eval_set", *Written._fields, "share"]
MAJORITY = 0.5  # a run under 5% accuracy is named after a rival only if it follows it this often


class RivalRows(NamedTuple):
    """Three boolean masks over the rows of a set, for one rival rule."""

    answers: np.ndarray  # the rival gives an answer
    differs: np.ndarray  # the rival's answer is not the right one
    followed: np.ndarray  # the model gave the rival's answer


class AnswerSummariser(Summariser):
    """Adds the answers' columns, and makes the tables `breakdown`, `outputs` and `templates`."""

    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.described: set[str] = set()  # conditions that are already in the table `breakdown`
        self.rival_masks = lru_cache(16)(_rival_masks)
        self.distances = lru_cache(4)(_template_distances)

    def add_columns(
        self, by_set: ColumnsBySet, run: Run, dataset: Dataset, predictions: Predictions
    ) -> None:
        if run.condition not in self.described:
            self.described.add(run.condition)
            self.add_rows("breakdown", run, _count_training_rows(dataset))
        has_task = bool(dataset.metadata["recipe"]["task"])
        for name, answers in predictions.items():
            others = _other_accuracies(answers)
            rivals = _rivals(answers, self.rival_masks(dataset, name))
            # Both papers name the outcome of a task with one rival from its accuracy alone.
            has_one_rival = has_task and list(rivals) == ["linear"]
            by_accuracy = has_one_rival and (name == "ood" or rivals["linear"].differs.all())
            blanks_count = has_task and name not in dataset.test_files
            correct = answers.correct.to_numpy(bool)
            questions = _describe_questions(answers, dataset, name)
            for part, mask in dataset.parts(name).items():
                columns = by_set[part]
                if dataset.metadata["rivals"]:
                    columns["hierarchical_answers"] = correct[mask].mean()
                columns |= _rival_shares(rivals, correct, mask, blanks_count)
                columns |= {column: values[mask].mean() for column, values in others.items()}
                if kinds := Counter(kind for row, kind in questions.items() if mask[row]):
                    self._add_outputs(columns, run, part, kinds)
                # A rival must be followed both overall and on the rows where it is wrong.
                followed = {
                    key: min(columns[FOLLOWS + key], rival.followed[mask & rival.differs].mean())
                    for key, rival in rivals.items()
                    if (mask & rival.differs).any()
                }
                if name == "validation" or not followed:
                    columns |= NO_OUTCOME
                elif not by_accuracy:
                    columns |= _rival_outcome(columns["outcome"], followed)
        if "distance" in self.study.figures and dataset.metadata.get("diversity"):
            # Tree edit distances are slow, so only a study that draws them computes them.
            answered = self.distances(dataset).assign(
                accuracy=predictions["ood"].correct.to_numpy()
            )
            templates = answered.groupby("template", as_index=False).mean()
            trend = statistics.trend(templates.distance.to_numpy(), templates.accuracy.to_numpy())
            by_set["ood"]["distance_correlation"] = trend
            self.add_rows("templates", run, templates)

    def _add_outputs(
        self, columns: dict[str, Any], run: Run, eval_set: str, kinds: Counter[Written]
    ) -> None:
        """Records the share of decoded questions of each kind, given their counts on one set."""
        shares = {kind: count / kinds.total() for kind, count in sorted(kinds.items())}
        for deleted in DELETED:
            columns[DELETES + deleted] = sum(s for k, s in shares.items() if k.deleted == deleted)
        if eval_set == self.study.focus:
            rows = [(eval_set, *kind, share) for kind, share in shares.items()]
            self.add_rows("outputs", run, pd.DataFrame(rows, columns=OUTPUT_COLUMNS))

    def tables(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return super().tables(runs) | {"conditions": summarise_conditions(runs, self.study.score)}


def _other_accuracies(answers: pd.DataFrame) -> dict[str, np.ndarray]:
    """Returns, for each of `OTHER_ACCURACIES` that was scored, whether each row is right."""
    return {
        name: answers[column].to_numpy(bool)
        for column, name in OTHER_ACCURACIES.items()
        if column in answers and answers[column].notna().all()
    }


def _describe_questions(answers: pd.DataFrame, dataset: Dataset, name: str) -> dict[int, Written]:
    """Returns which auxiliary each decoded question fronts and deletes, by the row's index."""
    if "output" not in answers:
        return {}
    indices, choices = np.flatnonzero(answers.output.notna()), set(dataset.metadata["choices"])
    rows, outputs = dataset.rows(name).iloc[indices], answers.output.iloc[indices]
    return {
        int(index): describe(row, output, choices)
        for index, source, target, output in zip(
            indices, rows.source, rows.target, outputs, strict=True
        )
        if (row := fronting(source, target, choices))
    }


def _rival_masks(dataset: Dataset, name: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Returns two masks for each rival: where it has an answer, and where that answer is wrong."""
    rows, masks = dataset.rows(name), {}
    right = right_answers(rows, dataset.metadata["score"])
    for rival, column in dataset.metadata["rivals"].items():
        given = (rows[column] != "").to_numpy()
        masks[rival] = given, given & (rows[column] != right).to_numpy()
    return masks


def _rivals(
    answers: pd.DataFrame, masks: dict[str, tuple[np.ndarray, np.ndarray]]
) -> dict[str, RivalRows]:
    """Adds to each rival's masks the rows on which the model gave that rival's answer."""
    return {
        name: RivalRows(*each, answers[name if name == "linear" else FOLLOWS + name].to_numpy(bool))
        for name, each in masks.items()
    }


def _rival_shares(
    rivals: dict[str, RivalRows], correct: np.ndarray, mask: np.ndarray, blanks_count: bool
) -> dict[str, float]:
    """Returns the share of the masked answers that follows each rival, and that follows no rule.

    A rival with no answer on any of these rows gets no share. If it lacks only some, `blanks_count`
    decides. In a task, a blank means that the rival's grammar has no answer, so the row counts
    against it. In a user's file a blank is missing data, so the row is left out.
    """
    present = {name: rival for name, rival in rivals.items() if rival.answers[mask].any()}
    counted = {name: mask if blanks_count else mask & r.answers for name, r in present.items()}
    follows = {FOLLOWS + name: r.followed[counted[name]].mean() for name, r in present.items()}
    shares = {"linear_answers": follows[f"{FOLLOWS}linear"]} if "linear" in present else {}
    if present:
        follows_a_rule = np.any([correct, *(rival.followed for rival in present.values())], axis=0)
        shares["neither_answers"] = (~follows_a_rule[np.any(list(counted.values()), axis=0)]).mean()
    return shares | follows


def _rival_outcome(by_accuracy: str, followed: dict[str, float]) -> dict[str, Any]:
    """Returns the columns to change in an outcome that was named from accuracy alone.

    Accuracy cannot identify a rival: following one that is sometimes right gives an accuracy above
    0, and following no rule at all can give 0. `followed` has the share of answers that follows
    each rival.
    """
    share = max(followed.values())
    # Rivals tie if they give the same answers on this set, and then all are named.
    name = " or ".join(name for name in followed if followed[name] == share)
    if by_accuracy == "linear":
        return {"outcome": name} if share > MAJORITY else NO_OUTCOME | {"outcome": "uncommitted"}
    if share > HIERARCHICAL:
        # Curves record only accuracy, so they do not show when the run took up this rival.
        return {"outcome": name, "committed": True, "commit_step": None}
    return {}


def _count_training_rows(dataset: Dataset) -> pd.DataFrame:
    """Returns the number of training rows with each combination of labels."""
    labels = ["marker", "construction", "subtype"]
    counts = read_split(dataset.folder, "train", labels).groupby(labels).size()
    return counts.reset_index(name="rows").assign(diversity=dataset.metadata.get("diversity", 0))


def _template_distances(dataset: Dataset) -> pd.DataFrame:
    """Returns each OOD row's template, and its tree edit distance to the nearest in training.

    Only the templates of the construction that `data.diversity` varies are compared, if training
    has any.
    """
    train = read_split(dataset.folder, "train", ["construction", "template"])
    varied = train.construction == dataset.metadata["varied_construction"]
    known = set(train.template[varied] if varied.any() else train.template)
    ood = dataset.rows("ood")[["template"]]
    least = {template: least_distance(template, known) for template in ood.template.unique()}
    return ood.assign(distance=ood.template.map(least))
