"""`normlang train`"""

import time
from pathlib import Path

import click


@click.command("train")
@click.argument("config", type=click.Path(path_type=Path))
@click.option("--out", type=click.Path(path_type=Path), help="The run's folder, in place of the file's `out`.")
@click.option("--steps", type=click.IntRange(min=1), help="The run's length, in place of the file's `steps`.")
def command(config: Path, out: Path | None, steps: int | None) -> None:
    """Train a world model. The same command resumes a run that was stopped."""
    from normlang_runtime.training.config import read_train_config
    from normlang_runtime.training.trainer import Trainer

    trainer = Trainer(read_train_config(config, out=out, steps=steps))
    start = time.monotonic()
    for step in trainer.run():
        if step % 20 == 0:
            rows = trainer.history.train[-20:]
            video, plan = (sum(row[i] for row in rows) / len(rows) for i in (1, 2))
            click.echo(f"step {step}: video {video:.4f}, plan {plan:.4f}, {time.monotonic() - start:.0f} s")
        if trainer.history.validation and (row := trainer.history.validation[-1])[0] == step:
            click.echo(f"step {step}: validation video {row[1]:.4f}, plan {row[2]:.4f}")
