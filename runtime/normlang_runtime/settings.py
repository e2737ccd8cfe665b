"""Turning YAML or JSON values into typed settings, with one clear message for each mistake."""

import dataclasses
import inspect
import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from normlang.errors import InputError
from normlang.files import read_text

T = TypeVar("T")

_KINDS = {bool: "true or false", int: "a whole number", float: "a number", str: "text", Path: "a path"}


def build(make: Callable[..., T], values: object, where: str, *given: object) -> T:
    """Call `make(*given, **values)`, once `values` fit its annotations. `where` names them in messages."""
    if not isinstance(values, dict):
        raise InputError(f"{where}: expected a mapping of settings, found {values!r}")
    parameters = dict(list(inspect.signature(make).parameters.items())[len(given) :])
    for name in values:
        if name not in parameters:
            raise InputError(f"{where}: unknown setting {name!r}; the settings are {', '.join(parameters)}")
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in values:
            raise InputError(f"{where}: {name} is missing")
    hints = get_type_hints(make.__init__ if isinstance(make, type) else make)  # type: ignore[misc]
    arguments = {name: _convert(hints[name], value, f"{where}: {name}") for name, value in values.items()}
    try:
        return make(*given, **arguments)
    except InputError as error:
        raise InputError(f"{where}: {error}") from None


def read_json(path: Path) -> dict[str, Any]:
    try:
        values = json.loads(read_text(path, 1 << 20))
    except json.JSONDecodeError as error:
        raise InputError(f"{path}: not JSON ({error})") from None
    require(isinstance(values, dict), f"{path}: expected a mapping of settings")
    return dict(values)


def build_kind(makers: Mapping[str, Callable[..., T]], values: Mapping[str, Any], where: str, *given: object) -> T:
    """Build the one of `makers` that the setting `kind` names, from the other settings."""
    options = dict(values)
    kind = options.pop("kind", None)
    require(kind in list(makers), f"{where}: kind must be one of {', '.join(makers)}")
    return build(makers[kind], options, where, *given)


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_positive(settings: object, *names: str) -> None:
    """Each named attribute is above zero, or is not set."""
    for name in names:
        value = getattr(settings, name)
        require(value is None or value > 0, f"{name} must be above 0")


def require_shares(settings: object, *names: str) -> None:
    for name in names:
        require(0 <= getattr(settings, name) <= 1, f"{name} must be between 0 and 1")


def _convert(kind: Any, value: Any, where: str) -> Any:
    origin, arguments = get_origin(kind), get_args(kind)
    if origin in (UnionType, Union):
        return None if value is None and NoneType in arguments else _convert(arguments[0], value, where)
    if origin is Literal:
        require(value in arguments, f"{where}: expected one of {', '.join(arguments)}, found {value!r}")
        return value
    if origin is tuple:
        return _convert_list(arguments, value, where)
    if origin is dict:
        require(isinstance(value, dict), f"{where}: expected a mapping of settings, found {value!r}")
        return value
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return build(kind, value, where)
    return _convert_scalar(kind, value, where)


def _convert_list(kinds: tuple[Any, ...], value: Any, where: str) -> tuple[Any, ...]:
    require(isinstance(value, list | tuple), f"{where}: expected a list, found {value!r}")
    kinds = kinds[:1] * len(value) if kinds[-1] is ... else kinds
    require(len(value) == len(kinds), f"{where}: expected {len(kinds)} values, found {len(value)}")
    return tuple(_convert(kind, item, where) for kind, item in zip(kinds, value, strict=True))


def _convert_scalar(kind: Any, value: Any, where: str) -> Any:
    if kind is float and type(value) in (int, float, str):  # YAML reads 1e-4 as text
        try:
            if math.isfinite(number := float(value)):
                return number
        except (ValueError, OverflowError):
            pass
    elif kind is Path and isinstance(value, str):
        return Path(value).expanduser()
    elif type(value) is kind:
        return value
    raise InputError(f"{where}: expected {_KINDS[kind]}, found {value!r}")
