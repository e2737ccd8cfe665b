"""Findings as data, and how they read in a terminal."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path

from normlang.errors import InputError
from normlang.syntax.source import Span

_EXCERPT_WIDTH = 160


@dataclass(frozen=True)
class Diagnostic:
    code: str
    """E and three digits for what stops a file from loading; W for what is probably a mistake."""
    message: str
    span: Span
    help: str = ""
    repairs: tuple[str, ...] = ()
    """Texts, any one of which could replace the span."""

    @property
    def severity(self) -> str:
        return "error" if self.code.startswith("E") else "warning"

    def concise(self) -> str:
        return printable(f"{self.span}: {self.code} {self.message}")

    def full(self, highlight: Callable[[str], str] = str) -> str:
        """The concise form, the line with the span underlined, and the help."""
        number, line, start = self.span.line, self.span.source.lines[self.span.line - 1], self.span.column - 1
        cut = max(0, start - _EXCERPT_WIDTH // 2) if len(line) > _EXCERPT_WIDTH else 0
        line, start = printable(line[cut : cut + _EXCERPT_WIDTH].replace("\t", " ")), start - cut
        carets = "^" * max(1, min(self.span.end - self.span.start, len(line) - start))
        gutter = " " * len(str(number))
        rows = [self.concise(), f" {number} | {line}", f" {gutter} | {' ' * start}{highlight(carets)}"]
        rows += [f" {gutter} = {printable(advice)}" for advice in self.help.splitlines()]
        return "\n".join(rows)


def printable(text: str) -> str:
    """Control characters from a file must not reach the terminal."""
    return "".join(char if char.isprintable() else " " if char.isspace() else "\ufffd" for char in text)


def in_order(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Sorted by place, each once, even if its file was read more than once."""
    distinct = {(d.span.source.name, d.span.start, d.code, d.message): d for d in diagnostics}
    return [distinct[key] for key in sorted(distinct)]


def misspelt(code: str, message: str, span: Span, known: Iterable[str], otherwise: str = "") -> Diagnostic:
    """A finding about an unknown word, which offers the nearest known ones."""
    by_lowercase = {word.lower(): word for word in known}
    near = [by_lowercase[word] for word in get_close_matches(span.text.lower(), by_lowercase, n=2, cutoff=0.7)]
    if not near:
        return Diagnostic(code, message, span, otherwise)
    return Diagnostic(code, f"{message}; did you mean {listing(near, 'or')}?", span, otherwise, tuple(near))


def listing(words: Iterable[str], conjunction: str = "and") -> str:
    """`a`, `b` and `c`."""
    *others, last = [f"`{word}`" for word in words] or ["none"]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


class RuleError(InputError):
    """A rule file has errors. Its str() shows them all."""

    files: tuple[Path, ...] = ()
    """The files that were read or looked for, so that a watcher knows where the repair may come."""

    def __init__(self, *diagnostics: Diagnostic) -> None:
        super().__init__(*diagnostics)
        self.diagnostics = in_order(diagnostics)

    def __str__(self) -> str:
        return "\n\n".join(diagnostic.full() for diagnostic in self.diagnostics)
