import pytest

from horseshoe.stages.workflow.console import time_left


@pytest.mark.parametrize(
    ("done", "said"), [(0, ""), (0.001, ""), (0.25, ", about 30 min left"), (1, "")]
)
def test_the_time_left_waits_until_the_pace_is_known(done, said):
    assert time_left(600, done) == said
