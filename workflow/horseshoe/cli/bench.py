"""Speed beside a baseline."""

import json
from typing import Annotated, Any

import typer

from horseshoe.errors import HorseshoeError, suggest

app = typer.Typer()
bench = typer.Typer(help="Measure speed beside a baseline.", no_args_is_help=True)
app.add_typer(bench, name="bench")
AsJson = Annotated[bool, typer.Option("--json", help="Print a JSON list.")]


@bench.command()
def train(
    as_json: AsJson = False,
    case: Annotated[
        list[str] | None, typer.Option(help="default, paper, middle or long; all if absent.")
    ] = None,
    device: Annotated[str, typer.Option(help="cpu or cuda.")] = "cpu",
    seeds: Annotated[int, typer.Option(min=1, help="Seeds trained together.")] = 1,
    precision: Annotated[str, typer.Option(help="Ours; the baseline keeps float32.")] = "float32",
) -> None:
    """Time a training step against a plain PyTorch loop, and JAX if it is installed."""
    from horseshoe.bench.train import CASES, measure
    from horseshoe.settings import validate
    from horseshoe.training.settings import TrainingSettings

    for name in set(case or ()) - set(CASES):
        raise HorseshoeError(f"--case: there is no case '{name}'. {suggest(name, CASES)}")
    values = {"device": device, "seeds_per_job": seeds, "precision": precision}
    _show(measure(case or list(CASES), validate(TrainingSettings, values, "options")), as_json)


@bench.command()
def parse(as_json: AsJson = False) -> None:
    """Time the recogniser against a textbook parser, on one core."""
    from horseshoe.bench.parse import measure

    _show(measure(), as_json)


def _show(results: list[dict[str, Any]], as_json: bool) -> None:
    if as_json:
        print(json.dumps(results, indent=2))
        return
    for key in results[0]:
        values = [result[key] for result in results]
        cells = [
            f"{v:,.2f}" if isinstance(v, float) else "-" if v is None else str(v) for v in values
        ]
        print(f"{key:16}", *(f"{cell:>16}" for cell in cells))
