"""Reading YAML, and validating it as typed settings.

Every block of the config, such as `model` or `training`, is a subclass of `Settings`, defined next
to the code that uses it. `read_yaml` loads a file, and `validate` turns the result into such a
class. Both raise `HorseshoeError` with the file and the line or key that is wrong.
"""

import re
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ConfigDict, JsonValue, ValidationError, model_validator
from ruamel.yaml import YAML, MappingNode, YAMLError
from ruamel.yaml.constructor import DuplicateKeyError, SafeConstructor
from ruamel.yaml.resolver import VersionedResolver

from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import read_text

NUMERAL_TAG = "!numeral"
# Numbers that YAML 1.1 loads as strings, such as `1e-4`, `3e5` and `-.5`.
NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d{1,3}$|[-+]\.\d+$")


class Numeral(str):
    """An unquoted number that YAML 1.1 loads as a string, such as `1e-4`.

    It becomes a float where a setting needs a number, and keeps its spelling where a setting
    needs text, as in a condition's name.
    """


def with_numbers(value: Any) -> Any:
    """Return `value` with every `Numeral` converted to a float, also inside lists and dicts."""
    if isinstance(value, dict):
        return {key: with_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(with_numbers, value))
    return float(value) if isinstance(value, Numeral) else value


class Settings(BaseModel):
    """The base class of every block of settings. It is immutable, and refuses unknown keys.

    The docstring below each field becomes that key's entry in `docs/config.md`.
    """

    # A job validates few of these classes, so each one's validator is built on its first use.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys_and_convert(cls, values: Any) -> Any:
        """Refuse an unknown key with a hint, and convert values that YAML loaded wrongly."""
        if not isinstance(values, dict):
            return values
        for key in values.keys() - cls.model_fields.keys():
            raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return {
            key: _convert_yaml_value(key, value, cls.model_fields[key].annotation)
            for key, value in values.items()
        }


def _convert_yaml_value(key: str, value: Any, annotation: Any) -> Any:
    """Return `value` in the form that a field of type `annotation` needs.

    YAML loads `3e5` as a string, which is converted here. It loads `on` and `yes` as true, which
    is refused unless the field is a boolean, because pydantic would accept it as the number 1.
    """
    if isinstance(value, bool) and annotation is not bool:
        raise ValueError(f"'{key}' cannot be true or false. Give it a value.")
    if _allows(annotation, JsonValue):
        return with_numbers(value)
    if isinstance(value, str) and NUMERAL.match(value) and _allows(annotation, int):
        return float(value)
    if isinstance(value, list | tuple) and _allows(annotation, int):
        return with_numbers(value)
    return value


def _allows(annotation: Any, wanted: Any) -> bool:
    """Return whether the type `wanted` occurs in `annotation`, as `int` does in `list[int]`."""
    return annotation is wanted or any(_allows(part, wanted) for part in get_args(annotation))


S = TypeVar("S", bound=Settings)


def validate(model: type[S], values: Any, where: str) -> S:
    """Return `values` as an instance of `model`.

    If they are invalid, raise an error with one line for each wrong key. Each line starts with
    `where`, which is usually the name of the file.
    """
    try:
        return model.model_validate(values)
    except ValidationError as error:
        messages = []
        for detail in error.errors():
            key = ".".join(str(part) for part in detail["loc"])
            text = detail["msg"].removeprefix("Value error, ")
            if detail["type"] == "model_type":
                text = "Input should be a block of `key: value` lines"
            if detail["type"] not in ("value_error", "missing"):
                text += f", not {detail['input']!r}."
            messages.append(f"{where}: {key}: {text}" if key else f"{where}: {text}")
        raise HorseshoeError("\n".join(messages)) from None


class _Resolver(VersionedResolver):
    """Gives unquoted values the same types as PyYAML, which Snakemake uses to read a config.

    So `on` is true and `y` is a string. The one addition is that `1e3` is tagged as a `Numeral`.
    """

    processing_version = (1, 1)
    versioned_resolver = {  # noqa: RUF012
        first: [*patterns, (NUMERAL_TAG, NUMERAL)]
        for first, patterns in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class _Constructor(SafeConstructor):
    """Builds Python values from YAML nodes, and refuses a key that a block sets twice."""

    def flatten_mapping(self, node: MappingNode) -> None:
        """Expand `<<` merges.

        ruamel.yaml does not look for duplicate keys in a block that has a merge. So the block's
        own keys are also constructed separately, which raises if one is repeated.
        """
        super().flatten_mapping(node)
        if merged := len(node.merge or ()):
            self.construct_mapping(MappingNode(node.tag, node.value[merged:]))


_Constructor.add_constructor(NUMERAL_TAG, lambda _, node: Numeral(node.value))


def read_yaml(path: Path) -> Any:
    """Return the value in a YAML file."""
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, name: str) -> Any:
    """Return the value in YAML `text`, which error messages call `name`."""
    reader = YAML(typ="safe", pure=True)
    reader.Resolver, reader.Constructor = _Resolver, _Constructor
    try:
        return reader.load(text)
    except DuplicateKeyError as error:
        key = str(error.problem).partition('"')[2].partition('"')[0] or "<<"
        raise HorseshoeError(
            f"{name}:{error.problem_mark.line + 1}: '{key}' is set twice. Merge the two."
        ) from None
    except (YAMLError, ValueError, AssertionError) as error:
        # An impossible date (2026-13-01) raises ValueError, and `%YAML 1.3` an AssertionError.
        mark = getattr(error, "problem_mark", None)
        place = f"{name}:{mark.line + 1}" if mark else name
        problem = getattr(error, "problem", None) or "unreadable characters or an impossible date"
        raise HorseshoeError(
            f"{place}: not valid YAML ({problem}). Indent with spaces, and put quotes around text "
            "that has special characters."
        ) from None
