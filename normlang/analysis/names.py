"""Names that are neither defined in a file nor in the table of primitives, and names that mean nothing."""

import math
import re
from collections.abc import Iterable

from normlang.analysis.primitives import COLLECTIONS, FIELDS
from normlang.analysis.values import ANY_UNIT, FORMULA, Type
from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic, misspelt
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


def unknown_name(name: tree.Name, visible: Iterable[str]) -> Diagnostic:
    span, message = name.span, f"unknown name `{name.id}`"
    if name.id in COLLECTIONS:
        return Diagnostic("E203", f"`{name.id}` is a collection", span, f"Range over it: `forall a in {name.id}: ...`.")
    if name.id in FIELDS["agent"] and len(name.id) > 1:
        return Diagnostic("E101", f"{message}; did you mean `ego.{name.id}`?", span, repairs=(f"ego.{name.id}",))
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
    advice = f"Define it with `let {name.id} = ...`. A name may go undeclared only where a path is expected."
    finding = misspelt("E101", message, span, [*visible, *CONSTANTS, *LOOKUPS, *keywords()])
    return finding if finding.repairs else Diagnostic("E101", message, span, advice)
