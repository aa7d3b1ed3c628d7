"""The command `record`, which keeps finished runs valid after an edit that changes no result.

A run's folder is named by a hash that includes the source code, so any edit would retrain it.
`record` repeats some small reference runs, and if they match, stores the new code as equivalent.
"""

from typing import Annotated

import typer

from horseshoe.errors import HorseshoeError

app = typer.Typer()


@app.command()
def record(
    check: Annotated[
        bool, typer.Option("--check", help="Only compare the results, and record nothing.")
    ] = False,
) -> None:
    """Check that edited code gives the same results, so that finished runs are not retrained."""
    from horseshoe.plan.identity.known import TABLE
    from horseshoe.plan.identity.references import check_references, record_sources

    outcomes, faults = check_references()
    if faults:
        raise HorseshoeError(
            "\n".join(["the code gives other results, so nothing was recorded.", *faults])
            + "\nIf the edit is meant to change results, do nothing: new runs get new folders. "
            f"For a release, describe the change under `changes` in {TABLE} and record again."
        )
    print(f"All {len(outcomes)} references give their recorded results.")
    if not check:
        record_sources(outcomes)
        print(f"Recorded the present code in {TABLE}. Finished runs count again.")
