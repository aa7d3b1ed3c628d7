"""The base of every group of settings, and plain messages for their faults."""

from pathlib import Path
from typing import Any, TypeVar

import yaml
from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from horseshoe.errors import HorseshoeError, suggest
from horseshoe.files import read_text


class Settings(BaseModel):
    """Frozen, and strict about keys. A field's docstring is its entry in the reference."""

    model_config = ConfigDict(
        frozen=True, extra="forbid", allow_inf_nan=False, use_attribute_docstrings=True
    )

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, values: Any) -> Any:
        for key, value in values.items() if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(str(key), cls.model_fields)}")
            # YAML reads `yes` and `on` as true, which would pass for the number 1.
            if isinstance(value, bool) and cls.model_fields[key].annotation is not bool:
                raise ValueError(f"'{key}' cannot be true or false. Give it a value.")
        return values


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


def read_yaml(path: Path) -> Any:
    try:
        return yaml.safe_load(read_text(path))
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{path}:{mark.line + 1}" if mark else str(path)
        problem = getattr(error, "problem", None) or "unreadable characters"
        raise HorseshoeError(
            f"{place}: not valid YAML ({problem}). Indent with spaces, and quote odd text."
        ) from None
