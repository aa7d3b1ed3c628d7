"""Which runs and datasets a project still uses: by its configs, command lines and tables."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from horseshoe.errors import HorseshoeError
from horseshoe.files import read_json, read_text
from horseshoe.plan.command_line import BASE, CommandLine, Start, earlier_starts, parse_flags
from horseshoe.plan.conditions import builtin_studies
from horseshoe.plan.config import Config, Overrides, read_config
from horseshoe.plan.identity.folders import NAME
from horseshoe.plan.paths import DATASETS, RESULTS, RUNS, STUDIES
from horseshoe.plan.plan import Plan
from horseshoe.settings import read_yaml, validate, with_numbers
from horseshoe.stages import outdated

PRESETS = Path("workflow/presets")
SOURCE = Path("workflow/horseshoe")  # in a checkout, whose own YAML is no config of the project
SUFFIXES = (".yaml", ".yml", ".json")
LARGEST_CONFIG = 1 << 20  # bytes


def hashes(name: str) -> tuple[str, ...]:
    """The two hashes that end a folder's name.

    Only they identify it, since two machines may choose different readable parts.
    """
    return tuple(name.split("-")[-2:])


@dataclass
class Uses:
    experiments: set[tuple[str, ...]] = field(default_factory=set)  # each as its two hashes
    datasets: set[tuple[str, ...]] = field(default_factory=set)
    errors: dict[Path, HorseshoeError] = field(default_factory=dict)  # configs that do not load
    # The command lines that are the only reason to keep some run.
    keeping: list[Start] = field(default_factory=list)

    def add_runs(self, folders: set[str]) -> None:
        self.experiments |= {hashes(Path(folder).parent.name) for folder in folders}

    def add_plan(self, plan: Plan) -> None:
        self.datasets |= set(map(hashes, plan.datasets))
        for name, spec in plan.experiments.items():
            self.experiments.add(hashes(name))
            if weights := spec.settings.model.weights:  # the run that this one starts from
                runs_above = (
                    p for p in Path(weights, "-").resolve().parents if NAME.fullmatch(p.name)
                )
                self.experiments |= {hashes(folder.name) for folder in runs_above}
            # Undoing an edit to the code, or recording it, would make these count again.
            if not (spec.dataset.results.recorded and spec.results("train").recorded):
                others = RUNS.glob(f"*-{hashes(name)[0]}-*")
                self.experiments |= {hashes(folder.name) for folder in others}


def find_uses(words: list[str]) -> Uses:
    """Searches the project for all that uses stored runs.

    `words` is a further command line whose runs are to be kept.
    """
    search = _Search()
    uses = search.uses
    groups, entries = parse_flags(words)
    if words:  # Snakemake would drop an earlier `--configfile`, but its runs are kept all the same
        line = CommandLine.parse(words)
        validate(Config, line.read(), line.place)
    for files in groups or [[]]:
        if errors := search.add(CommandLine((BASE, *files), entries), listed_only=True):
            raise errors[0]
    configs = list(dict.fromkeys([BASE, *_configs(), *(p for files in groups for p in files)]))
    for path in configs:
        search.add(CommandLine((path,)))
        search.add(CommandLine((BASE, path)))
    for path in STUDIES.glob("[!.]*.json"):
        study = read_json(path)
        uses.add_runs({run["folder"] for run in [*study["runs"], *study.get("forks", [])]})
    for folder in RESULTS.glob("*/"):
        uses.add_runs(outdated.runs_in_tables(folder))
        for earlier in [] if (folder / "runs.parquet").exists() else outdated.folders(folder):
            uses.add_runs(outdated.runs_in_tables(earlier))
    _add_starts(search)
    uses.errors = {path: error for path in configs if (error := search.error_of(path))}
    return uses


def _add_starts(search: "_Search") -> None:
    """Adds each command line that has started jobs, with its config files as they are now.

    A line no longer counts once one of its files in the project is deleted. If it cannot be planned
    again, it keeps the runs that it had.
    """
    uses, stored = search.uses, {hashes(folder.name) for folder in RUNS.glob("*")}
    for start in earlier_starts():
        if any(not path.exists() and path.parts[0] != os.pardir for path in start.line.files):
            continue
        unused = stored - uses.experiments
        if search.add(start.line, listed_only=True) or start.edited:
            uses.experiments |= set(map(hashes, start.experiments))
        search.add(start.line)
        if unused & uses.experiments:
            uses.keeping.append(start)


class _Search:
    """Plans each study of a command line, and remembers which could be planned for each file."""

    def __init__(self) -> None:
        self.uses = Uses()
        self._planned: dict[str, HorseshoeError | None] = {}  # by config, as text
        self._loaded: dict[Path, set[str]] = {}  # by file: the studies that it was planned with
        self._errors: dict[Path, dict[str, HorseshoeError]] = {}  # by file and study

    def add(self, line: CommandLine, listed_only: bool = False) -> list[HorseshoeError]:
        """Plans the line's studies, adds what they use, and returns any errors.

        Unless `listed_only`, that includes all that `--config studies=` could have chosen: the
        defined studies, and the built-in ones that were run here.
        """
        try:
            values = line.read()
            config = validate(Config, values, line.place)
        except HorseshoeError as error:
            for path in line.files:
                self._errors.setdefault(path, {}).setdefault("", error)
            return [error]
        names = list(config.studies)
        if not listed_only:
            names += [*config.define, *(n for n in builtin_studies() if _was_started(n))]
        errors = []
        for name in dict.fromkeys(names):
            own = _with_bases(name, config.define)
            refusal = self._plan(values | {"studies": [name], "define": own}, line)
            errors += [refusal] if refusal else []
            for path in line.files:
                if refusal:
                    self._errors.setdefault(path, {}).setdefault(name, refusal)
                else:
                    self._loaded.setdefault(path, set()).add(name)
        return errors

    def error_of(self, path: Path) -> HorseshoeError | None:
        """Why the file's runs are unknown. A study may not suit one stack of files, and so have no
        runs there. But it must load in some stack, or, if it is not listed, on the defaults."""
        errors, loaded = self._errors.get(path, {}), self._loaded.get(path, set())
        if not loaded:
            return next(iter(errors.values()))
        values = read_config(path)
        listed, defined = values.get("studies") or [], values.get("define") or {}
        for name in (name for name in errors if name not in loaded):
            alone = {"studies": [name], "define": _with_bases(name, defined)}
            if name in listed or (name in defined and self._plan(alone, CommandLine((path,)))):
                return errors[name]
        return None

    def _plan(self, values: Overrides, line: CommandLine) -> HorseshoeError | None:
        key = repr([values, with_numbers(values)])
        if key not in self._planned:
            try:
                self.uses.add_plan(Plan(values, line.place))
                self._planned[key] = None
            except HorseshoeError as error:
                self._planned[key] = error
        return self._planned[key]


def _with_bases(name: str, defined: Overrides) -> Overrides:
    """The definition of one study, and those of the user's own studies that it is `like`."""
    chain: Overrides = {}
    while isinstance(name, str) and name in defined and name not in chain:
        chain[name] = own = defined[name]
        name = own.get("like", "") if isinstance(own, dict) else ""
    return chain


def _was_started(study: str) -> bool:
    return (RESULTS / study).exists() or (STUDIES / f"{study}.json").exists()


def _configs() -> Iterator[Path]:
    """The presets, and each file in the project whose keys are mostly those of a config."""
    skipped = {RUNS, DATASETS, RESULTS / "logs", Path("profiles"), Path("workflow/profiles")}
    skipped |= {SOURCE, Path("tests"), Path("docs")} if SOURCE.is_dir() else set()
    seen = set()
    for place, folders, names in os.walk(".", followlinks=True):
        folder = Path(place)
        other_project = folder != Path() and {"Snakefile", BASE.name} <= set(names)
        environment = "pyvenv.cfg" in names or "conda-meta" in folders
        if other_project or environment or folder.resolve() in seen:
            folders.clear()
            continue
        seen.add(folder.resolve())
        folders[:] = sorted(n for n in folders if n[0] != "." and folder / n not in skipped)
        paths = (folder / name for name in sorted(names) if name.endswith(SUFFIXES))
        yield from (path for path in paths if folder == PRESETS or _is_config(path))


def _is_config(path: Path) -> bool:
    keys: list[str] = []
    with suppress(HorseshoeError):  # it is not text, is far too large or is not valid
        text = read_text(path, LARGEST_CONFIG)
        keys = re.findall(r"^[{\"']*(\w+)[\"']?:", text, re.MULTILINE)
        values = read_json(path) if path.suffix == ".json" else read_yaml(path)
        keys = list(values) if isinstance(values, dict) else []
    known = sum(key in Config.model_fields for key in keys)
    return known > 0 and 2 * known >= len(keys)
