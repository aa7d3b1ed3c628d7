"""Tree edit distance between templates. A template is a sentence's parse tree without its words."""

from collections.abc import Collection
from functools import cache

import zss


def tree_distance(first: str, second: str) -> int:
    """Computes the tree edit distance between two templates.

    Parameters
    ----------
    first, second : str
        Bracketed trees, as in the column `template` of a dataset.

    Returns
    -------
    int
        The fewest insertions, deletions and relabellings of nodes that turn one tree into the
        other (Zhang and Shasha's distance, with unit costs).

    Examples
    --------
    >>> tree_distance("(S (NP Det N) V)", "(S (NP Det N (PP P N)) V)")
    3
    """
    return _distance(*sorted((first, second)))


def least_distance(template: str, others: Collection[str]) -> int:
    """Returns the distance from `template` to the nearest of `others`."""
    return 0 if template in others else min(tree_distance(template, other) for other in others)


@cache
def _distance(first: str, second: str) -> int:
    # Without `label_dist`, zss charges the string distance between labels if editdist is installed.
    return int(zss.simple_distance(_tree(first), _tree(second), label_dist=lambda a, b: a != b))


@cache
def _tree(template: str) -> zss.Node:
    """Parses a bracketed template."""
    path = [zss.Node("")]
    for token in template.replace(")", " )").split():
        if token == ")":
            path.pop()
            continue
        node = zss.Node(token.removeprefix("("))
        path[-1].addkid(node)
        if token.startswith("("):
            path.append(node)
    return path[0].children[0]
