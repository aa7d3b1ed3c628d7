"""Turns the contents of a weights file into a `Predictor`."""

import sysconfig
from pathlib import Path
from typing import TYPE_CHECKING, Any

from horseshoe import user_code
from horseshoe.engines.predictor import FastPredictor
from horseshoe.errors import HorseshoeError
from horseshoe.models.predictor import Predictor
from horseshoe.models.weights import flatten
from horseshoe.training.weights_file import StoredModel

if TYPE_CHECKING:
    from horseshoe.models.modules import ModulePredictor


def load_predictor(
    stored: StoredModel, path: Path, record: dict[str, Any], device: str
) -> Predictor:
    """Returns the model in the implementation that trained it. `record` is the run's `run.json`.

    That is the `nn.Module` if the plain engine trained any part of the run, since the user may have
    edited the module. Otherwise a Transformer is a `FastPredictor`, which needs no torch on a CPU.
    """
    architecture, engines = stored.architecture, (part["backend"] for part in record["computed"])
    if architecture.settings.is_transformer and "plain" not in engines:
        return FastPredictor(architecture, flatten(architecture, stored.weights), device)
    return load_module_predictor(stored, path, device)


def load_module_predictor(
    stored: StoredModel, path: Path, device: str = "cpu"
) -> "ModulePredictor":
    """Returns the model as an `nn.Module` in evaluation mode. `stored` was read from `path`."""
    from horseshoe.models.modules import ModulePredictor, build_module, load_weights, seeded

    settings = stored.architecture.settings
    root = _root_of_code(stored, path) if user_code.is_reference(settings.type) else Path()
    with seeded(0):
        module = build_module(stored.architecture, root)
    with user_code.user_errors(settings.type, f"does not take the weights in {path}"):
        load_weights(module, stored.weights)
    return ModulePredictor(stored.architecture, module.to(device).eval())


def _root_of_code(stored: StoredModel, path: Path) -> Path:
    """Returns the folder that holds the user's model file, unchanged since training.

    The working folder is tried first, and then the run's project. Loading a model executes that
    file, so one that lies among the results or the installed libraries is never accepted: it may
    have come with someone else's run.
    """
    reference, folder = stored.architecture.settings.type, path.absolute().parent
    results = next((p.parent for p in folder.parents if p.match("results/runs")), None)
    roots = [Path(), results.parent] if results else [Path()]
    barred = [Path(sysconfig.get_path(name)) for name in ("stdlib", "purelib", "platlib")]
    if results or folder != Path.cwd():  # a lone weights file may lie beside the user's own code
        barred += [results or folder, folder]
    barred = [place.resolve() for place in barred]
    files = {root: user_code.file_of(reference, root) for root in roots}
    found = [
        root
        for root, file in files.items()
        if file.is_file() and not any(map(file.resolve().is_relative_to, barred))
    ]
    if not found:
        raise HorseshoeError(
            f"{path}: its model is {reference}, and a run holds no code. Put your own copy of "
            f"{files[Path()]} in the working folder or the project's, outside the results."
        )
    for root in found:
        if list(user_code.digests(reference, root).values()) == stored.code:
            return root
    raise HorseshoeError(
        f"{path}: {files[found[0]]}, or a file that it imports, has changed since this run was "
        "trained, so it was not executed. Restore that version, or train again."
    )
