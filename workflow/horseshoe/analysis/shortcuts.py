"""Classifiers that know nothing of syntax. An acceptor has to beat them to have shown anything."""

import warnings
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse
from scipy.sparse.csgraph import maximum_flow
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from horseshoe.grammar.rules import Grammar

SIDES = ("source", "target")


class Tokens(NamedTuple):
    """One side of a split, end to end. A word outside the vocabulary has the code after it."""

    rows: np.ndarray  # [tokens]
    codes: np.ndarray  # [tokens]
    shape: tuple[int, int]  # the numbers of rows and of codes


def shortcut_predictions(
    grammar: Grammar, train: pd.DataFrame, splits: dict[str, pd.DataFrame]
) -> dict[str, dict[str, np.ndarray]]:
    """Whether each baseline accepts each row, by baseline and split.

    `unigrams` is logistic regression on each side's word counts, fitted to `train`. `bigrams`
    also has the counts of each side's adjacent words.
    """
    seen = {word for side in SIDES for word in pc.unique(_words(train[side])[1]).to_pylist()}
    vocabulary = sorted(seen)
    training = [_tokens(train[side], vocabulary) for side in SIDES]
    held_out = {
        name: [_tokens(rows[side], vocabulary) for side in SIDES] for name, rows in splits.items()
    }
    labels = train["label"].to_numpy(bool)
    predictions = {"count-check": {n: count_check(grammar, rows) for n, rows in splits.items()}}
    for baseline, bigrams in {
        "unigrams": [np.empty(0, np.int64)] * len(SIDES),
        "bigrams": [np.unique(_bigrams(side)[1]) for side in training],
    }.items():
        model = _fit(_features(training, bigrams), labels)
        predictions[baseline] = {
            name: model.predict(_features(held_out[name], bigrams))
            if model and len(rows)
            else np.full(len(rows), labels.any())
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
    counts = {}
    for side in SIDES:
        table = _unigrams(_tokens(rows[side], grammar.words)).tocoo()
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


def _fit(features: sparse.csr_matrix, labels: np.ndarray) -> LogisticRegression | None:
    """None if the training split lacks a class, so that there is nothing to tell apart."""
    if labels.all() or not labels.any():
        return None
    with warnings.catch_warnings():
        # A baseline that stops short of the optimum is still a baseline.
        warnings.simplefilter("ignore", ConvergenceWarning)
        return LogisticRegression(max_iter=300).fit(features, labels)


def _features(sides: list[Tokens], bigrams: list[np.ndarray]) -> sparse.csr_matrix:
    """[rows, features]: counts of words, and of those `bigrams` (sorted codes, for each side)."""
    blocks = [_unigrams(side) for side in sides]
    for side, known in zip(sides, bigrams, strict=True):
        if len(known):
            rows, codes = _bigrams(side)
            columns = np.searchsorted(known, codes).clip(max=len(known) - 1)
            seen = known[columns] == codes
            blocks.append(_count(rows[seen], columns[seen], (side.shape[0], len(known))))
    return sparse.hstack(blocks, format="csr", dtype=np.float64)


def _unigrams(tokens: Tokens) -> sparse.csr_matrix:
    return _count(*tokens)


def _bigrams(tokens: Tokens) -> tuple[np.ndarray, np.ndarray]:
    """The row and the code of each two adjacent words."""
    within = tokens.rows[1:] == tokens.rows[:-1]
    return tokens.rows[1:][within], (tokens.codes[:-1] * tokens.shape[1] + tokens.codes[1:])[within]


def _count(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_matrix:
    return sparse.csr_matrix((np.ones(len(rows), np.int32), (rows, columns)), shape)


def _tokens(sentences: pd.Series, vocabulary: list[str]) -> Tokens:
    rows, words = _words(sentences)
    codes = pc.index_in(words, pa.array(vocabulary, pa.large_string())).fill_null(len(vocabulary))
    return Tokens(rows, codes.to_numpy().astype(np.int64), (len(sentences), len(vocabulary) + 1))


def _words(sentences: pd.Series) -> tuple[np.ndarray, pa.Array]:
    """The row of every word, and the word."""
    lists = pc.split_pattern(pa.array(sentences.tolist(), pa.large_string()), " ")
    words = pc.list_flatten(lists)
    real = pc.not_equal(words, "")  # an empty sentence splits into one empty word
    return pc.list_parent_indices(lists).filter(real).to_numpy(), words.filter(real)
