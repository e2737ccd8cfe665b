"""Gives rule files one spacing and spelling. It keeps every token, comment and line break within a statement."""

import re
from collections.abc import Iterator
from itertools import groupby

from lark import Token

from normlang.syntax.diagnostics import RuleError
from normlang.syntax.lexer import ASCII, comments, lark, plain, statements
from normlang.syntax.parser import parse_file
from normlang.syntax.source import Source, Span
from normlang.units import NUMBER_PATTERN


def format_source(source: Source) -> str:
    """Raises RuleError for a syntax error, since the meaning to keep is then unknown."""
    if errors := parse_file(source)[1]:
        raise RuleError(*errors)
    lines = [""] * len(source.lines)
    indents = [""] * len(source.lines)
    for statement in statements(source):
        code = dict(_lines(statement))
        for row, indent in _indents(statement, list(code)):
            lines[row], indents[row] = code.get(row, ""), indent
    for comment in comments(source):
        row = comment.line - 1
        lines[row] = f"{lines[row]}  {comment.text}".strip()
    text = "\n".join(indent + line if line else "" for indent, line in zip(indents, lines, strict=True))
    return re.sub(r"\n{3,}", "\n\n", text.strip("\n") + "\n").lstrip("\n")


def _indents(statement: Span, rows: list[int]) -> Iterator[tuple[int, str]]:
    """Each depth of indentation becomes a multiple of four. A comment is indented like the code below it."""
    lines = [plain(statement.source.lines[row]).expandtabs() for row in rows]
    widths = [len(line) - len(line.lstrip()) for line in lines]
    depths = sorted({width for width in widths if width > widths[0]})
    for above, row, width in zip([rows[0] - 1, *rows], rows, widths, strict=False):
        indent = "    " * (depths.index(width) + 1 if width in depths else 0)
        yield from ((between, indent) for between in range(above + 1, row + 1))


def _lines(statement: Span) -> Iterator[tuple[int, str]]:
    """The row, from 0, and the text of each line that has code."""
    tokens = list(lark().lex(plain(statement.text)))
    pieces = zip(tokens, _spaces(tokens), strict=True)
    for line, group in groupby(pieces, key=lambda piece: piece[0].line or 1):
        yield statement.line + line - 2, "".join(space + _spelling(token, statement) for token, space in group).lstrip()


def _spaces(tokens: list[Token]) -> Iterator[str]:
    """What goes before each token."""
    depth, in_header, typed, joins_next = 0, tokens[0] in ("let", "def"), False, True
    for before, token in zip([tokens[0], *tokens], tokens, strict=False):
        depth += (token == "(") - (token == ")")
        ends_header = in_header and token == "=" and depth == 0
        typed = (typed or (in_header and token == ":")) and token != ","
        ends_value = before.type in ("NAME", "NUMBER", "TEXT", "SUPERSCRIPT", "RPAR")
        # Closing up `2 m ^ 2` would make the power part of the unit.
        binds = (
            (token == "=" and not typed and not ends_header)
            or (token == "^" and not _has_unit(before))
            or (token == "." and before.type != "NUMBER")
            or (token in ("*", "/") and typed)
        )
        closes = token in (")", "]", ",", ":", "[") or (token == "(" and before.type == "NAME")
        yield "" if joins_next or binds or closes or (token.type == "SUPERSCRIPT" and not _has_unit(before)) else " "
        joins_next = binds or token in ("(", "[") or (token in ("-", "+") and not ends_value)
        in_header, typed = in_header and not ends_header, typed and token != "="


def _has_unit(token: Token) -> bool:
    return token.type == "NUMBER" and not re.fullmatch(NUMBER_PATTERN, token)


def _spelling(token: Token, statement: Span) -> str:
    if token.type == "TEXT":
        value = statement.text[token.start_pos : token.end_pos][1:-1]
        return f"'{value}'" if '"' in token[1:-1] else f'"{value}"'
    if _has_unit(token):
        return re.sub(rf"^((?>{NUMBER_PATTERN}))\s*", r"\1 ", token).translate(ASCII)
    return str(token) if token.type == "SUPERSCRIPT" else token.translate(ASCII)
