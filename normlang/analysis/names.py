"""What a name means, and what to say when it means nothing."""

import math
import re
from collections.abc import Collection, Iterable
from itertools import chain

from normlang.analysis.modules import Project, is_let, standard_library
from normlang.analysis.primitives import COLLECTIONS, FIELDS, PRIMITIVES, Primitive
from normlang.analysis.values import ANY_UNIT, FORMULA, Type, named_type
from normlang.errors import InputError
from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic, RuleError, listing, misspelt
from normlang.syntax.lexer import keywords
from normlang.syntax.mistakes import unit_spelling
from normlang.syntax.source import Span
from normlang.units import ONE, UNIT_PATTERN

CONSTANTS: dict[str, tuple[float, Type]] = {
    "true": (math.inf, FORMULA),
    "false": (-math.inf, FORMULA),
    "inf": (math.inf, ANY_UNIT),
    "pi": (math.pi, ONE),
}

LOOKUPS = {
    "agent": 'The scene\'s agent with this id: `agent("lead")`.',
    "path": 'The scene\'s path with this name: `path("target")`. Where a path is expected, `target` alone will do.',
}


MAX_SUGGESTIONS = 100
"""Each one compares a name with all the others, so a file that is full of unknown names gets only this many."""


class Resolver:
    """A file's names come first, then the standard library's, the primitives, `CONSTANTS` and `LOOKUPS`."""

    def __init__(self, project: Project) -> None:
        self._project, self._unknown = project, 0
        self.targets: dict[tree.Name, tree.Definition | Primitive] = {}
        """What each name that was resolved refers to."""

    def resolve(self, name: tree.Name, nearby: Collection[str] = ()) -> tree.Definition | Primitive | None:
        """None stands for one of `CONSTANTS` or `LOOKUPS`. `nearby` are further names to suggest."""
        target, module = self._project.lookup(name) or PRIMITIVES.get(name.id), self._project.home(name)
        if isinstance(target, tree.Definition | Primitive):
            self.targets[name] = target
            return target
        if target is None and (name.id in CONSTANTS or name.id in LOOKUPS):
            return None
        if target is not None or (module and module.incomplete):
            raise RuleError  # the cause has been reported
        self._unknown += 1
        visible = chain(nearby, module.names if module else (), standard_library(), PRIMITIVES)
        raise RuleError(_unknown(name, visible if self._unknown <= MAX_SUGGESTIONS else ()))

    def resolve_callee(self, name: tree.Name) -> tree.Definition | Primitive | None:
        """A value does not hide a function, so `let gap = 5 m` leaves `gap(a)` usable."""
        hidden = standard_library().get(name.id) or PRIMITIVES.get(name.id)
        if hidden and is_let(self._project.lookup(name)):
            self.targets[name] = hidden
            return hidden
        return self.resolve(name)

    def is_free(self, name: tree.Name, bound: Collection[str]) -> bool:
        """Whether a name can be that of a scene's path. Functions of ours do not count, since we may add more."""
        module, primitive = self._project.home(name), PRIMITIVES.get(name.id)
        declared = name.id in bound or (module is not None and name.id in module.names)
        return not declared and (primitive is None or primitive.parameters is not None)


def stated_type(annotation: tree.Expr) -> Type | Diagnostic:
    text, kinds = annotation.span.compact, [*FIELDS, FORMULA]
    try:
        return named_type(text.replace(" ", ""))
    except InputError:
        advice = f"A type is a unit such as `m/s`, `1` for a plain number, or one of {listing(kinds, 'or')}."
        return misspelt("E101", f"unknown type `{text}`", annotation.span, kinds, advice)


def _unknown(name: tree.Name, visible: Iterable[str]) -> Diagnostic:
    span, message = name.span, f"unknown name `{name.id}`"
    if name.id in COLLECTIONS:
        return Diagnostic("E203", f"`{name.id}` is a collection", span, f"Range over it: `forall a in {name.id}: ...`.")
    if name.id in FIELDS["agent"] and len(name.id) > 1:
        return Diagnostic("E101", f"{message}; did you mean `ego.{name.id}`?", span, repairs=(f"ego.{name.id}",))
    if name.id == "target":
        return Diagnostic(
            "E101", f'{message}; for the scene\'s path, write `path("target")`', span, repairs=('path("target")',)
        )
    line_start = span.start - span.column + 1
    if split := re.search(
        rf"[0-9] ?({UNIT_PATTERN} */ *)$", span.source.text[max(line_start, span.start - 40) : span.start]
    ):
        written = Span(span.source, span.start - len(split[1]), span.end)
        if unit := unit_spelling(written.text.replace(" ", "")):
            advice = "A unit has no spaces inside it." if " " in written.text else ""
            return Diagnostic(
                "E101", f"unknown unit `{written.text}`; did you mean `{unit}`?", written, advice, (unit,)
            )
    advice = f"Define it with `let {name.id} = ...`. Only a path, which the scene supplies, needs no definition."
    finding = misspelt("E101", message, span, [*visible, *CONSTANTS, *LOOKUPS, *keywords()])
    return finding if finding.repairs else Diagnostic("E101", message, span, advice)
