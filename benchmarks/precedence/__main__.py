"""Run the precedence benchmark: `python -m benchmarks.precedence`."""

import json
import os
import time
from collections.abc import Sequence
from pathlib import Path

import click
import torch

from benchmarks.precedence import generated, recorded, results
from benchmarks.precedence.batch import Batch
from benchmarks.precedence.case import Case
from benchmarks.precedence.families import FAMILIES
from benchmarks.precedence.methods import METHODS, TUNED
from benchmarks.precedence.tables import markdown
from benchmarks.precedence.tuning import tune
from normlang.files import write_text
from normlang_runtime.model.world_model import WorldModel

ALL_FAMILIES = (*FAMILIES, *recorded.FAMILIES)
DEVELOPMENT_SEED, TUNING_SEED, REPORTED_SEED = 0, 1, 2028
TUNING_SIZE = 4
RECORDED_FACTOR = 3


def _cases(seed: int, size: int, families: Sequence[str], recorded_size: int) -> list[Case]:
    data = Path(os.environ.get("NORMLANG_SHARED", "../shared")) / "data"
    cases = generated.cases(seed, size, [family for family in families if family in FAMILIES])
    for family in (family for family in families if family in recorded.FAMILIES):
        if data.is_dir():
            cases += recorded.cases(data, seed, recorded_size, family, practice=seed in (DEVELOPMENT_SEED, TUNING_SEED))
        else:
            _say(f"leaving out {family}: no data at {data}; set NORMLANG_SHARED")
    return cases


def _settings(model: WorldModel, methods: Sequence[str], file: Path, retune: bool) -> dict[str, dict[str, float]]:
    settings: dict[str, dict[str, float]] = json.loads(file.read_text()) if file.exists() else {}
    if untuned := [method for method in methods if method in TUNED and (retune or method not in settings)]:
        solvable = [family for family in ALL_FAMILIES if family != "unsolvable"]
        batches = list(Batch.split(model, _cases(TUNING_SEED, TUNING_SIZE, solvable, TUNING_SIZE)))
        for method in untuned:
            settings[method] = tune(METHODS[method], batches)
            write_text(file, json.dumps(settings, indent=2))
            _say(f"tuned {method}: {settings[method]}")
    return settings


def _say(message: str) -> None:
    click.echo(f"[{time.process_time():4.0f} CPU-s] {message}", err=True)


@click.command(context_settings={"show_default": True})
@click.option("--seed", default=REPORTED_SEED, help="0 is for development, and 1 tunes the baselines.")
@click.option(
    "--size", default=100, help=f"Cases per generated family; recorded ones get {RECORDED_FACTOR} times that."
)
@click.option("--family", "families", multiple=True, type=click.Choice(ALL_FAMILIES), help="By default, all.")
@click.option("--method", "methods", multiple=True, type=click.Choice(list(METHODS)), help="By default, all.")
@click.option("--model", type=click.Path(exists=True, path_type=Path), help="By default, the packaged model.")
@click.option("--out", type=click.Path(path_type=Path), default="out/precedence", help="Where results are kept.")
@click.option("--retune", is_flag=True, help="Tune the baselines again, though OUT has their settings.")
def main(
    seed: int, size: int, families: Sequence[str], methods: Sequence[str], model: Path | None, out: Path, retune: bool
) -> None:
    """Run the chosen methods, then print the tables of all that OUT holds for this seed and size."""
    torch.set_num_threads(1)
    world, folder = WorldModel.from_pretrained(model), out / f"seed-{seed}-size-{size}"
    rows: dict[str, list[results.Row]] = {method: [] for method in methods or METHODS}
    settings = _settings(world, list(rows), out / "tuned.json", retune)
    cases = _cases(seed, size, families or ALL_FAMILIES, RECORDED_FACTOR * size)
    _say(f"{len(cases)} cases")
    for batch in Batch.split(world, cases):
        for method, own in rows.items():
            own += results.measure(method, batch, settings.get(method, {}))
        _say(f"{len(own)} done")
    for method, own in rows.items():
        results.save(folder, method, own)
    tables = markdown(results.load(folder))
    write_text(folder / "tables.md", tables)
    click.echo(tables)


if __name__ == "__main__":
    main()
