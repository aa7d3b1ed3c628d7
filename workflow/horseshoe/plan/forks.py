"""Checks on a study's `forks`, so that an impossible one is refused before any training."""

from horseshoe.data.settings import BranchData, DataSettings
from horseshoe.errors import HorseshoeError
from horseshoe.plan.conditions import Branch, Resolved
from horseshoe.plan.costs import step_count
from horseshoe.plan.identity.settings import scoring_of
from horseshoe.plan.survey import Recipe, is_generated, survey, task_named, tested_overlap

# A branch cannot change these settings, since the parent's saved state would no longer fit.
INHERITED = ("objective", "optimizer", "dtype", "is_plain_adam", "weights_seed")
KEY_OF = {"dtype": "precision", "is_plain_adam": "optimizer_options"}
WORDS_SHOWN = 5


def check_branches(parent: Resolved, steps: list[int]) -> None:
    for branch in parent.branches:
        _check_branch(parent, branch, steps)


def branch_recipe(branch: Recipe, parent: Recipe) -> Recipe:
    """The recipe of a branch's dataset.

    If it may hold out other rows than the parent's does, it includes the parent's recipe, so that
    rows which the parent trained on can be left out.
    """
    if not isinstance(branch, DataSettings) or not isinstance(parent, DataSettings):
        return branch  # A branch cannot change a grammar's pairs.
    # The other rows do not depend on the disambiguating ones, which avoid them.
    irrelevant = {"tests", "disambiguating"}
    if branch.model_dump(exclude=irrelevant) == parent.model_dump(exclude=irrelevant):
        return branch
    return BranchData.of(branch, parent)


def check_focus(parent: Resolved, focus: str) -> None:
    """Refuses a test file as the focus if it has rows that only the parent trained on.

    The rows that a branch trains on are left out of a test file, but its parent's are not.
    """
    for branch in parent.branches:
        ours, theirs = branch.recipe, parent.recipe
        if not isinstance(ours, DataSettings) or not isinstance(theirs, DataSettings):
            return
        is_tested = focus in ours.tests and ours != theirs
        if is_tested and (rows := tested_overlap(ours, theirs, ours.tests[focus])):
            raise HorseshoeError(
                f"forks: branch '{branch.name}' would be measured on {rows:,} rows of "
                f"{ours.tests[focus]} that its parent trained on. Remove them from that file, or "
                "give the file under data.files."
            )


def _check_branch(parent: Resolved, branch: Branch, steps: list[int]) -> None:
    where = f"forks: condition '{parent.condition.name}', branch '{branch.name}'"
    lengths = {
        "the parent ends": step_count(parent.settings, parent.recipe),
        "the branch ends": step_count(branch.settings, branch.recipe) - 1,
    }
    for which, last in lengths.items():
        if max(steps) > last:
            raise HorseshoeError(
                f"{where}: step {max(steps):,} leaves nothing to train, as {which} by then. Take "
                f"steps up to {min(lengths.values()):,}."
            )
    for key in INHERITED:
        if getattr(branch.settings.training, key) != getattr(parent.settings.training, key):
            raise HorseshoeError(
                f"{where}: training.{KEY_OF.get(key, key)} cannot change in the middle of a run. "
                "Make it a condition."
            )
    ours, theirs = branch.recipe, parent.recipe
    if ours.seed is None and theirs.seed is not None:
        raise HorseshoeError(f"{where}: data.seed: give a number, as its parents share a dataset.")
    if scoring_of(ours) != scoring_of(theirs):
        raise HorseshoeError(f"{where}: its data is scored otherwise than its parent's.")
    if isinstance(ours, DataSettings) and isinstance(theirs, DataSettings) and ours != theirs:
        if ours.tokens != theirs.tokens:
            raise HorseshoeError(f"{where}: data.tokens cannot change in the middle of a run.")
        if survey(theirs).refusal or is_generated(BranchData.of(ours, theirs)):
            return  # The words are unknown. A job refuses one that the parent lacks.
        new = sorted(_words(BranchData.of(ours, theirs)) - _words(theirs))
        if new:
            raise HorseshoeError(
                f"{where}: a branch keeps its parent's vocabulary, which lacks {len(new):,} of its "
                f"words: {', '.join(new[:WORDS_SHOWN])}. Put them in the parent's data too."
            )


def _words(recipe: DataSettings) -> set[str]:
    if recipe.task:
        return set(task_named(recipe.task).vocabulary)
    return set(survey(recipe).words)
