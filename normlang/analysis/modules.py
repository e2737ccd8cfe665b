"""Reads a rule file and those that it uses, and works out which names each can see."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib import import_module
from pathlib import Path

from normlang.errors import InputError
from normlang.files import read_text
from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic
from normlang.syntax.parser import MAX_BYTES, parse_file
from normlang.syntax.source import Source

PRESETS = Path(import_module("normlang_rules").__path__[0])
MAX_FILES = 100
OVERRIDES = "--set"
"""The name of an override's source."""


@dataclass(eq=False)
class Module:
    source: Source
    statements: list[tree.Statement]
    uses: dict[tree.Use, "Module"] = field(default_factory=dict)
    below: set["Module"] = field(default_factory=set)
    """The modules that it uses, directly or not."""
    names: dict[str, tree.Definition | tree.Broken] = field(default_factory=dict)
    """Its own and those of the modules below it. The standard library's are not included."""
    incomplete: bool = False
    """A `use` failed, so an unknown name may be no mistake."""


class Project:
    """A root file with everything that it uses. Nothing reads the disk after construction."""

    def __init__(self, source: Source, path: Path | None = None) -> None:
        self.diagnostics: list[Diagnostic] = []
        self.files: list[Path] = [path] if path else []
        self.statements: list[tree.Statement] = []
        """Of all files, with a used file's in the place of its first `use`."""
        self.modules: dict[Source, Module] = {}
        self._by_path: dict[str, Module] = {}
        self._reading: list[Module] = []
        self.root = self._add(source, Path(source.name))
        winners = self._winners()
        for module in self.modules.values():
            visible = {name for other in (module, *module.below) for name, _ in _declared(other.statements)}
            module.names = {name: winners[name] for name in visible}

    @classmethod
    def read(cls, path: Path) -> "Project":
        return cls(Source(str(path), read_text(path, MAX_BYTES)), path)

    def home(self, name: tree.Name) -> Module | None:
        """The module in which a name is written; None in the library. An override counts as part of the root."""
        source = name.span.source
        return self.modules.get(source, self.root if source.name == OVERRIDES else None)

    def lookup(self, name: tree.Name) -> tree.Definition | tree.Broken | None:
        """What a name means where it is written. The library sees only itself."""
        module = self.home(name)
        return (module and module.names.get(name.id)) or standard_library().get(name.id)

    def _add(self, source: Source, path: Path) -> Module:
        statements, errors = parse_file(source)
        self.diagnostics += errors
        module = self.modules[source] = self._by_path[os.path.realpath(path)] = Module(source, statements)
        self._reading.append(module)
        for statement in statements:
            self.statements.append(statement)
            if isinstance(statement, tree.Use):
                try:
                    used = module.uses[statement] = self._use(path.parent, statement.path.value)
                    module.below |= {used, *used.below}
                    module.incomplete |= used.incomplete
                except (InputError, OSError) as error:
                    self.diagnostics.append(Diagnostic("E105", str(error), statement.path.span))
                    module.incomplete = True
            module.incomplete |= isinstance(statement, tree.Broken) and statement.keyword == "use"
        return self._reading.pop()

    def _use(self, folder: Path, name: str) -> Module:
        if not name.isprintable():
            raise InputError("this file name has a control character in it")
        path = Path(os.path.normpath(folder / name))
        if not path.is_file() and name in presets():
            path = presets()[name]
        if module := self._by_path.get(os.path.realpath(path)):
            if module in self._reading:
                cycle = [other.source.name for other in (*self._reading[self._reading.index(module) :], module)]
                raise InputError(f"these files use each other in a cycle: {' -> '.join(cycle)}")
            return module
        if len(self.modules) >= MAX_FILES:
            raise InputError(f"a rule file may use at most {MAX_FILES} files")
        self.files.append(path)
        if not path.is_file():
            raise InputError(f"there is no file {path}")
        return self._add(Source(str(path), read_text(path, MAX_BYTES)), path)

    def _winners(self) -> dict[str, tree.Definition | tree.Broken]:
        """One definition for each name. A `let` replaces those of the files below it; any other repeat is an error."""
        winners: dict[str, tree.Definition | tree.Broken] = {}
        seen: set[tuple[Module, str]] = set()
        for module in sorted(self.modules.values(), key=lambda module: -len(module.below)):
            for name, definition in _declared(module.statements):
                first = winners.setdefault(name, definition)
                if first is not definition and isinstance(definition, tree.Definition):
                    above = module in self.modules[first.span.source].below
                    if (module, name) in seen or not (above and is_let(first) and is_let(definition)):
                        message = f"`{name}` is already defined, at {first.span}"
                        self.diagnostics.append(
                            Diagnostic("E102", message, definition.name.span, "Rename one of them.")
                        )
                seen.add((module, name))
        return winners


def is_let(statement: tree.Statement | None) -> bool:
    if isinstance(statement, tree.Broken):
        return statement.keyword == "let"
    return isinstance(statement, tree.Definition) and statement.parameters is None


def _declared(statements: list[tree.Statement]) -> Iterator[tuple[str, tree.Definition | tree.Broken]]:
    for statement in statements:
        if isinstance(statement, tree.Definition):
            yield statement.name.id, statement
        elif isinstance(statement, tree.Broken) and statement.keyword in ("let", "def"):
            yield statement.name, statement


@cache
def presets() -> Mapping[str, Path]:
    return {path.stem: path for path in sorted(PRESETS.glob("*.norm"))}


@cache
def standard_library() -> Mapping[str, tree.Definition]:
    """The definitions of every file in rules/std, which share one namespace."""
    files = sorted((PRESETS / "std").glob("*.norm"))
    parsed = [parse_file(Source(str(path), read_text(path, MAX_BYTES)))[0] for path in files]
    return {s.name.id: s for statements in parsed for s in statements if isinstance(s, tree.Definition)}
