"""YAML as plain lists, dicts and strings.

Scalars stay text, because only the key tells what one means: YAML's own guesses make `no` false and `01` one, yet leave
`1e-3` a string. The document is built from the parser's events, so that limits apply before any work that they bound.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from normlang.errors import InputError
from normlang.files import read_text

MAX_BYTES = 32_000_000
MAX_DEPTH = 20
MAX_ALIASED = 1_000_000
"""How many values all of a file's aliases may stand for together."""

_LOADER = yaml.CBaseLoader if yaml.__with_libyaml__ else yaml.BaseLoader
_NULLS = {"", "~", "null", "Null", "NULL"}
_BLANKS = {"\t": "tabs", "\xa0": "no-break spaces"}


def read_yaml(path: Path) -> Any:
    """The file's one document, or None if it is empty."""
    text = read_text(path, MAX_BYTES)
    try:
        documents = _Builder(yaml.parse(text, _LOADER)).documents()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark
        assert mark is not None
        line = "".join(text.split("\n")[max(mark.line - 1, 0) : mark.line + 1])
        hint = "".join(f"; use plain spaces, not {name}" for blank, name in _BLANKS.items() if blank in line)
        raise InputError(f"{path}:{mark.line + 1}:{mark.column + 1}: {error.problem}{hint}") from None
    except yaml.YAMLError as error:
        raise InputError(f"{path}: {str(error).splitlines()[0]}") from None
    if len(documents) > 1:
        raise InputError(f"{path}: holds {len(documents)} YAML documents; give each a file of its own")
    return documents[0] if documents else None


def _refusal(event: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=event.start_mark)


class _Builder:
    def __init__(self, events: Iterator[Any]) -> None:
        self._events = events
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._aliased = 0

    def documents(self) -> list[Any]:
        found = (self._value(event, 0) for event in self._events if isinstance(event, yaml.NodeEvent))
        return [document for document in found if document is not None]

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > MAX_DEPTH:
            raise _refusal(event, f"nested deeper than the limit of {MAX_DEPTH}")
        if event.tag and event.tag.startswith("tag:yaml.org,2002:python"):
            raise _refusal(event, "holds a Python object; write plain numbers and lists")
        before = self._values
        self._values += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            value = None if event.value in _NULLS and not event.style else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = [self._value(member, depth + 1) for member in self._members()]
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = value, self._values - before
        return value

    def _members(self) -> Iterator[Any]:
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            yield event

    def _mapping(self, depth: int) -> dict[str, Any]:
        mapping: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        for key in self._members():
            if not isinstance(key, yaml.ScalarEvent):
                raise _refusal(key, "a key must be a name")
            if key.value in mapping:
                raise _refusal(key, f"the key {key.value!r} appears twice")
            value = self._value(next(self._events), depth)
            if key.value != "<<":
                mapping[key.value] = value
                continue
            for base in value if isinstance(value, list) else [value]:
                if not isinstance(base, dict):
                    raise _refusal(key, "`<<` merges only mappings")
                merged = base | merged
        return merged | mapping

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise _refusal(event, f"the alias *{event.anchor} has no finished anchor before it")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > MAX_ALIASED:
            raise _refusal(event, f"aliases expand to more than the limit of {MAX_ALIASED:,} values")
        return value
