"""Says what a syntax error probably meant."""

import re
import unicodedata
from dataclasses import dataclass
from itertools import takewhile

from lark import UnexpectedCharacters, UnexpectedInput, UnexpectedToken

from normlang.syntax.diagnostics import Diagnostic, listing, misspelt
from normlang.syntax.lexer import keywords, lark, plain
from normlang.syntax.source import Span
from normlang.units import SYMBOLS

_RULE = "A rule looks like `traffic limit: always ego.speed <= 50 km/h`; the name is optional."
_SHAPES = {
    "priority": "Levels are listed highest first: `priority safety > traffic > comfort`.",
    "use": 'The file\'s name goes in quotes: `use "fleet.norm"`.',
    "let": "A `let` looks like `let margin = 0.5 m`. For parameters, use `def`.",
    "def": "A definition looks like `def close(a: agent) = gap(a) < 5 m`. Without parameters it keeps its `()`.",
}

_BORROWED = {
    "&&": "and", "&": "and", "∧": "and", "||": "or", "|": "or", "∨": "or", "!": "not", "~": "not", "¬": "not",
    "->": "implies", "→": "implies", "⇒": "implies", "=>": "implies", "=<": "<=", "<>": "!=", "**": "^", "//": "#",
    "∀": "forall", "∃": "exists", "□": "always", "◇": "eventually", "÷": "/", "{": "(", "}": ")",
    "minimise": "minimize", "import": "use", "include": "use", "never": "always not", "globally": "always",
}  # fmt: skip
"""Other languages' spellings, and ours."""

_UNIT_SPELLINGS = {
    "kmh": "km/h", "kmph": "km/h", "km/hr": "km/h", "mps": "m/s", "m/sec": "m/s", "m/s2": "m/s^2", "m/s3": "m/s^3",
    "sec": "s", "secs": "s", "second": "s", "seconds": "s", "meter": "m", "meters": "m", "metre": "m", "metres": "m",
    "feet": "ft", "degree": "deg", "degrees": "deg", "radians": "rad",
} | {unit.lower(): unit for unit in (*SYMBOLS, "km/h", "m/s", "m/s^2", "m/s^3", "rad/s", "deg/s")}  # fmt: skip


def unit_spelling(word: str) -> str | None:
    """The unit that `word` was probably meant to be."""
    return _UNIT_SPELLINGS.get(word.lower())


@dataclass(frozen=True)
class _Failure:
    statement: Span
    before: list[Span]
    """The tokens that were accepted."""
    found: Span
    """The one that was not; empty at the end of the statement."""
    expected: set[str]

    @property
    def words(self) -> list[str]:
        return [token.text for token in self.before]

    @property
    def last(self) -> str:
        return self.before[-1].text if self.before else ""

    def matching(self, pattern: str, start: int) -> Span | None:
        """The match of `pattern` at an offset in the file."""
        match = re.compile(pattern).match(self.statement.source.text, start, self.statement.end)
        return match and Span(self.statement.source, *match.span())


def diagnose(error: UnexpectedInput, statement: Span) -> Diagnostic:
    failure = _locate(error, statement)
    guesses = (_borrowed, _character, _capitals, _indentation, _number, _keyword, _bracket, _known_slip)
    return next(filter(None, (guess(failure) for guess in guesses)), None) or _unexpected(failure)


def _locate(error: UnexpectedInput, statement: Span) -> _Failure:
    def place(start: int | None, end: int | None) -> Span:
        return Span(statement.source, statement.start + (start or 0), statement.start + (end or 0))

    text, expected = plain(statement.text), set()
    if isinstance(error, UnexpectedToken):
        expected = set(error.accepts or error.expected)
        found = None if error.token.type == "$END" else place(error.token.start_pos, error.token.end_pos)
    else:
        assert isinstance(error, UnexpectedCharacters)
        found = place(error.pos_in_stream, (error.pos_in_stream or 0) + 1)
    accepted = text[: found.start - statement.start] if found else text
    before = [place(token.start_pos, token.end_pos) for token in lark().lex(accepted)]
    end = before[-1].end if before else statement.start
    return _Failure(statement, before, found or Span(statement.source, end, end), expected)


def _error(message: str, span: Span, help: str = "", *repairs: str) -> Diagnostic:
    return Diagnostic("E001", message, span, help, repairs)


def _borrowed(failure: _Failure) -> Diagnostic | None:
    pattern = "|".join(
        re.escape(word) + (r"\b" if word.isalpha() else "") for word in sorted(_BORROWED, key=len, reverse=True)
    )
    for token in (*failure.before[-1:], failure.found):
        if (span := failure.matching(f"(?!!=)(?:{pattern})", token.start)) is not None:
            ours = _BORROWED[span.text]
            if span.text == "=>":
                return _error("`=>` is not an operator; write `implies` or `>=`", span, "", "implies", ">=")
            return _error(f"`{span.text}` is written `{ours}` here", span, "", ours)
    return None


def _character(failure: _Failure) -> Diagnostic | None:
    if failure.expected:
        return None
    character = plain(failure.found.text)
    if character in "\"'":
        return _error("this quotation is never closed", failure.found)
    if character == ";":
        return _error("a statement ends with its line, not with `;`", failure.found, "", "")
    if character == "\0":
        return _error("this is not UTF-8 text; save the file as UTF-8", failure.found)
    name = unicodedata.name(character, f"U+{ord(character):04X}").lower()
    return _error(f"`{character}` ({name}) is not part of the language", failure.found)


def _capitals(failure: _Failure) -> Diagnostic | None:
    for token in (*failure.before[:1], *failure.before[-1:], failure.found):
        word = token.text.lower()
        if word != token.text and word in keywords():
            return _error(f"keywords are lower case: write `{word}`", token, "", word)
    return None


def _indentation(failure: _Failure) -> Diagnostic | None:
    found = failure.found
    if not failure.before and found.text:
        message = f"a statement cannot start with `{found.text}`: a rule starts with its level and a colon"
        return _error(message, found, "To continue the statement above, indent this line.")
    starts_line = found.line > failure.before[-1].line
    if starts_line and failure.matching(r"(let|def|use|priority)\b|\w+([ \t]+\w+)?[ \t]*:", found.start):
        message = "this line is indented, so it continues the statement above"
        return _error(message, found, "To start a new statement, remove the indentation.")
    return None


def _number(failure: _Failure) -> Diagnostic | None:
    """What can go wrong straight after a number."""
    if not failure.last[:1].isdigit():
        return None
    number, found = failure.before[-1], failure.found
    if comma := failure.matching(r"[0-9]+,[0-9]+", number.start):
        decimal = comma.text.replace(",", ".")
        return _error(f"decimals take a point: write `{decimal}`", comma, "", decimal)
    word = failure.matching(r"[^\W\d][\w/^]*", found.start)
    if word is None or found.text in keywords() or not number.text[-1].isdigit():
        return None
    if unit := unit_spelling(word.text):
        if unit == word.text:
            return None
        return _error(f"unknown unit `{word.text}`; did you mean `{unit}`?", word, "", unit)
    advice = f"Units are built from {', '.join(SYMBOLS)}. To multiply, write `*`."
    return misspelt("E001", f"unknown unit `{word.text}`", word, keywords(), advice)


def _keyword(failure: _Failure) -> Diagnostic | None:
    """A misspelt keyword reads as a name, so the parser trips over it or over the token after it."""
    if failure.found.text in keywords() and failure.expected == {"NAME"}:
        return _error(f"`{failure.found.text}` is a keyword, so it cannot be a name", failure.found)
    if failure.last in ("maximize", "maximise"):
        return _error("there is no `maximize`; minimize the negative", failure.before[-1], "", "minimize -")
    suspects = [*failure.before[-1:], failure.found, *failure.before[:1]] if failure.found.text else []
    for token in suspects:
        if token.text.isidentifier() and token.text not in keywords() and len(token.text) > 3:
            finding = misspelt("E001", f"unexpected `{token.text}`", token, keywords())
            if finding.repairs:
                return finding
    return None


def _bracket(failure: _Failure) -> Diagnostic | None:
    unclosed: list[Span] = []
    for token in failure.before:
        if token.text in ("(", "["):
            unclosed.append(token)
        elif token.text in (")", "]"):
            unclosed.pop()
    found = failure.found.text
    if unclosed and found in ("", "weight", "within") and failure.expected & {"RPAR", "RSQB"}:
        return _error(f"this `{unclosed[-1].text}` is never closed", unclosed[-1])
    if found in (")", "]") and not unclosed:
        return _error(f"this `{found}` closes nothing", failure.found, "", "")
    if unclosed and unclosed[-1].text == "[":
        return _unexpected(failure, "A window has a start and an end: `always[0 s, 2 s]`.")
    return None


def _known_slip(failure: _Failure) -> Diagnostic | None:
    found, words = failure.found, failure.words
    if found.text == "=" and "EQUAL" not in failure.expected and "LESSTHAN" in failure.expected:
        return _error("`=` does not compare; write `<=`, `>=` or `==`", found, "", "<=", ">=", "==")
    if failure.last == "if":
        return _error("there is no `if`; write `p implies q`", failure.before[-1])
    if found.text == "minimize" and ":" in words:
        return _error("`minimize` must come first in a rule or definition", found)
    if found.text == "count" and "NUMBER" in failure.expected:
        return _error("`count` needs parentheses here: `(count a in vehicles: ...)`", found)
    if {"forall", "exists", "count"} & set(takewhile(lambda word: word != ":", reversed(words[-4:]))):
        return _unexpected(failure, "A quantifier looks like `forall a in vehicles: gap(a) >= 5 m`.")
    if len(words) <= 2 and (hyphenated := failure.matching(r"\w+(-\w+)+(?=[ \t]*[:=(])", failure.before[-1].start)):
        name = hyphenated.text.replace("-", "_")
        return _error(f"a name cannot have a hyphen: write `{name}`", hyphenated, "", name)
    if len(words) <= 2 and "COLON" in failure.expected and (len(words) == 2 or found.text != "="):
        return _error("a rule starts with its level and a colon", failure.before[0], _RULE)
    if len(words) == 1 and found.text == "=":
        return _error(f"to name a value, write `let {words[0]} = ...`", failure.before[0], "", f"let {words[0]}")
    return None


def _unexpected(failure: _Failure, advice: str = "") -> Diagnostic:
    found = f"`{failure.found.text}`" if failure.found.text else "the end of the statement"
    if not failure.found.text:
        advice = advice or "If the statement continues on the next line, indent that line."
    shape = _SHAPES.get(failure.words[0], _RULE)
    return _error(
        f"expected {_expectation(failure.expected)} after `{failure.last}`, found {found}",
        failure.found,
        advice or shape,
    )


def _expectation(terminals: set[str]) -> str:
    if "NUMBER" in terminals:
        return "a condition or a number" if "ALWAYS" in terminals else "a number"
    if terminals & {"STAR", "IMPLIES"}:
        closers = [lark().get_terminal(name).pattern.value for name in sorted(terminals & {"COMMA", "RPAR", "RSQB"})]
        return f"an operator or {listing(closers, 'or')}" if closers else "an operator"
    described = {"NAME": "a name", "TEXT": "text in quotes", "$END": "the end of the line"}
    return " or ".join(
        described.get(name) or f"`{lark().get_terminal(name).pattern.value}`" for name in sorted(terminals)
    )
