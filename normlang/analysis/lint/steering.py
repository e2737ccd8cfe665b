"""Rules that guidance cannot act on, or would act on in a way that their author did not intend."""

from collections.abc import Iterator
from functools import lru_cache

from normlang.analysis.checker import Checker
from normlang.analysis.primitives import PRIMITIVES
from normlang.analysis.rules import FUTURE, OF_THE_EGO, WHOLE_PLAN, Node, Rule
from normlang.analysis.values import quoted
from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic, listing

_NO_GRADIENT = {"count", "initial", *(name for name, primitive in PRIMITIVES.items() if primitive.result == "flag")}
_LOOKS_AHEAD = {*FUTURE, *WHOLE_PLAN}


def check(checker: Checker) -> Iterator[Diagnostic]:
    lowest = max((checker.rank(rule) for rule in checker.rules.values()), default=0)
    for statement, rule in checker.rules.items():
        yield from _unsteerable(statement, rule)
        if rule.objective and rule.within is None and checker.rank(rule) < lowest and _steers(rule.body, later=False):
            yield _starving(statement, rule, checker)
    for item in checker.project.statements:
        if isinstance(item, tree.Rule | tree.Definition):
            yield from _escapes(item.body, checker, None if isinstance(item, tree.Definition) else False)


@lru_cache(maxsize=4096)
def _steers(node: Node, later: bool) -> bool:
    """Whether the plan has a gradient through `node`, judged at the plan's rows if `later`, and else at t = 0."""
    if node.op in _NO_GRADIENT or (node.op == "field" and node.value in ("length", "width", "speed_limit")):
        return False
    later = later or node.op in _LOOKS_AHEAD
    return later if node.op in OF_THE_EGO else any(_steers(arg, later) for arg in node.args)


def _looks_ahead(node: Node) -> bool:
    return any(part.op in _LOOKS_AHEAD for part in node.walk())


def _unsteerable(statement: tree.Rule, rule: Rule) -> Iterator[Diagnostic]:
    body, span = statement.body, statement.body.span
    parts = rule.body.args if rule.body.op == "and" else (rule.body,)
    stuck = [
        part
        for part in parts
        if _steers(part, later=True) and not _steers(part, later=False) and not _looks_ahead(part)
    ]
    if stuck and rule.objective:
        written = body.operands[0].span.text if isinstance(body, tree.Operation) else None
        message = "this objective is judged only at t = 0, which no plan can change"
        advice = "Reduce it over the plan with `mean`, `lowest`, `highest` or `final`."
        yield Diagnostic("W301", message, span, advice, (f"minimize mean({written})",) if written else ())
    elif stuck or not (rule.objective or _looks_ahead(rule.body) or rule.body.op == "const"):
        whole = not _looks_ahead(rule.body)
        what = "this constraint" if whole else f"`{stuck[0].text}`"
        message = f"{what} has no `always`, `eventually` or `until`, so it is judged only at t = 0"
        advice = "No plan can change the present. Put `always` or `eventually` in front of it."
        repairs = (f"always {span.text}", f"eventually {span.text}") if whole else ()
        yield Diagnostic("W301", message, span, advice, repairs)
    elif not _steers(rule.body, later=False):
        advice = (
            "It can be checked, but only flags, counts, other agents and the past decide it.\n"
            "Bound a signal of the ego's, such as `gap(a)`, `distance_to(l)` or `ego.speed`, outside `given`."
        )
        yield Diagnostic("W302", "guidance has nothing to steer by in this rule", span, advice)


def _escapes(expr: tree.Expr, checker: Checker, later: bool | None) -> Iterator[Diagnostic]:
    """Premises with a gradient. In a definition `later` starts as None: it is up to the caller."""
    value = checker.evaluator.values.get(expr)
    if value is None or value.node.op in _NO_GRADIENT:
        return
    if isinstance(expr, tree.Operation) and expr.op == "implies":
        premise, consequence = (checker.evaluator.values[operand] for operand in expr.operands)
        if _steers(premise.node, not _looks_ahead(consequence.node) if later is None else later):
            message = f"guidance can escape this rule by making {quoted(premise.expr)} false"
            advice = "Wrap the condition in `given(...)`, so that only what it implies is steered."
            repair = f"given({tree.bare(premise.expr).span.text})"
            yield Diagnostic("W303", message, premise.expr.span, advice, (repair,))
    for child in tree.children(expr):
        yield from _escapes(child, checker, (isinstance(expr, tree.Temporal) and expr.op in FUTURE) or later)


def _starving(statement: tree.Rule, rule: Rule, checker: Checker) -> Diagnostic:
    below = dict.fromkeys(other.level for other in checker.rules.values() if checker.rank(other) > checker.rank(rule))
    message = f"this objective is never satisfied, so it leaves almost no room for {listing(below)}"
    example = f"within 1 {rule.body.unit}".rstrip()
    advice = f"Say how much lower levels may worsen it, as in `{example}`, or move it to the lowest level."
    return Diagnostic("W304", message, statement.body.span, advice)
