"""TOML files checked against a pydantic model, with each fault named by its key and line."""

import difflib
import tomllib
from collections.abc import Sequence
from dataclasses import is_dataclass
from pathlib import Path
from typing import Any, get_args, get_type_hints

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import ErrorDetails

from plat.errors import UsageError

Key = Sequence[str | int]


class Table(BaseModel):
    """A table of a TOML file, in which a misspelt key is an error."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


def load_toml[Model: BaseModel](path: Path, model: type[Model]) -> Model:
    """Read `path` as `model`. A key that the model lacks is a fault at every depth."""
    try:
        text = path.read_text(encoding="utf-8-sig")
        document = tomllib.loads(text)
    except OSError as error:
        raise UsageError(f"{path}: {error.strerror or error}. Check the path.") from error
    except UnicodeDecodeError as error:
        raise UsageError(f"{path}: not UTF-8 text. Save it as UTF-8.") from error
    except (ValueError, RecursionError) as error:
        raise UsageError(f"{path}: not valid TOML: {error}. {_quote(text, error)}") from error
    try:
        return model.model_validate(document, extra="forbid")
    except ValidationError as error:
        # A misspelt key also makes the right one missing; the misspelling says more.
        fault = min(error.errors(), key=lambda fault: fault["type"] == "missing")
        key = _stated_part(document, fault["loc"])
        line = f", line {_line_of(text, key)}" if key else ""
        raise UsageError(f"{path}{line}: {_explain(fault, key, model)}") from error


def _quote(text: str, error: Exception) -> str:
    number = str(error).partition("(at line ")[2].partition(",")[0]
    line = text.split("\n")[int(number) - 1] if number else text.strip().rpartition("\n")[2]
    return f"Mend `{line.strip()[:80]}`."


def _explain(fault: ErrorDetails, key: Key, model: type[BaseModel]) -> str:
    name = ".".join(part for part in key if isinstance(part, str))
    if fault["type"] == "missing":
        return f"the key `{fault['loc'][-1]}` is missing{f' from `{name}`' if name else ''}."
    if fault["type"] in ("extra_forbidden", "unexpected_keyword_argument"):
        known = sorted(_keys_at(model, key[:-1]))
        if close := difflib.get_close_matches(str(key[-1]), known, n=1):
            return f"unknown key `{name}`. Did you mean `{close[0]}`?"
        return f"unknown key `{name}`. Known here: {', '.join(known)}."
    cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
    return f"`{name}`: {cause}." if name else f"{cause}."


def _keys_at(annotation: Any, table: Key) -> set[str]:
    """The keys that `annotation` allows in a nested table."""
    names = [part for part in table if isinstance(part, str)]
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        fields = {f.alias or name: f.annotation for name, f in annotation.model_fields.items()}
    elif is_dataclass(annotation):
        fields = get_type_hints(annotation)
    else:
        inner = names[1:] if getattr(annotation, "__origin__", None) is dict else names
        return {key for argument in get_args(annotation) for key in _keys_at(argument, inner)}
    return _keys_at(fields.get(names[0]), names[1:]) if names else set(fields)


def _stated_part(document: Any, key: Key) -> Key:
    """The steps of `key` that are in the document: pydantic adds steps for unions."""
    stated = []
    for step in key:
        in_list = isinstance(document, list) and step in range(len(document))
        if in_list or (isinstance(document, dict) and step in document):
            document = document[step]
            stated.append(step)
    return stated


def _line_of(text: str, key: Key) -> int:
    """tomllib keeps no positions, so find the shortest run of lines that states the key."""
    lines, first = text.split("\n"), 1
    for count in range(1, len(lines) + 1):
        try:
            document = tomllib.loads("\n".join(lines[:count]))
        except tomllib.TOMLDecodeError:
            continue  # inside a value of several lines
        if _stated_part(document, key) == key:
            break
        first = count + 1
    return first
