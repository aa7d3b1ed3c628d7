import numpy as np
import pytest

from horseshoe.training.data import TrainingData
from horseshoe.training.schedule import Schedule
from horseshoe.training.settings import TrainingSettings


def test_batches_are_shuffled_epochs(make_job, tmp_path):
    work = make_job(tmp_path)
    examples = TrainingData(work.dataset, work.settings).train
    first, second = (
        Schedule(work.settings.training, examples).block([0], 0, 25).batches.reshape(2, 100)
    )
    assert sorted(first) == sorted(second) == list(range(100)) and list(first) != list(second)
    by_tokens = Schedule(TrainingSettings(batch_tokens=500, epochs=3), examples)
    assert by_tokens.batch_size * examples.tokens.lengths.mean() == pytest.approx(500, abs=13)
    assert by_tokens.steps == 3 * -(-100 // by_tokens.batch_size)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("linear", [0.75, 0]),
        ("cosine", [0.853553, 0]),
        ("inverse-sqrt", [0.707107, 0.447214]),
        ("constant", [1, 1]),
    ],
)
def test_learning_rate_schedules(make_job, tmp_path, name, expected):
    work = make_job(tmp_path, steps=500, warmup_steps=100, learning_rate=1, schedule=name)
    schedule = Schedule(work.settings.training, TrainingData(work.dataset, work.settings).train)
    learning_rates = schedule.learning_rates(np.array([0, 50, 100, 200, 500]))
    assert list(learning_rates) == pytest.approx([0, 0.5, 1, *expected], abs=1e-6)
