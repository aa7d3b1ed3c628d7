"""The commands `tune` and `settle`, which call the workflow in rounds."""

from typing import Annotated, Any

import typer

from horseshoe.cli.studies import expect_project

app = typer.Typer()
TAKES_FLAGS: dict[str, Any] = {
    "context_settings": {"allow_extra_args": True, "ignore_unknown_options": True},
    "epilog": "After STUDY it takes snakemake's flags, such as `--configfile`, `--cores` and "
    "`--profile`. With `-n` it only says the cost.",
}
Study = Annotated[str, typer.Argument(metavar="STUDY", help="The study's name.")]


@app.command(**TAKES_FLAGS)
def tune(
    context: typer.Context,
    study: Study,
    budget: Annotated[
        float | None, typer.Option(min=0, help="The most core-hours that the search may take.")
    ] = None,
) -> None:
    """Search a study's `tune.space` for the setting at which its models learn best."""
    from horseshoe.rounds.tune import tune
    from horseshoe.rounds.workflow import Workflow

    expect_project()
    tune(study, budget, Workflow(context.args))


@app.command(**TAKES_FLAGS)
def settle(
    context: typer.Context,
    study: Study,
    max_seeds: Annotated[
        int, typer.Option(min=1, max=1000, help="The most seeds that a condition may get.")
    ],
) -> None:
    """Add seeds in rounds until a study's claims are decided, with verdicts that stay valid."""
    from horseshoe.rounds.settle import settle
    from horseshoe.rounds.workflow import Workflow

    expect_project()
    settle(study, max_seeds, Workflow(context.args))
