"""Signs that a file without a known header is not what its lines alone would say."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

from horseshoe.readers.tables import plain_name

Cells = Sequence[str]  # a row's source, target and label, where it has them

USUAL_SHARE = 0.9  # of lines, which leaves room for a title and for quoted cells
ODD_SHARE = 0.02  # a first row is odd only if fewer of the others are like it
FEWEST_TO_COMPARE = 3  # other rows, to judge a first row whose every word is its own
FEWEST_TO_COMPARE_IN_PART = 20  # and one in which only most words are

# Names that people give to columns. One sign of a header among several, so it may be incomplete.
_COLUMN_NAME = re.compile(
    r"(source|src|input|target|tgt|trg|output|sentence|sent|text|translation|question|answer|prompt"
    r"|completion|response|query|statement|command|action|problem|solution|equation|result|lemma"
    r"|stem|form|inflected|inflection|word|tag|feature|label|class|good|bad|col|column)s?(_\w+|\d)?"
)
# A comma with a space on each side is a word of a sentence.
_SEPARATORS = {
    "a comma": r"(?<=\S),(?=.)|(?<=.),(?=\S)",
    "a semicolon": r"(?<=.);(?=.)",
    "a colon": r"(?<=[^:]):+(?=[^:=])",
    "a bar": r"(?<=[^|])\|+(?=[^|])",
    "an arrow": r"(?<=.)(?:->|=>|\u2192)(?=.)",
    "several spaces": r"(?<=\S) {2,}(?=\S)",
}
_JOINED_CELLS = re.compile(r"[^\s,;|][,;|][^\s,;|]")
_SAMPLE_LINES = 1_000


def cell_separator(lines: Sequence[str]) -> str | None:
    """What seems to part the cells of `lines`, which have no tabs, in words."""
    sample = [line.strip() for line in lines[:: 1 + len(lines) // _SAMPLE_LINES]]
    for name, pattern in _SEPARATORS.items():
        counts = Counter(len(re.findall(pattern, line)) for line in sample)
        marks, usual = counts.most_common(1)[0]
        is_regular = marks and usual >= USUAL_SHARE * len(sample)
        # Columns that are lined up with spaces may also be the words of one sentence.
        if is_regular and (marks == 1 or name != "several spaces"):
            return name
    joints = Counter(found[0][1] for line in sample if (found := _JOINED_CELLS.search(line)))
    if 2 * joints.total() > len(sample):
        return f"'{joints.most_common(1)[0][0]}'"
    return None


def are_column_names(cells: Cells) -> bool:
    return all(_COLUMN_NAME.fullmatch(plain_name(cell)) for cell in cells[:2])


def is_heading(first: Cells, below: Iterable[Cells]) -> bool:
    """Whether the first row is unlike the others, in the way of a header or a title."""
    words = unshared = _words(first)
    others = []
    for row in below:
        others.append(row)
        unshared = unshared - _words(row)
        if 2 * len(unshared) <= len(words):
            return False
    if unshared == words and (are_column_names(first) or _differs_in_form(first, others)):
        return True
    if len(others) < (FEWEST_TO_COMPARE if unshared == words else FEWEST_TO_COMPARE_IN_PART):
        return False
    # In a list of inflections, every row has words of its own.
    uses = Counter(word for row in others for word in _words(row))
    alike = sum(2 * sum(uses[word] == 1 for word in own) > len(own) for own in map(_words, others))
    return alike < ODD_SHARE * len(others)


def _words(row: Cells) -> set[str]:
    return {word for cell in row[:2] for word in cell.split()}


def _differs_in_form(first: Cells, others: Sequence[Cells]) -> bool:
    """A name above a column of numbers or codes, or capitals above small letters."""
    columns = list(zip(first, *others, strict=False))
    if len(others) < 2 or not all(first):
        return False
    if any(_is_name(top) and not any(map(_is_name, below)) for top, *below in columns):
        return True
    return all(
        top[:1].isupper() and not any(cell[:1].isupper() for cell in below)
        for top, *below in columns[:2]
    )


def _is_name(cell: str) -> bool:
    return re.sub(r"[ _'-]", "", cell).isalpha()
