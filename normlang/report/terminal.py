"""Tables on stdout and a progress bar on stderr. Nothing is cut short, and only a terminal gets colour."""

import os
import shutil
import sys
import textwrap
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click

from normlang.report.outcome import Outcome
from normlang.report.tables import Cell, Table
from normlang.syntax.diagnostics import printable

_GAP = "  "
_COLOURS = {"plain": None, "good": "green", "bad": "red", "quiet": "bright_black"}


def show(*tables: Table) -> None:
    for table in tables:
        _echo(click.style(printable(table.title), bold=True))
        if not table.rows:
            _echo("none\n")
            continue
        columns = [_column(*column) for column in zip(table.header, *table.rows, strict=True)]
        for part in _parts(columns, table.keys):
            depth = max(map(len, part))
            levelled = ([" " * _width(column)] * (depth - len(column)) + column for column in part)
            _echo("".join(_GAP.join(line).rstrip() + "\n" for line in zip(*levelled, strict=True)))


def conclude(outcome: Outcome, out: Path | None) -> None:
    """The last lines of a run: its notes, what it achieved, and where its report is."""
    for note in outcome.notes:
        _echo(click.style(printable(note), fg="yellow"))
    _echo(click.style(printable(outcome.summary), fg="red" if outcome.top_level_broken else None))
    _echo(printable(f"Wrote {out / 'report.html'}") if out else "For pictures, add --out DIR.")


@contextmanager
def progress() -> Iterator[Callable[[str, int, int], None]]:
    """Yield `report(phase, done, total)`. The bar vanishes when the block ends."""
    if not sys.stderr.isatty():
        yield lambda phase, done, total: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("starting", total=None)
        yield lambda phase, done, total: bar.update(task, description=escape(phase), completed=done, total=total)


def _column(heading: str, *cells: Cell) -> list[str]:
    """The styled lines of one column, all of one width. A long heading wraps."""
    texts = [printable(cell.text) for cell in cells]
    headings = textwrap.wrap(printable(heading), max(9, *map(len, texts)), break_long_words=False)
    width = max(map(len, headings + texts))

    def padded(text: str, cell: Cell) -> str:
        styled, padding = click.style(text, fg=_COLOURS[cell.tone]), " " * (width - len(text))
        return padding + styled if cell.numeric else (styled if text else "") + padding

    above = Cell(heading, "quiet", cells[0].numeric)
    return [padded(text, above) for text in headings] + list(map(padded, texts, cells))


def _parts(columns: list[list[str]], keys: int) -> Iterator[list[list[str]]]:
    """Split a table that has key columns into parts that fit the terminal."""
    room = shutil.get_terminal_size(fallback=(120, 24)).columns
    part = columns[: keys + 1]
    for column in columns[keys + 1 :]:
        if keys and sum(_width(other) + len(_GAP) for other in part) + _width(column) > room:
            yield part
            part = columns[:keys]
        part.append(column)
    yield part


def _width(column: Sequence[str]) -> int:
    return len(click.unstyle(column[0]))


def _echo(line: str) -> None:
    click.echo(line, color=False if os.environ.get("NO_COLOR") else None)
