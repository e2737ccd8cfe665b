"""Finds mistakes in rule files without running them. Errors come from the checker, and warnings from here."""

from collections.abc import Sequence

from normlang.analysis.checker import Checker
from normlang.analysis.lint import bounds, readings, steering, usage
from normlang.syntax.diagnostics import Diagnostic, in_order


def lint(checker: Checker, select: Sequence[str] = (), ignore: Sequence[str] = ()) -> list[Diagnostic]:
    """Every error, and the warnings whose codes are selected, not ignored, and not suppressed by a comment.

    `select` and `ignore` hold prefixes of codes. The longest one that matches decides; `ignore` wins a tie.
    """

    def longest(prefixes: Sequence[str], code: str) -> int:
        return max((len(prefix) for prefix in prefixes if code.startswith(prefix)), default=-1)

    warnings = [
        *usage.unused_definitions(checker),
        *readings.check(checker),
        *steering.check(checker),
        *bounds.check(checker),
    ]
    kept = usage.apply_suppressions(checker, warnings)
    return in_order([*checker.errors, *(w for w in kept if longest(select or [""], w.code) > longest(ignore, w.code))])
