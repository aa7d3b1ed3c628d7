"""Commands that draw at random: pairs from a grammar, and new grammars."""

from itertools import islice
from typing import Annotated

import typer

from horseshoe.cli.notes import show_notes
from horseshoe.grammar.generate import Size, random_grammar
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.rules import MAX_LENGTH
from horseshoe.grammar.sampler import sample_freely
from horseshoe.grammar.write import notation

app = typer.Typer()
Seed = Annotated[int, typer.Option(min=0, help="The same seed gives the same output.")]
G14 = Size()


@app.command()
def sample(
    context: typer.Context,
    grammar: Annotated[str, typer.Argument(help="A grammar file, or a built-in name.")],
    count: Annotated[int, typer.Option("-n", min=0, max=10**12, help="How many pairs.")] = 10,
    length: Annotated[
        int | None, typer.Option(min=0, max=MAX_LENGTH, help="Exactly this many source words.")
    ] = None,
    seed: Seed = 0,
) -> None:
    """Print pairs drawn from a grammar, as source<TAB>target lines."""
    show_notes(context)
    if length is None:
        pairs = sample_freely(load_grammar(grammar), seed)
    else:
        from horseshoe.grammar.lengths import sample_at_length

        pairs = sample_at_length(load_grammar(grammar), length, seed)
    for source, target in islice(pairs, count):
        print(" ".join(source), " ".join(target), sep="\t")


@app.command()
def generate(
    symbols: Annotated[int, typer.Option(help="Nonterminals, the start included.")] = G14.symbols,
    binary_rules: Annotated[int, typer.Option(help="Rules of two symbols.")] = G14.binary_rules,
    terminal_rules: Annotated[
        int, typer.Option(help="Rules of one word a side.")
    ] = G14.terminal_rules,
    source_words: Annotated[int, typer.Option(help="Distinct source words.")] = G14.source_words,
    target_words: Annotated[int, typer.Option(help="Distinct target words.")] = G14.target_words,
    seed: Seed = 0,
) -> None:
    """Print a random binary grammar, by default of the size of G14."""
    size = Size(symbols, binary_rules, terminal_rules, source_words, target_words)
    grammar = random_grammar(size, seed)
    options = " ".join(f"--{key.replace('_', '-')} {n}" for key, n in size._asdict().items())
    print(f"# horseshoe generate {options} --seed {seed}\n")
    print(notation(grammar), end="")
