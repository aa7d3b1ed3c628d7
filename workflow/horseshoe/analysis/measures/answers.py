"""Which rule a model's answers follow, overall and template by template."""

from collections import Counter
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from horseshoe.analysis.columns import DELETES, FOLLOWS
from horseshoe.analysis.measures.distance import least_distance
from horseshoe.analysis.measures.measurer import Dataset, Measurer, Measures, Predictions
from horseshoe.analysis.measures.outcomes import HIERARCHICAL, NO_OUTCOME
from horseshoe.analysis.settings import Run, Study
from horseshoe.analysis.statistics import estimates as statistics
from horseshoe.analysis.statistics.conditions import summarise_conditions
from horseshoe.data.rows import right_answers
from horseshoe.data.store import read_split
from horseshoe.data.tasks.fronting import DELETED, Written, describe, fronting

OTHER_ACCURACIES = {  # a column of the predictions, where they have it, and its mean's name
    "correct_in_vocabulary": "vocabulary_accuracy",
    "exact_match": "exact_match",
    "strict": "strict_accuracy",
}
OUTPUT_COLUMNS = ["eval_set", *Written._fields, "share"]
MOST = 0.5  # a run that is hardly ever right ends on the rival that has more of its answers


class RivalRows(NamedTuple):
    """Masks over a set's rows."""

    answers: np.ndarray  # the rival gives an answer
    differs: np.ndarray  # and it is not the right one
    followed: np.ndarray  # the model gave the rival's answer


class AnswerMeasurer(Measurer):
    def __init__(self, study: Study) -> None:
        super().__init__(study)
        self.described: set[str] = set()
        self.rival_rows = lru_cache(16)(_rival_rows)
        self.distances = lru_cache(4)(_distances)

    def add(self, measures: Measures, run: Run, dataset: Dataset, predictions: Predictions) -> None:
        if run.condition not in self.described:
            self.described.add(run.condition)
            self.keep("breakdown", run, _breakdown(dataset))
        has_task = bool(dataset.facts["recipe"]["task"])
        for name, answers in predictions.items():
            flags, rivals = _flags(answers), _rivals(answers, self.rival_rows(dataset, name))
            # Both papers name the outcome of a task with one rival from its accuracy alone.
            lone = has_task and list(rivals) == ["linear"]
            by_accuracy = lone and (name == "ood" or rivals["linear"].differs.all())
            blanks_count = has_task and name not in dataset.test_files
            correct = answers.correct.to_numpy(bool)
            written = _written(answers, dataset, name)
            for part, among in dataset.parts(name).items():
                columns = measures[part]
                if dataset.facts["rivals"]:
                    columns["hierarchical_answers"] = correct[among].mean()
                columns |= _shares(rivals, correct, among, blanks_count)
                columns |= {column: values[among].mean() for column, values in flags.items()}
                if kinds := Counter(kind for row, kind in written.items() if among[row]):
                    self._add_outputs(columns, run, part, kinds)
                followed = {
                    key: min(columns[FOLLOWS + key], rival.followed[among & rival.differs].mean())
                    for key, rival in rivals.items()
                    if (among & rival.differs).any()
                }
                if name == "validation" or not followed:
                    columns |= NO_OUTCOME
                elif not by_accuracy:
                    columns |= _outcome(columns["outcome"], followed)
        if "distance" in self.study.figures and dataset.facts.get("diversity"):
            answered = self.distances(dataset).assign(
                accuracy=predictions["ood"].correct.to_numpy()
            )
            templates = answered.groupby("template", as_index=False).mean()
            trend = statistics.trend(templates.distance.to_numpy(), templates.accuracy.to_numpy())
            measures["ood"]["distance_correlation"] = trend
            self.keep("templates", run, templates)

    def _add_outputs(
        self, columns: dict[str, Any], run: Run, eval_set: str, kinds: Counter[Written]
    ) -> None:
        shares = {kind: count / kinds.total() for kind, count in sorted(kinds.items())}
        for deleted in DELETED:
            columns[DELETES + deleted] = sum(s for k, s in shares.items() if k.deleted == deleted)
        if eval_set == self.study.focus:
            rows = [(eval_set, *kind, share) for kind, share in shares.items()]
            self.keep("outputs", run, pd.DataFrame(rows, columns=OUTPUT_COLUMNS))

    def tables(self, runs: pd.DataFrame) -> dict[str, pd.DataFrame]:
        return super().tables(runs) | {"conditions": summarise_conditions(runs, self.study.score)}


def _flags(answers: pd.DataFrame) -> dict[str, np.ndarray]:
    """For each of the other accuracies, whether each row counts."""
    return {
        name: answers[column].to_numpy(bool)
        for column, name in OTHER_ACCURACIES.items()
        if column in answers and answers[column].notna().all()
    }


def _written(answers: pd.DataFrame, dataset: Dataset, name: str) -> dict[int, Written]:
    """What each decoded question fronts and deletes, by its place among the set's rows."""
    if "output" not in answers:
        return {}
    places, choices = np.flatnonzero(answers.output.notna()), set(dataset.facts["choices"])
    rows, outputs = dataset.rows(name).iloc[places], answers.output.iloc[places]
    return {
        int(place): describe(row, output, choices)
        for place, source, target, output in zip(
            places, rows.source, rows.target, outputs, strict=True
        )
        if (row := fronting(source, target, choices))
    }


def _rival_rows(dataset: Dataset, name: str) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """For each rival, the rows on which it answers, and those on which it answers wrongly."""
    rows, masks = dataset.rows(name), {}
    right = right_answers(rows, dataset.facts["score"])
    for rival, column in dataset.facts["rivals"].items():
        given = (rows[column] != "").to_numpy()
        masks[rival] = given, given & (rows[column] != right).to_numpy()
    return masks


def _rivals(
    answers: pd.DataFrame, masks: dict[str, tuple[np.ndarray, np.ndarray]]
) -> dict[str, RivalRows]:
    return {
        name: RivalRows(*each, answers[name if name == "linear" else FOLLOWS + name].to_numpy(bool))
        for name, each in masks.items()
    }


def _shares(
    rivals: dict[str, RivalRows], correct: np.ndarray, among: np.ndarray, blanks_count: bool
) -> dict[str, float]:
    """The share of answers that follows each rival, and none. A rival without answers on these
    rows has no share. Its blank is a grammar's refusal to answer, or else a gap in a file."""
    present = {name: rival for name, rival in rivals.items() if rival.answers[among].any()}
    counted = {name: among if blanks_count else among & r.answers for name, r in present.items()}
    follows = {FOLLOWS + name: r.followed[counted[name]].mean() for name, r in present.items()}
    shares = {"linear_answers": follows[f"{FOLLOWS}linear"]} if "linear" in present else {}
    if present:
        ruled = np.any([correct, *(rival.followed for rival in present.values())], axis=0)
        shares["neither_answers"] = (~ruled[np.any(list(counted.values()), axis=0)]).mean()
    return shares | follows


def _outcome(by_accuracy: str, followed: dict[str, float]) -> dict[str, Any]:
    """Accuracy cannot name a rival: one that is right on some rows keeps it above 0, and a model
    that follows none also scores 0. `followed` has the share of answers that is each rival's."""
    share = max(followed.values())
    name = " or ".join(name for name in followed if followed[name] == share)  # if they agree here
    if by_accuracy == "linear":
        return {"outcome": name} if share > MOST else NO_OUTCOME | {"outcome": "uncommitted"}
    if share > HIERARCHICAL:  # The curve of accuracy does not show from which step.
        return {"outcome": name, "committed": True, "commit_step": None}
    return {}


def _breakdown(dataset: Dataset) -> pd.DataFrame:
    labels = ["marker", "construction", "subtype"]
    counts = read_split(dataset.folder, "train", labels).groupby(labels).size()
    return counts.reset_index(name="rows").assign(diversity=dataset.facts.get("diversity", 0))


def _distances(dataset: Dataset) -> pd.DataFrame:
    """For each OOD row, its template and that one's least distance to the varied construction's
    templates in training."""
    train = read_split(dataset.folder, "train", ["construction", "template"])
    varied = train.construction == dataset.facts["varied_construction"]
    known = set(train.template[varied] if varied.any() else train.template)
    ood = dataset.rows("ood")[["template"]]
    least = {template: least_distance(template, known) for template in ood.template.unique()}
    return ood.assign(distance=ood.template.map(least))
