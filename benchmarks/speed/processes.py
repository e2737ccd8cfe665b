"""Whole commands, and the waits of an author's loop, against the time that Python takes to import torch."""

import statistics
import sys
from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks.speed.timing import NORMLANG, Comparison, process, race
from normlang import load
from normlang.cli.dry_run import rehearse
from normlang.report import tables

_ROUNDS = 3


def compare() -> Iterator[Comparison]:
    with TemporaryDirectory() as folder:
        commands = (
            [sys.executable, "-c", "import torch"],
            [NORMLANG, "lint", "rules/urban.norm"],
            [NORMLANG, "sample", "rules/urban.norm", "--scene", "stopped-car", "--out", folder],
        )
        rounds = [[process(command) for command in commands] for _ in range(_ROUNDS)]
    importing, lint, sample = (statistics.median(cpu for cpu, _ in runs) for runs in zip(*rounds, strict=True))
    yield Comparison("`lint rules/urban.norm`", "`import torch`", lint, importing, 2)
    yield Comparison(f"`sample` with defaults ({rounds[0][2][1]:.0f} MB)", "`import torch`", sample, importing, 0.2)
    compiling, rerun = race(
        lambda: load("examples/rulebook.norm"), lambda: list(tables.rehearsed(rehearse(load("urban"), None))), budget=4
    )
    yield Comparison("Compiling `examples/rulebook.norm` for a swap", "`import torch`", compiling, importing, 10)
    yield Comparison("A rerun of `dry-run --watch` on `urban.norm`", "`import torch`", rerun, importing, 1)
