"""From a rule file, or its text, to checked rules."""

import os
from collections.abc import Mapping
from pathlib import Path

from normlang.analysis.checker import Checker
from normlang.analysis.modules import Project, presets
from normlang.analysis.rules import RuleSet
from normlang.errors import InputError
from normlang.syntax.diagnostics import RuleError
from normlang.syntax.source import Source

__all__ = ["RuleError", "load", "locate", "override", "parse"]

Overrides = Mapping[str, str | float]


def load(path: str | os.PathLike[str], overrides: Overrides | None = None) -> RuleSet:
    """Read a rule file, or the preset of that name. `overrides` gives `let`s new values, such as "1 m"."""
    return _compile(Project.read(locate(path)), overrides or {})


def parse(text: str, *, overrides: Overrides | None = None, source: str = "<rules>") -> RuleSet:
    """Like `load`, from text. Errors name it `source`, and `use` is relative to the folder of `source`."""
    return _compile(Project(Source(source, text)), overrides or {})


def override(rules: RuleSet, overrides: Overrides) -> RuleSet:
    """`rules` with further overrides, from the texts that were read for them."""
    if rules.project is None:
        raise InputError("only rules that come from `load` or `parse` can be overridden")
    return _compile(rules.project, {**rules.overrides, **overrides})


def locate(path: str | os.PathLike[str]) -> Path:
    """`path`; or, if there is no such file, the installed preset for "urban", "urban.norm" or "rules/urban.norm"."""
    path = Path(path)
    name = path.as_posix().removeprefix("rules/").removesuffix(".norm")
    return presets()[name] if name in presets() and not path.is_file() else path


def _compile(project: Project, overrides: Overrides) -> RuleSet:
    texts = {name: str(value) for name, value in overrides.items()}
    checker = Checker(project, texts)
    if checker.errors:
        error = RuleError(*checker.errors)
        error.files = tuple(project.files)
        raise error
    rules = tuple(checker.rules.values())
    return RuleSet(checker.levels, rules, project.root.source.name, tuple(project.files), texts, project)
