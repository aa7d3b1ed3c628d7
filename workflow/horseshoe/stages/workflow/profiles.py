"""The resources that the profiles and the command line set.

Snakemake lets `--set-resources` or `--default-resources` replace a profile's whole block, and with
it the site's account and partitions. Here each replaces only the values that it names.
"""

import argparse
import traceback
from collections.abc import Callable, Mapping
from typing import Any

from snakemake import cli
from snakemake.iocontainers import InputFiles
from snakemake.profiles import ProfileConfigFileParser
from snakemake.resources import Resource, Resources

# These hold wherever a job runs. The rest of a block that asks for a GPU says where the GPUs are.
SIZES = {"runtime", "mem_mb", "mem_mb_per_cpu", "disk_mb", "tmpdir", "cpus_per_task"}
GPU_REQUESTS = {"gpu", "gpu_model", "gres"}


class Profiles:
    def __init__(self, workflow: Any) -> None:
        self._settings = settings = workflow.resource_settings
        self.executor, profiles = _command_line()
        # Each source's `set-resources`, by rule, with the command line's last.
        self._sources = [cli.parse_set_resources(each.get("set-resources")) for each in profiles]
        self._sources.append(settings._parsed_overwrite_resources)
        settings._parsed_overwrite_resources = self._set = {
            rule: _merged(self._blocks(rule)) for source in self._sources for rule in source
        }
        replaced = settings._parsed_default_resources
        defaults = [each["default-resources"] for each in profiles if "default-resources" in each]
        if defaults:
            parsed = [
                Resources.parse(each, allow_expressions=True)
                for each in (*defaults, _typed_defaults())
            ]
            settings._parsed_default_resources = _merged([Resources.default("full"), *parsed])
        for rule in workflow.rules:  # a user's, above the line that includes ours
            own = {
                name: each for name, each in rule.resources.items() if each != replaced.get(name)
            }
            blocks = [settings._parsed_default_resources, own, self._set.get(rule.name, {})]
            rule.resources = _merged(blocks)

    def gpu_request(self, rule: str) -> Callable[[Any], dict[str, Any]]:
        """What is set for a job of this rule among `GPU_REQUESTS`, given its wildcards."""
        block = self._set.get(rule, Resources())
        asked = {name: block[name] for name in GPU_REQUESTS & block.keys()}
        context = {"input": InputFiles(), "attempt": 1, "threads": 1, "async_run": None}
        return lambda wildcards: {
            name: each.evaluate(wildcards, rulename=rule, **context).value
            for name, each in asked.items()
        }

    def keep_gpus_for(self, rule: str, on_gpu: Callable[[Any], int]) -> None:
        """The rule's other jobs ask for no GPU, and go where jobs go by default."""
        for_cpu = self._settings._parsed_default_resources.copy()
        for_cpu.update(dict.fromkeys(GPU_REQUESTS) | {"gpu": 0})
        placing = set()
        for block in self._blocks(rule):
            if GPU_REQUESTS & block.keys():
                placing |= block.keys() - SIZES
            else:
                for_cpu.update(block)
        for name in placing:
            self._set[rule][name] = _either(on_gpu, self._set[rule][name], for_cpu.get(name))

    def _blocks(self, rule: str) -> list[Resources]:
        return [Resources.from_mapping(source[rule]) for source in self._sources if rule in source]


def _either(test: Callable[[Any], int], if_true: Resource, if_false: Resource) -> Resource:
    def value(wildcards: Any, **context: Any) -> Any:
        return (if_true if test(wildcards) else if_false).evaluate(wildcards, **context).value

    return Resource(if_true.name, value, raw=if_true.raw)  # a node is sent `raw`, and chooses again


def _merged(blocks: list[Mapping[str, Resource]]) -> Resources:
    return Resources({name: value for block in blocks for name, value in block.items()})


def _command_line() -> tuple[str | None, list[dict[str, Any]]]:
    """The executor, also of a dry run, and each profile. A workflow is told neither."""
    for frame, _ in traceback.walk_stack(None):
        if frame.f_code is cli.args_to_api.__code__:
            profiles = []
            for path in frame.f_locals["parser"]._default_config_files:
                with path.open(encoding="utf-8") as file:
                    profiles.append(ProfileConfigFileParser().parse(file))
            return frame.f_locals["args"].executor, profiles
    return None, []  # Snakemake was called from Python


def _typed_defaults() -> list[str]:
    """Once Snakemake has parsed these, they cannot be told from its own defaults."""
    parser = argparse.ArgumentParser(add_help=False)
    parser.add_argument("--default-resources", "--default-res", nargs="*", default=[])
    return parser.parse_known_args()[0].default_resources
