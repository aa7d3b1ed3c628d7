"""Finding the folders that hold a dataset or an experiment, whatever they are called.

A folder's name is a readable part, a hash of its settings and a hash that stands for its results.
"""

import re
from collections import defaultdict
from pathlib import Path

NAME = re.compile(r".+-([0-9a-f]{10})-([0-9a-f]{6})")


class Folders:
    def __init__(self, parent: Path) -> None:
        self._names: dict[str, list[str]] = defaultdict(list)  # by hash of settings
        for path in sorted(parent.glob("*")):
            if match := NAME.fullmatch(path.name):
                self._names[match[1]].append(path.name)

    def named(self, hashes: list[str], results: str, readable: str) -> list[str]:
        """The folders with one of these settings' hashes and this hash of results.

        If there is none, it gives a new name that begins with `readable`, and remembers that for
        later conditions.
        """
        if found := [name for name in self.any_results(hashes) if name.endswith(f"-{results}")]:
            return found
        self._names[hashes[0]].append(f"{slug(readable)}-{hashes[0]}-{results}")
        return self._names[hashes[0]][-1:]

    def any_results(self, hashes: list[str]) -> list[str]:
        """The folders with one of these settings' hashes, whichever code made them."""
        return [name for each in hashes for name in self._names[each]]


def slug(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9_]+", "-", text).strip("-")[:60] or "unnamed"
