"""The files that `lint` and `fmt` are given: files, folders, or `-` for standard input."""

import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

import click

from normlang.cli import complain
from normlang.errors import InputError
from normlang.files import read_text
from normlang.syntax.parser import MAX_BYTES
from normlang.syntax.source import Source

STDIN = Path("-")

paths_argument = click.argument("paths", nargs=-1, type=click.Path(path_type=Path), metavar="[PATH]...")
stdin_option = click.option(
    "--stdin-filename", default="<stdin>", metavar="NAME", help="The name of the text read from `-`."
)


class RuleFiles:
    """Yields each file's path and text. One that cannot be read is reported, sets `failed`, and stops no other."""

    def __init__(self, paths: Sequence[Path], stdin_name: str) -> None:
        self.paths, self.stdin_name = paths or [Path()], stdin_name
        self.failed = False

    def __iter__(self) -> Iterator[tuple[Path, Source]]:
        for path in dict.fromkeys(file for given in self.paths for file in _expand(given)):
            try:
                yield path, self._read(path)
            except InputError as error:
                complain("error", error)
                self.failed = True

    def _read(self, path: Path) -> Source:
        return Source(self.stdin_name, _stdin()) if path == STDIN else Source(str(path), read_text(path, MAX_BYTES))


def _expand(path: Path) -> list[Path]:
    """A folder stands for the .norm files below it, except in hidden folders such as .venv."""
    if not path.is_dir():
        return [path]
    files = [file for file in path.rglob("*.norm") if file.is_file()]
    shown = [file for file in files if not any(part.startswith(".") for part in file.relative_to(path).parts)]
    if not shown:
        complain("warning", f"there are no .norm files in {path}")
    return sorted(shown)


def _stdin() -> str:
    data = sys.stdin.buffer.read(MAX_BYTES + 1)
    if len(data) > MAX_BYTES:
        raise InputError(f"standard input is larger than the limit of {MAX_BYTES:,} bytes")
    try:
        return data.decode()
    except UnicodeDecodeError:
        raise InputError("standard input is not UTF-8 text") from None
