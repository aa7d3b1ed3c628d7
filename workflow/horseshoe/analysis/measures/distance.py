"""Tree edit distance between templates."""

from collections.abc import Collection
from functools import cache

import zss


def tree_distance(first: str, second: str) -> int:
    """Zhang and Shasha's distance, at unit costs, between two bracketed templates."""
    return _distance(*sorted((first, second)))


def least_distance(template: str, others: Collection[str]) -> int:
    return 0 if template in others else min(tree_distance(template, other) for other in others)


@cache
def _distance(first: str, second: str) -> int:
    # Without `label_dist`, zss would use the labels' spelling if editdist is installed.
    return int(zss.simple_distance(_tree(first), _tree(second), label_dist=lambda a, b: a != b))


@cache
def _tree(template: str) -> zss.Node:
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
