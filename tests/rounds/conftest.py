from pathlib import Path

import pytest
import yaml

from horseshoe.plan.config import merge, read_config
from horseshoe.rounds.workflow import Workflow

# A task that a tiny model learns in a few steps: name the last word.
LAST_WORD = """
def rows(rng):
    words = list("abcdef")
    sources = {" ".join(rng.choice(words, 5)) for _ in range(300)}
    rows = [{"source": s, "target": s[-1].upper(), "rival": s[0].upper()} for s in sorted(sources)]
    rows = [rows[n] for n in rng.permutation(len(rows))]
    return {"train": rows[60:], "validation": rows[:30], "ood": rows[30:60]}
"""
BASE = {
    "studies": ["mine"],
    "seeds": 2,
    "data": {"generator": "last.py:rows"},
    "model": {"layers": 1, "width": 16, "heads": 2, "dropout": 0},
    "training": {"objective": "classify", "steps": 60, "warmup_steps": 2, "learning_rate": 0.01},
    "evaluation": {"every": 10},
    "resources": {"cpu_gflops": 1},
}


@pytest.fixture
def project(tmp_path, monkeypatch, run_stages):
    """Writes a config, and returns a `Workflow` that does its jobs in this process."""
    monkeypatch.chdir(tmp_path)
    Path("last.py").write_text(LAST_WORD)

    class InProcess(Workflow):
        calls, killed_at = 0, None

        def run(self, studies, targets=(), more=None):
            self.calls += 1
            if self.calls == self.killed_at:
                raise KeyboardInterrupt
            run_stages(merge(self.values(studies), read_config(more) if more else {}), not more)

    def make(**definition):
        config = BASE | {"define": {"mine": definition}}
        Path("config.yaml").write_text(yaml.safe_dump(config, sort_keys=False))
        return InProcess([])

    return make
