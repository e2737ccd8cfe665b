"""`normlang probe`"""

import math
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from normlang.cli.options import format_option
from normlang.errors import InputError

if TYPE_CHECKING:
    from normlang.report.tables import Table

_COLUMNS = {
    "follow": "follow",
    "end_to_target_m": "plan to target, m",
    "video_to_plan_m": "video to plan, m",
    "psnr_db": "PSNR, dB",
    "still_psnr_db": "PSNR of a still, dB",
}


@click.command("probe")
@click.option("--model", type=click.Path(path_type=Path), help="A model's folder. By default, the packaged model.")
@click.option("--scene", type=click.Path(path_type=Path), help="A folder of scenes, in place of generated ones.")
@click.option("--out", type=click.Path(path_type=Path, file_okay=False), default="out/probe", show_default=True)
@click.option("--clips", type=click.IntRange(2, 200), default=35, show_default=True, help="How many unseen clips.")
@click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True, help="Of the clips and the noise.")
@click.option("--steps", type=click.IntRange(1, 1000), help="Denoising steps. By default, the model's own.")
@click.option("--order", type=click.Choice(["plan-first", "joint"]), help="By default, the model's own.")
@click.option("--method", type=click.Choice(["priority", "paper"]), default="priority", show_default=True)
@format_option
def command(
    model: Path | None, scene: Path | None, out: Path, clips: int, seed: int, output_format: str, **settings: Any
) -> None:
    """Measure whether a model's video follows its steered plan.

    Writes probe.json, the paper's figures 3 to 6, and one clip's frames.
    """
    if find_spec("cv2") is None:
        raise InputError('the probe needs OpenCV: pip install ".[probe]"')
    from normlang.files import write_text
    from normlang.report import terminal
    from normlang.report.documents import dumps
    from normlang_runtime.model.world_model import WorldModel
    from normlang_runtime.probe.experiment import run_experiment
    from normlang_runtime.probe.figures import draw_figures
    from normlang_runtime.probe.scores import scores
    from normlang_runtime.probe.trials import unseen_scenes
    from normlang_runtime.processes import Processes

    processes = Processes()
    world = WorldModel.from_pretrained(model).to(processes.device)
    settings = {"steps": world.steps, "order": world.order} | {k: v for k, v in settings.items() if v is not None}
    scenes = unseen_scenes(clips, seed, scene)
    out.mkdir(parents=True, exist_ok=True)
    with terminal.progress() as progress:
        experiment = run_experiment(world, scenes, seed=seed, progress=progress, **settings)
    if not processes.is_main:
        return
    inputs = {"model": model and str(model), "scene": scene and str(scene), "seed": seed}
    document = {"settings": inputs | settings, **scores(experiment)}
    text = dumps(document, indent=2)
    write_text(out / "probe.json", text + "\n")
    draw_figures(experiment, out)
    if output_format == "json":
        click.echo(text)
        return
    terminal.show(_table(document))
    if math.isfinite(change := document["stopped"]["flow_change"]):
        click.echo(f"Where the plan has stopped, the optical flow is {change:+.0%} against the unguided video's.")
    click.echo(f"Wrote probe.json and the figures to {out}")


def _table(document: dict[str, Any]) -> "Table":
    from normlang.report.tables import Cell, Table
    from normlang_runtime.probe.trials import TRIALS

    def number(value: float) -> Cell:
        return Cell(f"{value:.2f}" if math.isfinite(value) else "", numeric=True)

    rows = [
        [Cell(name.replace("_", " ")), *(number(document[name].get(key, math.nan)) for key in _COLUMNS)]
        for name in ("unguided", *TRIALS)
    ]
    return Table(f"{document['clips']} unseen clips", ["", *_COLUMNS.values()], rows)
