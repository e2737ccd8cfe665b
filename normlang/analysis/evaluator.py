"""Resolves names, expands definitions and checks types, in one pass from syntax to nodes.

A definition is first checked on its own, with stand-ins for its parameters, so that its errors are reported once,
where they are. What only goes wrong for certain arguments is reported at the call.
"""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from normlang.analysis import calls, operators
from normlang.analysis.graph import Graph
from normlang.analysis.modules import Project
from normlang.analysis.names import CONSTANTS, LOOKUPS, Resolver, stated_type
from normlang.analysis.primitives import ANY, COLLECTIONS, Primitive
from normlang.analysis.rules import Node
from normlang.analysis.values import (
    ANY_UNIT,
    FORMULA,
    PLACEHOLDER,
    TEXT,
    UNKNOWN,
    Type,
    Value,
    describe,
    error,
    known,
    named_type,
    require,
)
from normlang.syntax import tree
from normlang.syntax.diagnostics import Diagnostic, RuleError, listing, misspelt
from normlang.syntax.parser import MAX_NESTING
from normlang.units import ONE, SECOND

MAX_EVALUATIONS = 20_000
"""Of expressions, while definitions are expanded. Each character of the files allows two more."""
MAX_QUANTIFIERS = 4

_NOTHING = Node(UNKNOWN)


@dataclass(frozen=True)
class Scope:
    locals: Mapping[str, Value] = field(default_factory=dict)
    quantifiers: int = 0
    caller: tree.Call | None = None
    """The outermost call that is being expanded."""


class Evaluator:
    def __init__(self, project: Project, overrides: Mapping[tree.Definition, tree.Expr]) -> None:
        self.names, self.graph, self._overrides = Resolver(project), Graph(), overrides
        self.diagnostics: list[Diagnostic] = []
        self.values: dict[tree.Expr, Value] = {}
        """Of each expression where it is written, for the linter and the editor."""
        self._checked: dict[tree.Definition, Value | None] = {}
        self._checking: list[tree.Definition] = []
        self._types: dict[tree.Parameter, Type] = {}
        self._expanded: dict[Hashable, Value] = {}
        self._depth = 0
        self._evaluations_left = MAX_EVALUATIONS + 2 * sum(len(source.text) for source in project.modules)

    def evaluate(self, expr: tree.Expr, scope: Scope, wanted: Type = UNKNOWN, reason: str = "") -> Value:
        """The value of `expr`. An error is recorded, not raised, and gives a value of unknown type."""
        self._depth += 1
        try:
            self._spend(expr)
            if wanted == "path" and isinstance(expr, tree.Name) and self.names.is_free(expr, scope.locals):
                value = self.graph.value(expr, "path", "path", value=expr.id)
            else:
                value = self._dispatch(expr, scope)
            value = Value(value.node, value.type, expr)
            if scope.caller is None:
                self.values[expr] = value
            return value if wanted == UNKNOWN else require(value, wanted, reason)
        except RuleError as problem:
            self.diagnostics += [_at_caller(finding, scope.caller) for finding in problem.diagnostics]
            return Value(_NOTHING, UNKNOWN, expr)
        finally:
            self._depth -= 1

    def _spend(self, expr: tree.Expr) -> None:
        self._evaluations_left -= 1
        if self._evaluations_left == 0:
            raise error("E002", "the definitions expand to far more than the file's own size", expr.span)
        if self._evaluations_left < 0:
            raise RuleError
        if self._depth > MAX_NESTING:
            raise error("E002", f"definitions and expressions are nested more than {MAX_NESTING} deep", expr.span)

    def _dispatch(self, expr: tree.Expr, scope: Scope) -> Value:
        match expr:
            case tree.Name():
                return self._name(expr, scope)
            case tree.Number():
                return operators.literal(self.graph, expr)
            case tree.Call():
                return self._call(expr, scope)
            case tree.Field():
                return operators.field(self.graph, expr, self.evaluate(expr.owner, scope))
            case tree.Operation():
                return operators.operation(self.graph, expr, self._all(expr.operands, scope))
            case tree.Comparison():
                return operators.comparison(self.graph, expr, self._all(expr.operands, scope))
            case tree.Temporal():
                bounds = (expr.window.start, expr.window.end) if expr.window else ()
                window = [self.evaluate(bound, scope, SECOND, "a window's bounds are times") for bound in bounds]
                operands = self._all(expr.operands, scope)
                known(*window)
                return operators.temporal(self.graph, expr, operands, window)
            case tree.Quantifier():
                return self._quantifier(expr, scope)
            case tree.Group():
                return self.evaluate(expr.inner, scope)
        assert isinstance(expr, tree.Text)
        return self.graph.value(expr, TEXT, TEXT, value=expr.value)

    def _all(self, exprs: Sequence[tree.Expr], scope: Scope) -> list[Value]:
        return [self.evaluate(expr, scope) for expr in exprs]

    def _quantifier(self, expr: tree.Quantifier, scope: Scope) -> Value:
        name, binder = expr.collection.id, (scope.quantifiers, expr.collection.id)
        if name not in COLLECTIONS:
            advice = f"The collections are {listing(COLLECTIONS)}."
            raise RuleError(misspelt("E101", f"unknown collection `{name}`", expr.collection.span, COLLECTIONS, advice))
        if scope.quantifiers == MAX_QUANTIFIERS:
            raise error("E002", f"quantifiers may be nested at most {MAX_QUANTIFIERS} deep", expr.span)
        member = self.values[expr.variable] = self.graph.value(expr.variable, COLLECTIONS[name], "var", value=binder)
        inner = Scope({**scope.locals, expr.variable.id: member}, scope.quantifiers + 1, scope.caller)
        body = require(self.evaluate(expr.body, inner), FORMULA, f"`{expr.op}` needs a condition")
        return self.graph.value(expr, ONE if expr.op == "count" else FORMULA, expr.op, (body.node,), binder)

    def _name(self, name: tree.Name, scope: Scope) -> Value:
        if name.id in scope.locals:
            return scope.locals[name.id]
        target = self.names.resolve(name, scope.locals)
        if target is None and name.id in CONSTANTS:
            return self.graph.value(name, CONSTANTS[name.id][1], "const", value=CONSTANTS[name.id][0])
        if target is None or target.parameters is not None:
            usage = f"It is called as `{calls.signature(target)}`." if target else LOOKUPS[name.id]
            raise error("E204", f"`{name.id}` needs parentheses", name.span, usage, [f"{name.id}()"])
        if isinstance(target, Primitive):
            return self.graph.value(name, named_type(target.result), name.id)
        return self._sound(target, name)

    def check(self, definition: tree.Definition) -> Value | None:
        """The value of a definition's body, with stand-ins for its parameters; None if it has an error."""
        if definition not in self._checked:
            errors = len(self.diagnostics)
            self._checking.append(definition)
            value = self.evaluate(definition.body, self._stand_ins(definition))
            if (override := self._overrides.get(definition)) is not None:
                wanted = UNKNOWN if value.type == ANY_UNIT else value.type
                value = self.evaluate(override, Scope(), wanted, f"`{definition.name.id}` is {describe(value.type)}")
            self._checking.pop()
            self._checked[definition] = value if len(self.diagnostics) == errors else None
        return self._checked[definition]

    def unitless_parameters(self, definition: tree.Definition) -> list[str]:
        self.check(definition)
        return [p.name.id for p in definition.parameters or () if self._types[p] in (ONE, UNKNOWN)]

    def _sound(self, definition: tree.Definition, mention: tree.Name) -> Value:
        if definition in self._checking:
            cycle = [other.name.id for other in (*self._checking[self._checking.index(definition) :], definition)]
            message = f"`{mention.id}` is defined in terms of itself: {' -> '.join(cycle)}"
            advice = "Definitions are expanded in place, so they cannot be recursive."
            raise error("E104", message, mention.span, advice)
        if (value := self.check(definition)) is None:
            raise RuleError
        return value

    def _stand_ins(self, definition: tree.Definition) -> Scope:
        stand_ins: dict[str, Value] = {}
        for parameter in definition.parameters or ():
            name = parameter.name
            if name.id in stand_ins:
                self.diagnostics.append(Diagnostic("E102", f"there is already a parameter `{name.id}`", name.span))
            type = stated_type(parameter.type) if parameter.type else UNKNOWN
            if isinstance(type, Diagnostic):
                self.diagnostics.append(type)
                type = UNKNOWN
            if parameter.default:
                default = self.evaluate(parameter.default, Scope(dict(stand_ins)), type)
                type = default.type if type == UNKNOWN and default.type != ANY_UNIT else type
            self._types[parameter] = type
            stand_ins[name.id] = self.values[name] = self.graph.value(name, type, PLACEHOLDER, value=name)
        return Scope(stand_ins)

    def _call(self, call: tree.Call, scope: Scope) -> Value:
        name = call.callee
        try:
            target = self.names.resolve_callee(name)
        except RuleError:  # the arguments may have errors of their own, but a bare name could be a path
            self._all([a.value for a in call.arguments if not isinstance(a.value, tree.Name)], scope)
            raise
        if target is None and name.id in LOOKUPS:
            argument = calls.bind(call, ["name"], (), f'{name.id}("name")')["name"]
            return calls.look_up(self.graph, call, self.evaluate(argument, scope))
        if target is None or target.parameters is None:
            raise error("E204", f"`{name.id}` is a value, so it takes no parentheses", call.span, repairs=[name.id])
        if isinstance(target, Primitive):
            return self._call_primitive(call, target, scope)
        return self._call_definition(call, target, scope)

    def _call_primitive(self, call: tree.Call, primitive: Primitive, scope: Scope) -> Value:
        parameters = list(primitive.parameters or ())
        if primitive.variadic:
            parameters += [replace(parameters[-1], name=f"#{i}") for i in range(len(parameters), len(call.arguments))]
        optional = [parameter.name for parameter in parameters if parameter.default]
        given = calls.bind(call, [parameter.name for parameter in parameters], optional, calls.signature(primitive))
        arguments = {}
        for parameter in parameters:
            wanted = UNKNOWN if parameter.type == ANY else named_type(parameter.type)
            if parameter.name in given:
                arguments[parameter.name] = self._argument(call, parameter.name, given[parameter.name], scope, wanted)
            else:
                arguments[parameter.name] = self.evaluate(calls.default(parameter.default or ""), Scope(), wanted)
        known(*arguments.values())
        return calls.apply(self.graph, call, primitive, arguments)

    def _call_definition(self, call: tree.Call, definition: tree.Definition, scope: Scope) -> Value:
        parameters = {parameter.name.id: parameter for parameter in definition.parameters or ()}
        self._sound(definition, call.callee)
        optional = [name for name, parameter in parameters.items() if parameter.default]
        given = calls.bind(call, list(parameters), optional, calls.signature(definition))
        arguments: dict[str, Value] = {}
        inner = Scope(arguments, scope.quantifiers, scope.caller or call)
        for name, parameter in parameters.items():
            if name in given:
                arguments[name] = self._argument(call, name, given[name], scope, self._types[parameter])
            elif parameter.default:
                arguments[name] = self.evaluate(parameter.default, inner, self._types[parameter])
        known(*arguments.values())
        key = (definition, scope.quantifiers, *((value.node, value.type) for value in arguments.values()))
        if key not in self._expanded:
            known(value := self.evaluate(definition.body, inner))
            self._expanded[key] = value
        return self._expanded[key]

    def _argument(self, call: tree.Call, name: str, expr: tree.Expr, scope: Scope, wanted: Type) -> Value:
        return self.evaluate(expr, scope, wanted, f"`{call.callee.id}` needs {describe(wanted)} for `{name}`")


def _at_caller(finding: Diagnostic, caller: tree.Call | None) -> Diagnostic:
    if caller is None:
        return finding
    message = f"in this call of `{caller.callee.id}`, {finding.message}"
    return Diagnostic(finding.code, message, caller.span, f"That is at {finding.span}.")
