"""The `--help` texts."""

import pytest
from typer.main import get_command
from typer.testing import CliRunner

from horseshoe.cli.main import EXAMPLES, app


@pytest.mark.parametrize("command", [name for names in EXAMPLES.values() for name in names])
def test_each_command_has_help(command):
    result = CliRunner().invoke(app, [command, "--help"])
    assert result.exit_code == 0 and "Usage:" in result.output


def test_the_overview_shows_an_example_of_every_command():
    overview = CliRunner().invoke(app, ["--help"]).output
    assert all(f"horseshoe {command}" in overview for command in get_command(app).commands)
