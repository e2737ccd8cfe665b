"""Run the speed benchmark: `python -m benchmarks.speed [PART]...`."""

import time
from importlib import import_module

import click
import torch

from benchmarks.speed.timing import Comparison
from benchmarks.speed.workloads import NoDataError

COMPARISONS = ("temporal", "cone", "collisions", "urban", "planning", "monitor", "processes")
"""Modules whose `compare()` yields rows of the first table."""


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*COMPARISONS, "scaling"]))
def main(parts: tuple[str, ...]) -> None:
    """Print Markdown tables of CPU time on one thread, for the given parts or for all."""
    torch.set_num_threads(1)
    chosen = [part for part in COMPARISONS if part in parts or not parts]
    if chosen:
        click.echo(Comparison.HEADER)
    for part in chosen:
        try:
            for row in import_module(f"benchmarks.speed.{part}").compare():
                click.echo(row)
        except NoDataError as error:
            click.echo(f"leaving out {part}: {error}", err=True)
    if "scaling" in parts or not parts:
        for line in import_module("benchmarks.speed.scaling").tables():
            click.echo(line)
    click.echo(f"{time.process_time():.0f} CPU-seconds, besides other processes", err=True)


if __name__ == "__main__":
    main()
