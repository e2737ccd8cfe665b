"""`normlang train`"""

import time
from pathlib import Path
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from normlang_runtime.training.config import TrainConfig
    from normlang_runtime.training.trainer import Trainer


@click.command("train")
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), help="The run's folder, in place of the file's `out`.")
@click.option("--steps", type=click.IntRange(min=1), help="The run's length, in place of the file's `steps`.")
@click.option("--describe", is_flag=True, help="Print parameter counts and a memory estimate; load and train nothing.")
def command(config: Path, out: Path | None, steps: int | None, describe: bool) -> None:
    """Train a world model. The same command resumes a run that was stopped."""
    from normlang_runtime.training.config import read_train_config
    from normlang_runtime.training.trainer import Trainer

    settings = read_train_config(config, out=out, steps=steps)
    if describe:
        _describe(settings)
        return
    trainer = Trainer(settings)
    if trainer.processes.is_main:
        _train_aloud(trainer)
    else:
        list(trainer.run())


def _describe(config: "TrainConfig") -> None:
    from normlang.report.tables import Cell, Table
    from normlang.report.terminal import show
    from normlang_runtime.training.describe import describe

    description = describe(config)
    counts = [[Cell(name), Cell(f"{count:,}", numeric=True)] for name, count in description.parameters.items()]
    sizes = [[Cell(name), Cell(f"{size / 2**30:.2f}", numeric=True)] for name, size in description.memory.items()]
    show(Table("Parameters", ["part", "count"], counts), Table("Estimated memory per process", ["for", "GiB"], sizes))


def _train_aloud(trainer: "Trainer") -> None:
    """Train under a progress bar, with a line of losses and new curves after each validation."""
    from normlang.report.terminal import progress
    from normlang_runtime.training.curves import write_curves

    config, history, steps, start = trainer.config, trainer.history, trainer.run(), time.monotonic()
    if trainer.step:
        click.echo(f"found {trainer.step} of {config.steps} steps done in {config.out}")
    while (first := trainer.step) < config.steps:
        with progress() as report:
            for step in steps:
                report("video {1:.4f}, plan {2:.4f}".format(*history.train[-1]), step, config.steps)
                if history.validation and history.validation[-1][0] == step:
                    break
        train, validation = _means(history.train[first:]), _means(history.validation[-1:])
        click.echo(f"step {trainer.step}: {train}; validation {validation}; {time.monotonic() - start:.0f} s")
        write_curves(history, config.out)
    click.echo(f"the models are in {config.out / 'best'} and {config.out / 'last'}")


def _means(rows: list[list[float]]) -> str:
    _, video, plan = (sum(column) / len(rows) for column in zip(*rows, strict=True))
    return f"video {video:.4f}, plan {plan:.4f}"
