"""Classifiers that know nothing of syntax. An acceptor has to beat them to have shown anything."""

import warnings

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow
from sklearn.compose import make_column_transformer
from sklearn.dummy import DummyClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline

from horseshoe.grammar.rules import Grammar

SIDES = ("source", "target")


def shortcut_predictions(
    grammar: Grammar, train: pd.DataFrame, splits: dict[str, pd.DataFrame]
) -> dict[str, dict[str, np.ndarray]]:
    """Whether each baseline accepts each row, by baseline and split.

    `unigrams` is logistic regression on each side's word counts, fitted to `train`. `bigrams`
    also has the counts of each side's adjacent words.
    """
    predictions = {"count-check": {n: count_check(grammar, rows) for n, rows in splits.items()}}
    for baseline, longest in {"unigrams": 1, "bigrams": 2}.items():
        model = _fit(train, longest)
        predictions[baseline] = {
            name: model.predict(rows[list(SIDES)]) if len(rows) else np.empty(0, bool)
            for name, rows in splits.items()
        }
    return predictions


def count_check(grammar: Grammar, rows: pd.DataFrame) -> np.ndarray:
    """Whether the rules with one word a side can pair off each row's source and target words.

    A word that some other kind of rule spells may go without a partner, so no pair of the grammar
    is ever rejected. With one-to-one terminals there is no such word, and the pairing is complete.
    """
    code = {word: n for n, word in enumerate(grammar.words)}
    partners: set[tuple[int, int]] = set()
    exempt: tuple[set[int], set[int]] = (set(), set())
    for rule in grammar.rules:
        source, target = (
            [code[item] for item in side if isinstance(item, str)]
            for side in (rule.source, rule.target)
        )
        if len(source) == len(target) == 1:
            partners.add((source[0], target[0]))
        else:
            exempt[0].update(source)
            exempt[1].update(target)
    links = pd.DataFrame(sorted(partners), columns=list(SIDES), dtype=np.int64)
    # A word outside the grammar gets the code after its last, which has no partner.
    counter = CountVectorizer(
        analyzer=lambda text: [code.get(word, len(code)) for word in text.split()],
        vocabulary=range(len(code) + 1),
    )
    counts = {}
    for side in SIDES:
        table = counter.transform(rows[side]).tocoo()
        counts[side] = pd.DataFrame({"row": table.row, side: table.col, "count": table.data})
    # If one pairing covers the source and another the target, then a single one covers both
    # (the theorem of Mendelsohn and Dulmage).
    passed = np.ones(len(rows), bool)
    for side, other, spare in zip(SIDES, SIDES[::-1], exempt, strict=True):
        needy = counts[side][~counts[side][side].isin(spare)]
        passed[_unmatched(needy, counts[other], links)] = False
    return passed


def _unmatched(needy: pd.DataFrame, offered: pd.DataFrame, links: pd.DataFrame) -> np.ndarray:
    """The rows in which some `needy` word finds no partner, by one flow over all rows at once."""
    if needy.empty:
        return np.empty(0, np.int64)
    # Nodes: 0 feeds each needy (row, word), and each offered (row, word) drains into 1.
    needy = needy.assign(tail=2 + np.arange(len(needy)))
    offered = offered.assign(head=2 + len(needy) + np.arange(len(offered)))
    edges = needy.merge(links).merge(offered.drop(columns="count"))
    tails = np.concatenate([np.zeros(len(needy), np.int64), edges["tail"], offered["head"]])
    heads = np.concatenate([needy["tail"], edges["head"], np.ones(len(offered), np.int64)])
    capacities = np.concatenate([needy["count"], edges["count"], offered["count"]])
    nodes = 2 + len(needy) + len(offered)
    graph = sparse.csr_matrix((capacities.astype(np.int32), (tails, heads)), (nodes, nodes))
    matched = maximum_flow(graph, 0, 1).flow[[0]].toarray()[0, 2 : 2 + len(needy)]
    return needy["row"].to_numpy()[matched < needy["count"].to_numpy()]


def _fit(train: pd.DataFrame, longest: int) -> Pipeline | DummyClassifier:
    """Logistic regression on each side's counts of n-grams up to `longest` words."""
    labels = train.label.to_numpy(bool)
    if labels.all() or not labels.any():
        return DummyClassifier().fit(train, labels)
    counter = CountVectorizer(
        token_pattern=r"\S+", lowercase=False, ngram_range=(1, longest), dtype=np.float64
    )
    spoken = [side for side in SIDES if (train[side] != "").any()]
    counts = make_column_transformer(*((counter, side) for side in spoken), sparse_threshold=1)
    with warnings.catch_warnings():
        # A baseline that stops short of the optimum is still a baseline.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return make_pipeline(counts, LogisticRegression(max_iter=300)).fit(
            train[list(SIDES)], labels
        )
