"""The base of every group of settings, and plain messages for their faults."""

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
NUMERAL = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d{1,3}$|[-+]\.\d+$")


class Numeral(str):
    """A number that YAML 1.1 reads as text, such as `1e-4` without quotes.

    It keeps its spelling where text is wanted, as in a condition's name.
    """


def with_numbers(value: Any) -> Any:
    """A free-form value with each `Numeral` in it as a number."""
    if isinstance(value, dict):
        return {key: with_numbers(item) for key, item in value.items()}
    if isinstance(value, list):
        return list(map(with_numbers, value))
    return float(value) if isinstance(value, Numeral) else value


class Settings(BaseModel):
    """Frozen, and strict about keys. A field's docstring is its entry in the reference."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        if not isinstance(values, dict):
            return values
        for key in values.keys() - cls.model_fields.keys():
            raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
        return {k: _as_meant(k, v, cls.model_fields[k].annotation) for k, v in values.items()}


def _as_meant(key: str, value: Any, annotation: Any) -> Any:
    """Undoes YAML's surprises: `3e5` loads as text, and `on` as true."""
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
    return annotation is wanted or any(_allows(part, wanted) for part in get_args(annotation))


S = TypeVar("S", bound=Settings)


def validate(model: type[S], values: Any, where: str) -> S:
    """`values` as `model`, or an error that names `where` and each key at fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = []
        for fault in error.errors():
            key = ".".join(str(part) for part in fault["loc"])
            text = fault["msg"].removeprefix("Value error, ")
            if fault["type"] == "model_type":
                text = "Input should be a block of `key: value` lines"
            if fault["type"] not in ("value_error", "missing"):
                text += f", not {fault['input']!r}."
            faults.append(f"{where}: {key}: {text}" if key else f"{where}: {text}")
        raise HorseshoeError("\n".join(faults)) from None


class _Resolver(VersionedResolver):
    """Gives plain values the types that Snakemake does: `on` is true, `y` and `1e3` are text."""

    processing_version = (1, 1)
    versioned_resolver = {  # noqa: RUF012
        first: [*patterns, (NUMERAL_TAG, NUMERAL)]
        for first, patterns in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }


class _Constructor(SafeConstructor):
    def flatten_mapping(self, node: MappingNode) -> None:
        """A block with `<<` would escape the check for repeats, so its own keys are read alone."""
        super().flatten_mapping(node)
        if merged := len(node.merge or ()):
            self.construct_mapping(MappingNode(node.tag, node.value[merged:]))


_Constructor.add_constructor(NUMERAL_TAG, lambda _, node: Numeral(node.value))


def read_yaml(path: Path) -> Any:
    return parse_yaml(read_text(path), str(path))


def parse_yaml(text: str, name: str) -> Any:
    """`name` is what messages call the text."""
    reader = YAML(typ="safe", pure=True)
    reader.Resolver, reader.Constructor = _Resolver, _Constructor
    try:
        return reader.load(text)
    except DuplicateKeyError as error:
        key = str(error.problem).partition('"')[2].partition('"')[0] or "<<"
        raise HorseshoeError(
            f"{name}:{error.problem_mark.line + 1}: '{key}' is set twice. Merge the two."
        ) from None
    except (YAMLError, ValueError, AssertionError) as error:  # as for 2026-13-01 or %YAML 1.3
        mark = getattr(error, "problem_mark", None)
        place = f"{name}:{mark.line + 1}" if mark else name
        problem = getattr(error, "problem", None) or "unreadable characters or an impossible date"
        raise HorseshoeError(
            f"{place}: not valid YAML ({problem}). Indent with spaces, and quote odd text."
        ) from None
