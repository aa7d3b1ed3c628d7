"""What the profiles say about where jobs go: the account, the partitions and the GPUs.

A profile's `gpu.yaml` gives the resources of the jobs that use a GPU, and the rules ask for them
job by job. Snakemake lets `--set-resources` or `--default-resources` replace a profile's whole
block. So the profile's own blocks are read here too, and the rules ask for what such a flag drops.
"""

import argparse
import ast
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from platformdirs import site_config_path, user_config_path
from pydantic import Field

from horseshoe.errors import HorseshoeError
from horseshoe.plan.jobs import Jobs
from horseshoe.plan.specs import ExperimentSpec
from horseshoe.settings import Settings, read_yaml, validate
from horseshoe.training.devices import takes_gpu

Resources = dict[str, int | str | None]
GPU_FILE = "gpu.yaml"
RULES = ("dataset", "train", "score")  # the rules whose jobs are submitted


class GpuFile(Settings):
    train: Resources = Field(default_factory=dict)
    score: Resources = Field(default_factory=dict)


class Site(Settings):
    executor: str = "local"
    forces_training: bool = False  # the command line has `--forcerun train` or `--forceall`
    # The resources of any job that nothing else gives them to. The rest are by rule.
    defaults: Resources = Field(default_factory=dict)
    for_gpu_jobs: dict[str, Resources] = Field(default_factory=dict)  # from `gpu.yaml`
    for_all_jobs: dict[str, Resources] = Field(default_factory=dict)  # from `set-resources`
    dropped_defaults: list[str] = Field(default_factory=list)  # by `--default-resources`

    def offers_gpu(self, rule: str) -> bool:
        return asks_for_gpu(self.for_gpu_jobs.get(rule, {}) | self.for_all_jobs.get(rule, {}))

    def gpu_experiments(self, experiments: dict[str, ExperimentSpec]) -> list[str]:
        """The names of the experiments that train on a GPU."""
        offered = self.offers_gpu("train")
        return [n for n, spec in experiments.items() if takes_gpu(spec.settings.training, offered)]

    def warnings(self, jobs: Jobs) -> Iterator[str]:
        if self.forces_training and jobs.plan.records:
            yield "a forced job leaves finished runs as they are. See `horseshoe retrain --help`."
        devices = {jobs.plan.experiment_of(f).settings.training.device for f in jobs.to_train}
        if "cpu" in devices and asks_for_gpu(self.for_all_jobs.get("train", {})):
            yield (
                "`set-resources` gives every training job a GPU, even with `training.device: cpu`. "
                f"Move the profile's `train` block to {GPU_FILE}, beside the profile."
            )


def asks_for_gpu(resources: Any) -> bool:
    """Whether these resources, a job's or a profile's, get a GPU in any of SLURM's ways."""
    if "gpu" in str(resources.get("gres")) or "--gpus" in str(resources.get("slurm_extra")):
        return True
    count = resources.get("gpu")
    return bool(resources.get("gpu_model")) if count is None else str(count) != "0"


def read_site(start_folder: Path) -> Site:
    """Reads Snakemake's command line and profiles. `start_folder` is where it was typed."""
    flags = _read_flags()
    site = Site(forces_training=flags.forceall or "train" in flags.forcerun)
    executor, defaults, blocks = site.executor, Resources(), dict[str, Resources]()
    for path in _profiles(flags, start_folder):
        profile = read_yaml(path) or {}
        executor = profile.get("executor", executor)
        defaults |= _as_values(
            _entries(profile.get("default-resources")), path, flags.default_resources
        )
        for rule, entries in _by_rule(profile.get("set-resources")).items():
            blocks[rule] = blocks.get(rule, {}) | _as_values(entries, path, flags.set_resources)
        if (gpu_file := path.with_name(GPU_FILE)).exists():
            for rule, block in validate(GpuFile, read_yaml(gpu_file) or {}, str(gpu_file)):
                site.for_gpu_jobs[rule] = _with_any_gpu_type(block)
    typed_defaults = _entries(flags.default_resources)
    if flags.default_resources is not None:
        site.dropped_defaults.extend(name for name in defaults if name not in typed_defaults)
    site.defaults.update(defaults | _as_values(typed_defaults))
    typed = _by_rule(flags.set_resources)
    for rule in RULES:
        # What a flag sets by an expression is left out, and Snakemake itself applies it.
        site.for_all_jobs[rule] = blocks.get(rule, {}) | _as_values(typed.get(rule, {}))
    return site.model_copy(update={"executor": flags.executor or executor})


def _read_flags() -> argparse.Namespace:
    """A Snakefile is not told its profiles, so these flags are parsed a second time."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--profile", action="append")
    parser.add_argument("--workflow-profile", default="default")
    parser.add_argument("--executor", "-e")
    parser.add_argument("--set-resources", nargs="*")
    parser.add_argument("--default-resources", "--default-res", nargs="*")
    parser.add_argument("--forcerun", "-R", nargs="*", default=[])
    parser.add_argument("--forceall", "-F", action="store_true")
    parser.add_argument("--force", action="store_true")  # or it would be taken for an abbreviation
    is_snakemake = "snakemake" in Path(sys.argv[0]).parts[-2:]  # and not a script that calls it
    return parser.parse_known_args(sys.argv[1:] if is_snakemake else [])[0]


def _profiles(flags: argparse.Namespace, start_folder: Path) -> Iterator[Path]:
    """Each profile's file, where Snakemake looks for it. Later ones win."""
    names = [*(flags.profile or [os.environ.get("SNAKEMAKE_PROFILE")]), flags.workflow_profile]
    places = [start_folder, user_config_path("snakemake"), site_config_path("snakemake")]
    for name in filter(None, names):
        paths = [place / name for place in (*places, start_folder / "profiles")]
        files = (
            file
            for path in paths
            for file in (
                path,
                *sorted(path.glob("profile*.yaml")),
                *sorted(path.glob("config*.yaml")),
            )
        )
        if found := next(filter(Path.is_file, files), None):
            yield found


def _entries(block: Any) -> dict[str, Any]:
    """A block of resources, which is written as a mapping or as a list of `NAME=VALUE`."""
    if isinstance(block, dict):
        return block
    return dict(str(entry).partition("=")[::2] for entry in block or [])


def _by_rule(block: Any) -> dict[str, dict[str, Any]]:
    """`set-resources`, whose list form has entries such as `train:gpu=1`."""
    if isinstance(block, dict):
        return {rule: block[rule] for rule in RULES if rule in block}
    found: dict[str, dict[str, Any]] = {}
    for key, value in _entries(block).items():
        rule, _, name = key.partition(":")
        if rule in RULES:
            found.setdefault(rule, {})[name] = value
    return found


def _as_values(
    entries: dict[str, Any], profile: Path | None = None, replacing_flag: list[str] | None = None
) -> Resources:
    """The entries that are plain values. Only Snakemake can evaluate the others, so a flag that
    would drop one of those from the profile is refused."""
    values: Resources = {}
    for name, entry in entries.items():
        with suppress(ValueError, SyntaxError):
            entry = ast.literal_eval(str(entry))
            values[name] = entry if isinstance(entry, str) or entry is None else round(entry)
            continue
        if re.fullmatch(r"[\w.,:/@-]+", str(entry)) and entry not in ("attempt", "threads"):
            values[name] = entry
        elif replacing_flag is not None and not any(f"{name}=" in each for each in replacing_flag):
            raise HorseshoeError(
                f"{profile}: a flag for resources would drop `{name}: {entry}`, since Snakemake "
                "lets it replace the whole block. Give that value in the flag too."
            )
    return values


def _with_any_gpu_type(block: Resources) -> Resources:
    """The SLURM plugin refuses a hyphen in a GPU's type, as in `a100-80gb`. sbatch takes one in
    `--gpus-per-node`, which the plugin passes on."""
    request = f"{block.get('gpu_model')}:{block.get('gpu') or 1}"
    if str(block.get("gres")).startswith("gpu:"):
        request = str(block["gres"]).removeprefix("gpu:")
    if not re.fullmatch(r"[\w.]+(-[\w.]+)+:\d+", request):
        return block
    others = {name: block[name] for name in block.keys() - {"gpu", "gpu_model", "gres"}}
    extra = f"{block.get('slurm_extra') or ''} --gpus-per-node={request}".strip()
    return dict(sorted(others.items())) | {"slurm_extra": extra}
