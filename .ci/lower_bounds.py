"""Prints each dependency but PyTorch, pinned at its lower bound, for pip to install."""

import tomllib
from pathlib import Path

for requirement in tomllib.loads(Path("pyproject.toml").read_text())["project"]["dependencies"]:
    name, _, bound = requirement.partition(",")[0].partition(">=")
    if name != "torch":
        print(f"{name}=={bound}")
