"""What could be typed next. It reads the text before the cursor, since a half-typed statement does not parse."""

import re
from dataclasses import dataclass

from normlang.analysis.calls import signature
from normlang.analysis.modules import standard_library
from normlang.analysis.names import CONSTANTS, LOOKUPS
from normlang.analysis.primitives import COLLECTIONS, FIELDS, PRIMITIVES, Primitive
from normlang.lsp.document import Document, about
from normlang.syntax import tree
from normlang.syntax.lexer import comments, keywords

_STATEMENTS = ("priority", "use", "let", "def")
_UNITS = ("m", "cm", "km", "ft", "s", "ms", "m/s", "km/h", "mph", "m/s^2", "m/s^3", "rad", "deg", "rad/s", "deg/s")
_JOINING = ("and", "or", "implies", "until", "since", "weight", "within")


@dataclass(frozen=True)
class Completion:
    label: str
    kind: str
    """The name of a CompletionItemKind."""
    detail: str = ""
    documentation: str = ""


def complete(document: Document, offset: int) -> list[Completion]:
    if any(comment.start < offset <= comment.end for comment in comments(document.source)):
        return []
    starts = [statement.span.start for statement in document.project.root.statements if statement.span.start <= offset]
    typed = document.source.text[max(starts, default=offset) : offset]
    before = re.sub(r"\b[^\W\d]\w*\Z", "", typed[-2000:])
    if not before or before.endswith("\n"):
        return _words(document.checker.levels, "EnumMember") + _words(_STATEMENTS, "Keyword")
    if re.search(r"(?<![\w.])[\d.]*\d\.?\Z", before):
        return []
    if before.endswith("."):
        fields = FIELDS.get(_owner_type(before, document), {})
        return [Completion(name, "Field", unit) for name, unit in fields.items()]
    if re.search(r"\bin\s+\Z", before):
        return [Completion(name, "Variable", f"each is a {member}") for name, member in COLLECTIONS.items()]
    if re.search(r"(?<![\w.^])[\d.]*\d \Z", before):
        return _words(_UNITS, "Unit") + _words(_JOINING, "Keyword")
    return _names(before, document)


def _words(words: tuple[str, ...], kind: str) -> list[Completion]:
    return [Completion(word, kind) for word in words]


def _locals(before: str) -> dict[str, str]:
    """The parameters and quantified variables so far, with their types where those are stated."""
    header = re.match(r"def\s+\w+\s*(\([^)]*)", before)
    parameters = re.findall(r"[(,]\s*(\w+)\s*(?::\s*([\w/^]+))?", header[1]) if header else []
    bound = re.findall(r"\b(?:forall|exists|count)\s+(\w+)\s+in\s+(\w+)", before)
    return dict(parameters) | {name: COLLECTIONS.get(collection, "") for name, collection in bound}


def _owner_type(before: str, document: Document) -> str:
    """The type of what stands before a final dot. When in doubt it is an agent, whose fields include a path's."""
    name = re.split(r"\W", before[:-1])[-1]
    definition = document.project.root.names.get(name)
    if stated := _locals(before).get(name):
        return stated
    if isinstance(definition, tree.Definition) and (value := document.checker.evaluator.check(definition)):
        return str(value.type)
    return PRIMITIVES[name].result if name in PRIMITIVES else "agent"


def _names(before: str, document: Document) -> list[Completion]:
    visible = {**PRIMITIVES, **standard_library(), **document.project.root.names}
    return [
        *(Completion(name, "Variable", type) for name, type in _locals(before).items()),
        *(
            Completion(name, "Variable" if target.parameters is None else "Function", signature(target), about(target))
            for name, target in visible.items()
            if isinstance(target, tree.Definition | Primitive)
        ),
        *(Completion(name, "Function", documentation=doc) for name, doc in LOOKUPS.items()),
        *_words(tuple(CONSTANTS), "Constant"),
        *_words(tuple(sorted(keywords() - set(_STATEMENTS))), "Keyword"),
    ]
