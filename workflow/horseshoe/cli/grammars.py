"""The commands `sample`, `generate`, `parse` and `check`. None of them imports torch."""

import logging
import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from horseshoe.cli.printing import show_log_messages
from horseshoe.data.pairs.warnings import refuse_dropped_markers, unknown_words
from horseshoe.files import read_bytes, read_stream
from horseshoe.grammar.generate import Size, random_grammar
from horseshoe.grammar.load import load_grammar
from horseshoe.grammar.rules import MAX_LENGTH
from horseshoe.grammar.sampler import sample_freely
from horseshoe.grammar.write import notation
from horseshoe.readers.pairs import MARKER, Language, PairReader

app = typer.Typer()
GrammarName = Annotated[
    str, typer.Argument(help="A grammar file, or a built-in grammar's name, such as question.")
]
Seed = Annotated[
    int, typer.Option(min=0, help="The random seed. The same seed gives the same output.")
]
DEFAULT_SIZE = Size()  # the size of the built-in grammar G14


@app.command()
def sample(
    context: typer.Context,
    grammar: GrammarName,
    count: Annotated[
        int, typer.Option("-n", min=0, max=10**12, help="The number of pairs to print.")
    ] = 10,
    length: Annotated[
        int | None,
        typer.Option(min=0, max=MAX_LENGTH, help="Draw only sources of exactly this many tokens."),
    ] = None,
    seed: Seed = 0,
) -> None:
    """Print random pairs from a grammar, as source<TAB>target lines."""
    show_log_messages(context)
    if length is None:
        pairs = sample_freely(load_grammar(grammar), seed)
    else:
        from horseshoe.grammar.lengths import sample_at_length

        pairs = sample_at_length(load_grammar(grammar), length, seed)
    for source, target in islice(pairs, count):
        print(" ".join(source), " ".join(target), sep="\t")


@app.command()
def generate(
    symbols: Annotated[
        int, typer.Option(help="The number of nonterminals, including the start symbol.")
    ] = DEFAULT_SIZE.symbols,
    binary_rules: Annotated[
        int, typer.Option(help="The number of rules that expand to two nonterminals.")
    ] = DEFAULT_SIZE.binary_rules,
    terminal_rules: Annotated[
        int, typer.Option(help="The number of rules that give one source and one target token.")
    ] = DEFAULT_SIZE.terminal_rules,
    source_words: Annotated[
        int, typer.Option(help="The size of the source vocabulary.")
    ] = DEFAULT_SIZE.source_words,
    target_words: Annotated[
        int, typer.Option(help="The size of the target vocabulary.")
    ] = DEFAULT_SIZE.target_words,
    seed: Seed = 0,
) -> None:
    """Print a new random grammar with binary rules.

    By default it has the size of the built-in grammar G14.
    """
    size = Size(symbols, binary_rules, terminal_rules, source_words, target_words)
    grammar = random_grammar(size, seed)
    options = " ".join(f"--{key.replace('_', '-')} {n}" for key, n in size._asdict().items())
    print(f"# horseshoe generate {options} --seed {seed}\n")
    print(notation(grammar), end="")


@app.command()
def parse(
    context: typer.Context,
    grammar: GrammarName,
    file: Annotated[
        str, typer.Argument(help="A file of source and target pairs, or - for standard input.")
    ],
    marker_column: Annotated[
        str,
        typer.Option(help="The column with a token to append to each source, such as quest."),
    ] = MARKER,
) -> None:
    """Print Y for each pair in a file that the grammar derives, and n for the others."""
    from horseshoe.grammar.parser import accepts

    show_log_messages(context)
    loaded = load_grammar(grammar, weights_matter=False)
    language = Language(
        tokens=frozenset(loaded.words),
        target_is_source=all(rule.source == rule.target for rule in loaded.rules),
        has_empty_sentence=loaded.shortest.get(loaded.start) == 0,
    )
    name = "standard input" if file == "-" else file
    raw = read_stream(sys.stdin.buffer, name) if file == "-" else read_bytes(Path(file))
    rows = PairReader(name, language=language, marker_column=marker_column).read(raw)
    refuse_dropped_markers(rows, loaded, name)
    for warning in unknown_words(rows, loaded, name):
        logging.getLogger(__name__).warning("%s", warning)
    pairs = [(row.source, row.target) for row in rows]
    sys.stdout.writelines("Y\n" if accepted else "n\n" for accepted in accepts(loaded, pairs))


@app.command()
def check(
    grammar: Annotated[str, typer.Argument(help="A grammar or task file, or a built-in name.")],
    task: Annotated[
        bool, typer.Option("--task", help="Read the name as a task, not as a grammar.")
    ] = False,
) -> None:
    """Describe a grammar and list its faults, or describe a task.

    The exit status is 1 if the grammar has faults.
    """
    if task or grammar.lower().endswith((".yaml", ".yml")):
        from horseshoe.data.tasks.check import describe_task

        print(*describe_task(grammar), sep="\n")
        return

    from horseshoe.data.tasks.task import BUILTIN
    from horseshoe.grammar.check import check_grammar

    description, faults = check_grammar(grammar)
    print(*description, f"Faults: {len(faults) or 'none'}.", *faults, sep="\n")
    if (BUILTIN / f"{grammar}.yaml").is_file() and not Path(grammar).exists():
        print(
            f"\n{grammar} is also the name of a task: see `horseshoe check --task {grammar}`.",
            file=sys.stderr,
        )
    if faults:
        raise typer.Exit(1)
