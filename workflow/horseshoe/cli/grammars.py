"""Commands on grammars. None of them imports torch."""

from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from horseshoe.files import read_text
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.recognise import accepts
from horseshoe.grammar.sampler import sample_freely

app = typer.Typer()
GrammarName = Annotated[str, typer.Argument(help="A grammar file, or a built-in name.")]


@app.command()
def sample(
    grammar: GrammarName,
    count: Annotated[int, typer.Option("-n", min=0, help="How many pairs.")] = 10,
    seed: Annotated[int, typer.Option(min=0)] = 0,
) -> None:
    """Print pairs drawn from a grammar, as source<TAB>target lines."""
    for source, target in islice(sample_freely(load_grammar(grammar), seed), count):
        print(" ".join(source), " ".join(target), sep="\t")


@app.command()
def parse(grammar: GrammarName, file: Path) -> None:
    """Print Y or n for each source<TAB>target line of a file."""
    rows = [line.split("\t") for line in read_text(file).splitlines()]
    pairs = [(tuple(source.split()), tuple(target.split())) for source, target in rows]
    for verdict in accepts(load_grammar(grammar), pairs):
        print("Y" if verdict else "n")
