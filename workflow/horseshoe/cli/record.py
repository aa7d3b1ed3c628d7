"""Recording that edited code gives the same results."""

from typing import Annotated

import typer

from horseshoe.errors import HorseshoeError

app = typer.Typer()


@app.command()
def record(
    check: Annotated[bool, typer.Option("--check", help="Compare, and record nothing.")] = False,
) -> None:
    """Check that edited code gives the recorded results, so that finished runs keep counting."""
    from horseshoe.plan.identity.known import TABLE
    from horseshoe.plan.identity.references import check_references, record_sources

    outcomes, faults = check_references()
    if faults:
        raise HorseshoeError(
            "\n".join(["the code gives other results, so nothing was recorded.", *faults])
            + "\nIf that is the point of the edit, do nothing: its runs get folders of their own. "
            f"For a release, describe the change under `changes` in {TABLE} and record again."
        )
    print(f"All {len(outcomes)} references give their recorded results.")
    if not check:
        record_sources(outcomes)
        print(f"Recorded the present code in {TABLE}. Finished runs count again.")
