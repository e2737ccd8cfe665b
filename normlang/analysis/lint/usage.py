"""Definitions and `# noqa` comments that do nothing."""

import re
from collections import Counter
from collections.abc import Iterator

from normlang.analysis.checker import Checker
from normlang.analysis.modules import is_let, standard_library
from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic
from normlang.syntax.lexer import comments
from normlang.syntax.source import Source, Span

_NOQA = re.compile(r"#\s*noqa\b(?:\s*:\s*(?P<codes>[a-z]\d+(?:[\s,]+[a-z]\d+)*))?", re.IGNORECASE)


def unused_definitions(checker: Checker) -> Iterator[Diagnostic]:
    """Only in the root file, and only if it has rules: any other file is a library."""
    project = checker.project
    if not any(isinstance(statement, tree.Rule) for statement in project.root.statements):
        return
    used = set(checker.evaluator.names.targets.values())
    # An error can stop the checker before it reaches a name, so then any mention counts.
    unchecked = [statement.span.compact for statement in project.statements] if checker.errors else []
    mentions = Counter(re.findall(r"\w+", " ".join(unchecked)))
    for statement in project.root.statements:
        if isinstance(statement, tree.Definition) and statement not in used and mentions[statement.name.id] < 2:
            name = statement.name.id
            advice = "Use it or remove it."
            if is_let(statement):
                advice += f" A `let` does not change a parameter's default: pass it, as in `f({name})`."
            elif name in standard_library():
                advice += f" The library's other definitions keep their own `{name}`."
            yield Diagnostic("W101", f"`{name}` is never used", statement.name.span, advice)


def apply_suppressions(checker: Checker, warnings: list[Diagnostic]) -> list[Diagnostic]:
    """`warnings` without those that a comment on one of their lines names, plus one for each idle comment."""
    by_line: dict[tuple[Source, int, str], list[Diagnostic]] = {}
    for warning in warnings:
        span = warning.span
        for line in range(span.line, span.source.position(span.end)[0] + 1):
            by_line.setdefault((span.source, line, warning.code), []).append(warning)
    suppressed, idle = set(), []
    for source in checker.project.modules:
        for comment in comments(source):
            if (noqa := _NOQA.search(comment.text)) is None:
                continue
            span = Span(source, comment.start + noqa.start(), comment.start + noqa.end())
            codes = re.findall(r"\w+", (noqa["codes"] or "").upper())
            if not codes:
                idle.append(Diagnostic("W102", "`noqa` needs the codes to suppress, as in `# noqa: W101`", span))
            for code in codes:
                matched = by_line.get((source, span.line, code), [])
                suppressed.update(matched)
                if code.startswith("E"):
                    idle.append(Diagnostic("W102", f"{code} is an error, so it cannot be suppressed", span))
                elif not matched and not checker.errors and source is checker.project.root.source:
                    repairs = ("",) if len(codes) == 1 and span == comment else ()
                    idle.append(Diagnostic("W102", f"there is no {code} here to suppress", span, repairs=repairs))
    return [warning for warning in warnings if warning not in suppressed] + idle
