"""Run the speed benchmark: `python -m benchmarks.speed [PART]...`."""

from importlib import import_module

import click
import torch

from benchmarks.speed.timing import Comparison
from benchmarks.speed.workloads import NoDataError

COMPARISONS = ("temporal", "cone", "collisions", "urban", "planning", "monitor", "processes")
"""Modules whose `compare()` yields rows of the first table."""
SWEEPS = ("scaling", "streaming")
"""Modules whose `tables()` yields lines of their own."""


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice([*COMPARISONS, *SWEEPS]))
def main(parts: tuple[str, ...]) -> None:
    """Print Markdown tables of CPU time on one thread, for the given parts or for all but `streaming`."""
    torch.set_num_threads(1)
    parts = parts or (*COMPARISONS, "scaling")
    chosen = [part for part in parts if part in COMPARISONS]
    if chosen:
        click.echo(Comparison.HEADER)
    for part in chosen:
        try:
            for row in import_module(f"benchmarks.speed.{part}").compare():
                click.echo(row)
        except NoDataError as error:
            click.echo(f"leaving out {part}: {error}", err=True)
    for part in (part for part in parts if part in SWEEPS):
        for line in import_module(f"benchmarks.speed.{part}").tables():
            click.echo(line)


if __name__ == "__main__":
    main()
