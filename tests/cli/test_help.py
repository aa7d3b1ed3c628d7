import pytest
from typer.testing import CliRunner

from horseshoe.cli.main import EXAMPLES, app


@pytest.mark.parametrize("command", [name for names in EXAMPLES.values() for name in names])
def test_each_command_has_help(command):
    result = CliRunner().invoke(app, [command, "--help"])
    assert result.exit_code == 0 and "Usage:" in result.output
