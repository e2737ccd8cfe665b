"""What an editor can ask about a place in a rule file."""

from itertools import pairwise, takewhile

from normlang.analysis.calls import signature
from normlang.analysis.checker import Checker
from normlang.analysis.lint import lint
from normlang.analysis.modules import Project
from normlang.analysis.primitives import Primitive
from normlang.analysis.values import UNKNOWN, Value, describe
from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic
from normlang.syntax.source import Source, Span


class Document:
    """One version of a file, which may be unsaved and half typed."""

    def __init__(self, source: Source) -> None:
        self.source = source
        self.project = Project(source)
        self.checker = Checker(self.project)
        self.findings = [shown for finding in lint(self.checker) if (shown := self._in_this_file(finding))]

    def _in_this_file(self, finding: Diagnostic) -> Diagnostic | None:
        """An error in a used file is shown on the `use` that leads to it."""
        if finding.span.source is self.source:
            return finding
        for use, module in self.project.root.uses.items():
            sources = {other.source for other in (module, *module.below)}
            if finding.severity == "error" and finding.span.source in sources:
                return Diagnostic(finding.code, f"{finding.span}: {finding.message}", use.path.span)
        return None

    def enclosing(self, offset: int) -> list[tree.Statement | tree.Expr]:
        """The statement at `offset` and its parts there, outermost first."""
        path: list[tree.Statement | tree.Expr] = []
        parts: list[tree.Statement | tree.Expr] = [*self.project.root.statements]
        while around := [part for part in parts if part.span.start <= offset <= part.span.end]:
            path.append(around[-1])
            parts = [*tree.children(around[-1])]
        return path

    def hover(self, offset: int) -> tuple[Span, str] | None:
        """Markdown about the innermost expression at `offset`: its signature, unit and documentation."""
        evaluator = self.checker.evaluator
        path = self.enclosing(offset)
        if len(path) == 2 and isinstance(path[0], tree.Definition) and path[1] is path[0].name:
            return path[1].span, about(path[0], evaluator.check(path[0]))
        for outer, expr in reversed(list(pairwise(path))):
            if isinstance(expr, tree.Name) and expr in evaluator.names.targets:
                whole = outer if isinstance(outer, tree.Call) else expr
                return expr.span, about(evaluator.names.targets[expr], evaluator.values.get(whole))
            if isinstance(expr, tree.Expr) and (value := evaluator.values.get(expr)) and value.type != UNKNOWN:
                return expr.span, _meaning(value)
        return None

    def definition(self, offset: int) -> Span | None:
        """Where the name, level or file at `offset` is declared."""
        if len(around := self.enclosing(offset)) < 2:
            return None
        name = around.pop()
        if isinstance(around[0], tree.Use) and (module := self.project.root.uses.get(around[0])):
            return Span(module.source, 0, 0)
        if not isinstance(name, tree.Name):
            return None
        if target := self.checker.evaluator.names.targets.get(name):
            return target.name.span if isinstance(target, tree.Definition) else None
        candidates: list[tree.Name] = []
        if isinstance(around[0], tree.Rule) and around[0].level is name:
            orders = [statement for statement in self.project.statements if isinstance(statement, tree.Priority)]
            candidates = [level for order in orders for level in order.levels]
        elif name in self.checker.evaluator.values:
            for part in around:
                if isinstance(part, tree.Definition):
                    candidates += [parameter.name for parameter in part.parameters or ()]
                elif isinstance(part, tree.Quantifier):
                    candidates.append(part.variable)
        return next((candidate.span for candidate in reversed(candidates) if candidate.id == name.id), None)


def about(target: tree.Definition | Primitive, value: Value | None = None) -> str:
    """Markdown. A definition's documentation is the block of comments just above it."""
    if isinstance(target, Primitive):
        doc = target.doc
    else:
        above = reversed(target.span.source.lines[: target.span.line - 1])
        block = list(takewhile(lambda line: line.startswith("#"), map(str.strip, above)))
        doc = "\n".join(line.lstrip("# ") for line in reversed(block))
    meaning = _meaning(value) if value and value.type != UNKNOWN else ""
    return "\n\n".join(filter(None, [f"```normlang\n{signature(target)}\n```", meaning, doc]))


def _meaning(value: Value) -> str:
    kind = describe(value.type)
    if value.node.op == "const":
        kind += f": {value.node.number:.6g} {value.node.unit}".rstrip()
    elif value.node.op in ("ge", "gt") and value.node.unit:
        kind += f" whose margin is in {value.node.unit}"
    return kind[0].upper() + kind[1:] + "."
