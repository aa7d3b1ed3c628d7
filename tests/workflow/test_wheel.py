"""A new user's path: install, `horseshoe init`, `snakemake`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.wheel
ROOT = Path(__file__).parents[2]
QUICK = """
seeds: 1
data: {train_rows: 400, ood_rows: 50}
training: {steps: 10}
evaluation: {every: 5}
"""


def test_the_wheel_and_a_git_url_install_a_working_product(tmp_path):
    programs = tmp_path / "env" / "bin"
    environment = os.environ | {"PATH": f"{programs}:/usr/bin:/bin", "PYTHONPATH": ""}

    def run(*command, cwd=tmp_path):
        done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    run(sys.executable, "-m", "build", "--wheel", "--outdir", tmp_path, ROOT)
    run(sys.executable, "-m", "venv", "env")
    run(
        "pip",
        "install",
        "--quiet",
        "--no-compile",
        *tmp_path.glob("*.whl"),
        "--constraint",
        ROOT / "envs/constraints.txt",
    )
    for name in ("lab", "lab from git"):
        run("horseshoe", "init", name)
        lab = tmp_path / name
        (lab / "quick.yaml").write_text(
            QUICK + "define: {composition: {grid: {model.layers: [1]}}}"
        )
        assert "horseshoe.png" in run(
            "snakemake", "--cores", "8", "--configfile", "quick.yaml", cwd=lab
        )
        assert (lab / "results/composition/figures/horseshoe.png").stat().st_size > 10_000
        assert (lab / "profiles/slurm/config.yaml").exists()
        run("snakemake", "--report", "report.html", "--configfile", "quick.yaml", cwd=lab)
        assert "acceptor" in run(
            "horseshoe", "estimate", "--configfile", "workflow/presets/paper.yaml", cwd=lab
        )
        if name == "lab":
            run("pip", "install", "--quiet", "--force-reinstall", "--no-deps", f"git+file://{ROOT}")
