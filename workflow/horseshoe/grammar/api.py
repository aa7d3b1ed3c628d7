"""The public `horseshoe.load_grammar`, whose methods take and return sentences as strings."""

from functools import cached_property
from itertools import islice
from pathlib import Path

from horseshoe.grammar import load
from horseshoe.grammar.lengths import sample_at_length
from horseshoe.grammar.parser import Parser, recogniser
from horseshoe.grammar.rules import Grammar
from horseshoe.grammar.sampler import sample_freely


class GrammarHandle:
    """A synchronous grammar, as `load_grammar` returns it.

    Sentences are strings with spaces between their words.
    """

    def __init__(self, grammar: Grammar) -> None:
        self._grammar = grammar
        self._accepts = recogniser(grammar)

    @cached_property
    def _parser(self) -> Parser:
        return Parser(self._grammar)

    def sample(self, count: int, length: int | None = None, seed: int = 0) -> list[tuple[str, str]]:
        """Sample pairs of sentences according to the weights of the rules.

        Parameters
        ----------
        count : int
            The number of pairs. The draws are independent, so a pair may repeat.
        length : int, optional
            The exact number of words in each source, up to 500. By default, any length.
        seed : int, default 0
            The same seed gives the same pairs.

        Returns
        -------
        list of (str, str)
            The source and the target of each pair.

        Raises
        ------
        HorseshoeError
            If no source has this length, or if derivations hardly ever end within 500 words.

        Examples
        --------
        >>> pairs = horseshoe.load_grammar("G").sample(3, length=9, seed=1)
        >>> [len(source.split()) for source, target in pairs]
        [9, 9, 9]
        """
        grammar = self._grammar
        pairs = (
            sample_freely(grammar, seed)
            if length is None
            else sample_at_length(grammar, length, seed)
        )
        return [(" ".join(source), " ".join(target)) for source, target in islice(pairs, count)]

    def accepts(self, source: str, target: str) -> bool:
        """Return whether the grammar can derive this pair of sentences.

        Parameters
        ----------
        source, target : str
            The two sentences. A word that the grammar lacks gives False, not an error.

        Returns
        -------
        bool

        Raises
        ------
        HorseshoeError
            If the source has more than 500 words, or is too ambiguous to parse.

        Examples
        --------
        >>> horseshoe.load_grammar("G").accepts("a b", "f e")
        True
        """
        return self._accepts([(tuple(source.split()), tuple(target.split()))])[0]

    def translate(self, source: str) -> list[str]:
        """Return every target that the grammar pairs with a source.

        Parameters
        ----------
        source : str
            The source sentence, with its task marker (such as `quest`) if the grammar has any.

        Returns
        -------
        list of str
            The distinct targets, in a fixed order. It is empty if the source cannot be parsed.

        Raises
        ------
        HorseshoeError
            If the source has more than 500 words, or more than 1,000 derivations or targets.

        Examples
        --------
        >>> horseshoe.load_grammar("question").translate("the yak does swim . quest")
        ['does the yak swim ?']
        """
        return [" ".join(target) for target in self._parser.translate(tuple(source.split()))]


def load_grammar(name: str | Path) -> GrammarHandle:
    """Load a grammar from a file, or one of the built-in grammars.

    Parameters
    ----------
    name : str or Path
        A grammar file, or a built-in name such as `question` or `G`. A file of that name takes
        precedence. The file's notation is detected from its content.

    Returns
    -------
    GrammarHandle
        The grammar, with the methods `sample`, `accepts` and `translate`.

    Raises
    ------
    HorseshoeError
        If there is no such grammar, or it has an error or a likely typo. The message has the line.

    Examples
    --------
    >>> grammar = horseshoe.load_grammar("question")
    >>> source, target = grammar.sample(1)[0]
    >>> grammar.accepts(source, target)
    True
    """
    return GrammarHandle(load.load_grammar(name))
