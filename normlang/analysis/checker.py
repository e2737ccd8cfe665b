"""Checks a project's statements, and gives its rules their levels, names, weights and tolerances."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from normlang.analysis.evaluator import Evaluator, Scope
from normlang.analysis.modules import OVERRIDES, Project, is_let
from normlang.analysis.primitives import PRIMITIVES
from normlang.analysis.rules import FUTURE, PAST, WHOLE_PLAN, Rule
from normlang.analysis.values import (
    FORMULA,
    OBJECTIVE,
    Value,
    constant,
    describe,
    error,
    number,
    quoted,
    require,
)
from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic, RuleError, listing, misspelt
from normlang.syntax.parser import parse_let
from normlang.syntax.source import Span
from normlang.units import ONE, Unit

DEFAULT_LEVELS = ("safety", "traffic", "comfort")


class Checker:
    """Construction does the work. `rules` has those without errors."""

    def __init__(self, project: Project, overrides: Mapping[str, str] | None = None) -> None:
        self.project = project
        self._errors: list[Diagnostic] = []
        self.evaluator = Evaluator(project, self._overrides(overrides or {}))
        self.levels = self._levels()
        self.rules: dict[tree.Rule, Rule] = {}
        for statement in project.statements:
            if isinstance(statement, tree.Definition):
                self.evaluator.check(statement)
        for statement, name in self._names().items():
            try:
                self.rules[statement] = self._rule(statement, name)
            except RuleError as problem:
                self._errors += problem.diagnostics

    @property
    def errors(self) -> list[Diagnostic]:
        return [*self.project.diagnostics, *self.evaluator.diagnostics, *self._errors]

    def rank(self, rule: Rule) -> int:
        """0 for the highest level."""
        return self.levels.index(rule.level) if rule.level in self.levels else 0

    def _overrides(self, texts: Mapping[str, str]) -> dict[tree.Definition, tree.Expr]:
        lets = {name: d for name, d in self.project.root.names.items() if isinstance(d, tree.Definition) and is_let(d)}
        overrides = {}
        for name, text in texts.items():
            line = Span.of(f"let {name} = {text}", OVERRIDES)
            if name not in lets:
                span, advice = Span(line.source, 4, 4 + len(name)), f"The names that can be set are: {listing(lets)}."
                self._errors.append(misspelt("E106", f"there is no `let {name}` to set", span, lets, advice))
                continue
            try:
                overrides[lets[name]] = parse_let(line)
            except RuleError as problem:
                self._errors += problem.diagnostics
        return overrides

    def _levels(self) -> tuple[str, ...]:
        """The root's, or else those of the files below it, which must then agree. Empty if they did not parse."""
        if any(isinstance(s, tree.Broken) and s.keyword == "priority" for s in self.project.statements):
            return ()
        declared = [statement for statement in self.project.statements if isinstance(statement, tree.Priority)]
        if not declared:
            return () if self.project.root.incomplete else DEFAULT_LEVELS
        modules = {statement: self.project.modules[statement.span.source] for statement in declared}
        overruled = {module for above in set(modules.values()) for module in above.below}
        first, *others = [statement for statement in declared if modules[statement] not in overruled]
        levels = tuple(level.id for level in first.levels)
        for other in others:
            if modules[other] is modules[first] or tuple(level.id for level in other.levels) != levels:
                advice = "Keep one `priority`, in the root file."
                self._errors.append(
                    Diagnostic("E102", f"the levels are already set, at {first.span}", other.span, advice)
                )
        self._refuse_repeats(list(first.levels), "a level")
        return levels

    def _refuse_repeats(self, names: list[tree.Name], what: str) -> None:
        first: dict[str, tree.Name] = {}
        for name in names:
            if first.setdefault(name.id, name) is not name:
                message = f"there is already {what} called `{name.id}`, at {first[name.id].span}"
                self._errors.append(Diagnostic("E102", message, name.span))

    def _names(self) -> dict[tree.Rule, str]:
        """An unnamed rule is called after the definition that it calls, or else its level, and numbered if need be."""
        statements = [statement for statement in self.project.statements if isinstance(statement, tree.Rule)]
        self._refuse_repeats([statement.name for statement in statements if statement.name], "a rule")
        names = {statement: statement.name.id for statement in statements if statement.name}
        taken, counts = set(names.values()), Counter[str]()
        for statement in statements:
            called = self._called(statement)
            stem = called.name.id if called else statement.level.id
            while statement not in names:
                counts[stem] += 1
                if (name := stem if counts[stem] == 1 else f"{stem}_{counts[stem]}") not in taken:
                    names[statement] = name
                    taken.add(name)
        return {statement: names[statement] for statement in statements}

    def _called(self, statement: tree.Rule) -> tree.Definition | None:
        body = tree.bare(statement.body)
        target = self.project.lookup(body.callee) if isinstance(body, tree.Call) else None
        return target if isinstance(target, tree.Definition) else None

    def _rule(self, statement: tree.Rule, name: str) -> Rule:
        level = statement.level
        if self.levels and level.id not in self.levels:
            advice = f"The levels are {' > '.join(self.levels)}. Declare others with `priority`."
            self._errors.append(misspelt("E103", f"unknown level `{level.id}`", level.span, self.levels, advice))
        weights = [self._weight(argument) for argument in statement.weights]
        scale = weights[0] if weights and statement.weights[0].name is None else 1.0
        body = self.evaluator.evaluate(self._with_settings(statement), Scope())
        if body.type != OBJECTIVE:
            require(body, FORMULA, "a rule is a condition or starts with `minimize`")
        for node in body.node.walk(skip=(*FUTURE, *PAST, *WHOLE_PLAN)):
            if node.op in FUTURE and node.window[1] == 0:
                advice = "For the present, leave out the operator."
                raise error(
                    "E301",
                    f"this window is empty: `{node.op}` judges only the plan's rows, after t = 0",
                    body.expr.span,
                    advice,
                )
        within = self._tolerance(statement.within, body) if statement.within else None
        if scale is None:
            raise RuleError
        return Rule(name, level.id, body.node, body.type == OBJECTIVE, scale, within, statement.span.compact)

    def _weight(self, argument: tree.Argument) -> float | None:
        try:
            value = self.evaluator.evaluate(argument.value, Scope())
            weight = constant(require(value, ONE, "a weight has no unit"), "a weight")
            if weight < 0:
                raise error(
                    "E302", "a weight cannot be negative", argument.value.span, "It would reward breaking the rule."
                )
            if weight == 0 and argument.name is None:
                raise error(
                    "E302", "a rule's weight must be above 0", argument.span, "To switch it off, comment it out."
                )
        except RuleError as problem:
            self._errors += problem.diagnostics
            return None
        return weight

    def _with_settings(self, statement: tree.Rule) -> tree.Expr:
        """The body, with `weight xy=1` passed on to the definition that it calls."""
        call, called = tree.bare(statement.body), self._called(statement)
        if isinstance(call, tree.Call) and not called and call.callee.id not in PRIMITIVES:
            return call  # its own error says enough
        known = self.evaluator.unitless_parameters(called) if called else []
        advice = "A named weight sets a unitless parameter of the definition that a rule calls. "
        advice += f"This one has {listing(known)}." if known else "To scale this rule, write `weight 2`."
        settings = []
        for setting in statement.weights:
            if setting.name and setting.name.id in known:
                settings.append(setting)
            elif name := setting.name:
                self._errors.append(misspelt("E303", f"unknown weight `{name.id}`", name.span, known, advice))
        if settings and isinstance(call, tree.Call):
            return replace(call, arguments=(*call.arguments, *settings))
        return statement.body

    def _tolerance(self, expr: tree.Expr, body: Value) -> float:
        value = number(self.evaluator.evaluate(expr, Scope()))
        measured = [body.node] if body.type == OBJECTIVE else list(body.node.comparisons())
        units = [unit for node in measured if isinstance(unit := self.evaluator.graph.units[node], Unit)]
        if units and value.type not in units:
            what = "the objective" if body.type == OBJECTIVE else "the rule's margin"
            require(value, units[-1], f"{what} is {describe(units[-1])}")
        if (tolerance := constant(value, "a tolerance")) < 0:
            raise error("E206", f"a tolerance cannot be negative, but {quoted(expr)} is", expr.span)
        return tolerance
