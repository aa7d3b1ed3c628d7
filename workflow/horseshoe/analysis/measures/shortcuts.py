"""Baseline classifiers that know no syntax. An acceptor has shown nothing unless it beats them."""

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
    """Returns whether each baseline accepts each row, as [baseline][split].

    `unigrams` is a logistic regression on the token counts of the source and of the target, fitted
    to `train`. `bigrams` also has the counts of adjacent tokens. For `count-check`, see
    `count_check`.
    """
    predictions = {
        "count-check": {name: count_check(grammar, rows) for name, rows in splits.items()}
    }
    for baseline, longest in {"unigrams": 1, "bigrams": 2}.items():
        model = _fit(train, longest)
        predictions[baseline] = {
            name: model.predict(rows[list(SIDES)]) if len(rows) else np.empty(0, bool)
            for name, rows in splits.items()
        }
    return predictions


def count_check(grammar: Grammar, rows: pd.DataFrame) -> np.ndarray:
    """Returns for each row whether its source and target tokens can be paired off, in any order.

    Two tokens can pair if some rule has just those two terminals, one on each side. A token that
    occurs in any other kind of rule may stay unpaired, so a pair that the grammar generates is
    never rejected. If the terminals are one-to-one there is no such token, and every token needs a
    partner.
    """
    token_ids = {token: index for index, token in enumerate(grammar.words)}
    partners: set[tuple[int, int]] = set()
    exempt: tuple[set[int], set[int]] = (set(), set())
    for rule in grammar.rules:
        source, target = (
            [token_ids[item] for item in side if isinstance(item, str)]
            for side in (rule.source, rule.target)
        )
        if len(source) == len(target) == 1:
            partners.add((source[0], target[0]))
        else:
            exempt[0].update(source)
            exempt[1].update(target)
    links = pd.DataFrame(sorted(partners), columns=list(SIDES), dtype=np.int64)
    # All tokens outside the grammar share one extra id, which has no partner.
    counter = CountVectorizer(
        analyzer=lambda text: [token_ids.get(token, len(token_ids)) for token in text.split()],
        vocabulary=range(len(token_ids) + 1),
    )
    counts = {}
    for side in SIDES:
        table = counter.transform(rows[side]).tocoo()
        counts[side] = pd.DataFrame({"row": table.row, side: table.col, "count": table.data})
    # If one pairing covers the source and another the target, then a single one covers both
    # (the theorem of Mendelsohn and Dulmage).
    passed = np.ones(len(rows), bool)
    for side, other, may_be_unpaired in zip(SIDES, SIDES[::-1], exempt, strict=True):
        required = counts[side][~counts[side][side].isin(may_be_unpaired)]
        passed[_unmatched(required, counts[other], links)] = False
    return passed


def _unmatched(required: pd.DataFrame, available: pd.DataFrame, links: pd.DataFrame) -> np.ndarray:
    """Returns the indices of the rows in which some required token finds no partner.

    `required` and `available` count the tokens of each row on the two sides, and `links` lists the
    tokens that can pair. One maximum flow solves the matching for all rows at once.
    """
    if required.empty:
        return np.empty(0, np.int64)
    # Node 0 feeds each required (row, token), and each available (row, token) drains into node 1.
    required = required.assign(tail=2 + np.arange(len(required)))
    available = available.assign(head=2 + len(required) + np.arange(len(available)))
    edges = required.merge(links).merge(available.drop(columns="count"))
    tails = np.concatenate([np.zeros(len(required), np.int64), edges["tail"], available["head"]])
    heads = np.concatenate([required["tail"], edges["head"], np.ones(len(available), np.int64)])
    capacities = np.concatenate([required["count"], edges["count"], available["count"]])
    nodes = 2 + len(required) + len(available)
    graph = sparse.csr_matrix((capacities.astype(np.int32), (tails, heads)), (nodes, nodes))
    matched = maximum_flow(graph, 0, 1).flow[[0]].toarray()[0, 2 : 2 + len(required)]
    return required["row"].to_numpy()[matched < required["count"].to_numpy()]


def _fit(train: pd.DataFrame, longest: int) -> Pipeline | DummyClassifier:
    """Fits a logistic regression to each side's counts of n-grams of up to `longest` tokens."""
    labels = train.label.to_numpy(bool)
    if labels.all() or not labels.any():
        return DummyClassifier().fit(train, labels)
    counter = CountVectorizer(
        token_pattern=r"\S+", lowercase=False, ngram_range=(1, longest), dtype=np.float64
    )
    nonempty = [side for side in SIDES if (train[side] != "").any()]
    counts = make_column_transformer(*((counter, side) for side in nonempty), sparse_threshold=1)
    with warnings.catch_warnings():
        # A baseline that stops short of the optimum is still a baseline.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return make_pipeline(counts, LogisticRegression(max_iter=300)).fit(
            train[list(SIDES)], labels
        )
