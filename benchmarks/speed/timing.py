"""CPU time of calls and of whole processes."""

import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import ClassVar

import torch
from torch import Tensor

Work = Callable[[], object]
NORMLANG = str(Path(sys.executable).with_name("normlang"))


@dataclass(frozen=True)
class Comparison:
    HEADER: ClassVar[str] = "| Work | Against | Ours | Theirs | Times as fast | Target | Met |\n" + "|---" * 7 + "|"

    work: str
    against: str
    ours: float
    theirs: float
    target: float

    def __str__(self) -> str:
        ratio = self.theirs / self.ours
        figures = f"{duration(self.ours)} | {duration(self.theirs)} | {_rounded(ratio)} | {self.target:g}"
        return f"| {self.work} | {self.against} | {figures} | {'yes' if ratio >= self.target else 'no'} |"


def duration(seconds: float) -> str:
    return f"{_rounded(seconds)} s" if seconds >= 0.9995 else f"{_rounded(seconds * 1e3)} ms"


def race(*works: Work, budget: float = 0.6) -> list[float]:
    """Each work's median seconds after a warm-up. They take turns, so a busy machine slows all alike.

    A work whose warm-up alone takes twice the budget is not run again.
    """
    warm_ups = [seconds(work) for work in works]
    times = [[first] if first > 2 * budget else [] for first in warm_ups]
    while waiting := [pair for pair in zip(works, times, strict=True) if sum(pair[1]) < budget / len(works)]:
        for work, taken in waiting:
            turn = 0.0
            while turn < 0.02:
                taken.append(seconds(work))
                turn += taken[-1]
    return [statistics.median(taken) for taken in times]


def seconds(work: Work) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def race_gradients(energies: Sequence[Callable[[Tensor], Tensor]], plans: Tensor, batch: int) -> list[float]:
    """Seconds for each energy and its gradient on one batch, as a mean over all the batches that the plans make."""
    batches = [part.clone().requires_grad_() for part in plans.split(batch)]

    def run(energy: Callable[[Tensor], Tensor]) -> None:
        for part in batches:
            torch.autograd.grad(energy(part).sum(), part)

    return [taken / len(batches) for taken in race(*(partial(run, energy) for energy in energies))]


def process(command: Sequence[object], typed: str = "") -> tuple[float, float]:
    """A whole process's CPU seconds and peak megabytes. It may report findings, but must not fail."""
    words, environment = [str(word) for word in command], os.environ | {"OMP_NUM_THREADS": "1"}
    launcher = [sys.executable, "-S", "-c", _LAUNCHER, *words]
    run = subprocess.run(launcher, env=environment, input=typed, capture_output=True, text=True, check=True)
    status, cpu, kilobytes = map(float, run.stdout.split())
    if status not in (0, 1) or "Traceback" in run.stderr:
        raise RuntimeError(f"{' '.join(words)} failed: {run.stderr}")
    return cpu, kilobytes / 1024


def _rounded(value: float) -> str:
    return f"{float(f'{value:.3g}'):g}"


_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL).returncode
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(status, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""
"""A child's peak memory starts from its parent's, so a small process stands in between."""
