"""Commands on grammars. None of them imports torch."""

import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

from horseshoe.cli.notes import show_notes
from horseshoe.data.pairs.warnings import refuse_dropped_markers, unknown_words
from horseshoe.files import read_bytes, read_stream
from horseshoe.grammar.load import load_grammar
from horseshoe.readers.pairs import MARKER, PairReader

app = typer.Typer()
GrammarName = Annotated[str, typer.Argument(help="A grammar file, or a built-in name.")]


@app.command()
def parse(
    context: typer.Context,
    grammar: GrammarName,
    file: Annotated[str, typer.Argument(help="A file of pairs, or - for standard input.")],
    marker_column: Annotated[
        str, typer.Option(help="A column whose text, such as quest, ends each source.")
    ] = MARKER,
) -> None:
    """Print Y or n for each source<TAB>target line of a file."""
    from horseshoe.grammar.parser import accepts

    show_notes(context)
    rules = load_grammar(grammar, weights_matter=False)
    name = "standard input" if file == "-" else file
    raw = read_stream(sys.stdin.buffer, name) if file == "-" else read_bytes(Path(file))
    rows = PairReader(name, grammar=rules, marker=marker_column).read(raw)
    refuse_dropped_markers(rows, rules, name)
    for warning in unknown_words(rows, rules, name):
        logging.getLogger(__name__).warning("%s", warning)
    pairs = [(row.source, row.target) for row in rows]
    sys.stdout.writelines("Y\n" if verdict else "n\n" for verdict in accepts(rules, pairs))


@app.command()
def check(
    grammar: Annotated[str, typer.Argument(help="A grammar or task file, or a built-in name.")],
    task: Annotated[bool, typer.Option("--task", help="The name is that of a task.")] = False,
) -> None:
    """Describe a grammar and its faults, or a task. The exit status is 1 if there are faults."""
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
            f"\n{grammar} is a task too: see `horseshoe check --task {grammar}`.", file=sys.stderr
        )
    if faults:
        raise typer.Exit(1)
