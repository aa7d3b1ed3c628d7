"""The commands `bench train` and `bench parse`, which compare our speed with a baseline's."""

import json
from typing import Annotated, Any

import typer

from horseshoe.errors import HorseshoeError, suggest

app = typer.Typer()
bench = typer.Typer(
    help="Compare the speed of training or parsing with a baseline.", no_args_is_help=True
)
app.add_typer(bench, name="bench")
AsJson = Annotated[bool, typer.Option("--json", help="Print the results as a JSON list.")]


@bench.command()
def train(
    as_json: AsJson = False,
    case: Annotated[
        list[str] | None,
        typer.Option(
            help="A case to time: default, paper, middle, long, gpt2, acceptor or gru. "
            "Repeatable. Default: all."
        ),
    ] = None,
    device: Annotated[str, typer.Option(help="The device to train on: cpu or cuda.")] = "cpu",
    seeds: Annotated[int, typer.Option(min=1, help="The number of seeds to train together.")] = 1,
    precision: Annotated[
        str, typer.Option(help="float32, float64, tf32 or bf16. The baseline always uses float32.")
    ] = "float32",
    threads: Annotated[int, typer.Option(min=1, help="The number of cores for one run.")] = 1,
    compiled: Annotated[
        bool, typer.Option(help="Also time torch.compile and JAX, which take minutes to start.")
    ] = True,
) -> None:
    """Time a training step against PyTorch, eager and compiled, and JAX if it is installed."""
    from horseshoe.bench.train import CASES, measure
    from horseshoe.settings import validate
    from horseshoe.training.settings import TrainingSettings

    for name in set(case or ()) - set(CASES):
        raise HorseshoeError(f"--case: there is no case '{name}'. {suggest(name, CASES)}")
    values = {"device": device, "seeds_per_job": seeds, "precision": precision, "threads": threads}
    settings = validate(TrainingSettings, values, "options")
    _print_results(measure(case or list(CASES), settings, compiled), as_json)


@bench.command()
def parse(as_json: AsJson = False) -> None:
    """Time the parser behind `horseshoe parse` against a textbook parser, on one core."""
    from horseshoe.bench.parse import measure

    _print_results(measure(), as_json)


def _print_results(results: list[dict[str, Any]], as_json: bool) -> None:
    """Print the results as JSON, or as a table with one column for each."""
    if as_json:
        print(json.dumps(results, indent=2))
        return
    for key in results[0]:
        print(f"{key:16}", *(f"{_format_cell(result[key]):>16}" for result in results))


def _format_cell(value: Any) -> str:
    if value is None:
        return "-"
    return f"{value:,.2f}" if isinstance(value, float) else str(value)
