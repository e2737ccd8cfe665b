"""A folder of scenes gives one line of JSON for each, and a scene that cannot be used stops no other."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple, TypeVar

import click

from normlang.cli import complain, describe
from normlang.errors import InputError
from normlang.report.documents import Document, dumps
from normlang.scene.sources import find

T = TypeVar("T")


class Line(NamedTuple):
    text: str
    status: int
    """The exit status that its scene would give alone."""

    @classmethod
    def of(cls, source: Path, document: Document, status: int) -> "Line":
        return cls(dumps({"scene": stem(source), "source": str(source)} | document), status)

    @classmethod
    def failed(cls, source: Path, error: InputError | OSError) -> "Line":
        return cls.of(source, {"error": describe(error)}, 2)


def scenes_in(source: str) -> list[Path]:
    """The scenes under `source` if it is a folder of them, and none if it is one scene."""
    found = find(source)
    return found if Path(source) in found[0].parents and Path(source).is_dir() else []


def stem(source: Path) -> str:
    return source.stem if source.is_file() else source.name


def batches(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def print_lines(lines: Iterable[Line]) -> int:
    """Print each line as it comes, and return the worst status."""
    statuses = []
    for text, status in lines:
        click.echo(text)
        statuses.append(status)
    if unusable := statuses.count(2):
        complain("error", f"{unusable} of {len(statuses)} scenes could not be used; their lines say why")
    return max(statuses, default=0)
