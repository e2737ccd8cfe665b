"""Whole commands, against the time that Python takes to import torch."""

import statistics
import sys
from collections.abc import Iterator
from tempfile import TemporaryDirectory

from benchmarks.speed.timing import NORMLANG, Comparison, process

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
