"""The one list of figures: where each is drawn, and which studies get it.

To add a figure, write a function of the same name in a module of `horseshoe.figures`, and add a
line here. The list is kept outside that package because the planner and the tables need the names,
and must not import matplotlib. A user's figure needs no line: a study names it as `file.py:name`.
"""

from typing import Annotated, NamedTuple

from pydantic import AfterValidator

from horseshoe import user_code
from horseshoe.analysis.columns import SCORINGS, TASK_SCORES
from horseshoe.errors import HorseshoeError


class FigureEntry(NamedTuple):
    """How a figure is found and when it is drawn."""

    module: str  # the module of `horseshoe.figures` that has its function
    # A study gets the figure if any of these applies to it: the name of its score, the name of one
    # of its built-in probes, or one of the four constants below.
    drawn_for: tuple[str, ...]
    reads_curves: bool = False  # the tables of curves are large, and are read only if needed
    needs_kept_steps: bool = False  # only a study that sets `training.keep_steps` gets it


ON_REQUEST = "on request"  # the study lists the figure under `figures`
FORKS = "forks"  # the study has forks
CHANGED_BRANCH = "changed branch"  # one of its branches changes a setting
USER_PROBE = "user probe"  # it has a probe from a user's file

FIGURES = {  # in the order in which a study lists them
    "horseshoe": FigureEntry("horseshoes", tuple(SCORINGS)),
    "total_variation": FigureEntry("outcomes", TASK_SCORES),
    "accuracy": FigureEntry("outcomes", TASK_SCORES),
    "curves": FigureEntry("training", TASK_SCORES, reads_curves=True),
    "answers": FigureEntry("outcomes", TASK_SCORES),
    "learning": FigureEntry("training", ("valid", "label"), reads_curves=True),
    "translation_by_length": FigureEntry("pairs", ("valid",)),
    "edits_by_length": FigureEntry("pairs", ("valid",)),
    "lengths": FigureEntry("pairs", ("label",)),
    "acceptance": FigureEntry("pairs", ("label",)),
    "acceptance_by_length": FigureEntry("pairs", ("label",)),
    "scaling": FigureEntry("pairs", ("label",)),
    "accuracy_by_set": FigureEntry("outcomes", (ON_REQUEST,)),
    "accuracy_by_label": FigureEntry("outcomes", (ON_REQUEST,)),
    "accuracy_by_parameters": FigureEntry("outcomes", (ON_REQUEST,)),
    "horseshoe_by_set": FigureEntry("horseshoes", (ON_REQUEST,)),
    "horseshoe_by_condition": FigureEntry("horseshoes", (ON_REQUEST,)),
    "outputs": FigureEntry("outcomes", (ON_REQUEST,)),
    "breakdown": FigureEntry("training_data", (ON_REQUEST,)),
    "examples": FigureEntry("training", (ON_REQUEST,), reads_curves=True),
    "dynamics": FigureEntry("training", (ON_REQUEST,), reads_curves=True),
    "diversity": FigureEntry("training_data", (ON_REQUEST,)),
    "distance": FigureEntry("training_data", (ON_REQUEST,)),
    "fork_curves": FigureEntry("forks", (FORKS,), reads_curves=True),
    "between_parents": FigureEntry("forks", (FORKS,)),
    "branches": FigureEntry("forks", (CHANGED_BRANCH,)),
    "attention": FigureEntry("probes", ("attention",)),
    "heads": FigureEntry("probes", ("heads",)),
    "interpolation": FigureEntry("probes", ("interpolation",)),
    "own_probes": FigureEntry("probes", (USER_PROBE,)),
    "norms": FigureEntry("probes_by_step", ("norms",)),
    "tree_projection": FigureEntry("probes_by_step", ("tree-projection",)),
    "attention_by_step": FigureEntry("probes_by_step", ("attention",), needs_kept_steps=True),
    "heads_by_step": FigureEntry("probes_by_step", ("heads",), needs_kept_steps=True),
    "interpolation_by_step": FigureEntry(
        "probes_by_step", ("interpolation",), needs_kept_steps=True
    ),
    "own_probes_by_step": FigureEntry("probes_by_step", (USER_PROBE,), needs_kept_steps=True),
}
ALL_FIGURES = set(FIGURES)


def figures_for(reason: str) -> list[str]:
    """Returns the names of the figures that have `reason` in their `drawn_for`."""
    return [name for name, entry in FIGURES.items() if reason in entry.drawn_for]


def default_figures(score: str) -> list[str]:
    """Returns the figures that every study with this score gets."""
    return figures_for(score)


def fork_and_probe_figures(
    forks: bool, branches: bool, probes: list[str], kept_steps: bool = False
) -> list[str]:
    """Returns the figures for a study's forks and probes.

    `forks` says whether it has any, `branches` whether some branch changes a setting, and
    `kept_steps` whether some run keeps weights before the end.
    """
    names = figures_for(FORKS) if forks else []
    names += figures_for(CHANGED_BRANCH) if branches else []
    for probe in probes:
        names += figures_for(probe) or figures_for(USER_PROBE)
    return [n for n in dict.fromkeys(names) if kept_steps or not FIGURES[n].needs_kept_steps]


def figure_name(entry: str) -> str:
    """Returns the name of the files of an entry of `figures`: `mine.py:ends` gives `ends`."""
    return entry.rpartition(":")[2]


def own_figures(entries: list[str]) -> dict[str, str]:
    """Returns the reference of each user's figure among a study's `figures`, by its name."""
    references = dict.fromkeys(filter(user_code.is_reference, entries))
    found: dict[str, str] = {}
    for reference in references:
        name = figure_name(reference)
        # Some file systems do not tell capitals from small letters.
        if name.lower() in {*FIGURES, *map(str.lower, found)}:
            raise HorseshoeError(
                f"figures: {reference}: another figure is called '{name}'. Rename the function."
            )
        user_code.digests(reference)  # refuses a file that is missing, or that lacks the name
        found[name] = reference
    return found


def _known_figure(entry: str) -> str:
    return user_code.name_or_reference(entry, figures_for(ON_REQUEST))


Extra = Annotated[str, AfterValidator(_known_figure)]  # an entry of a study's `figures`
