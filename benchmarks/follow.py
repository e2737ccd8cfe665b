"""Which design makes the video follow: the paper's, its proposal, or plan-first?

    python -m benchmarks.follow

Three designs of about one size are trained as examples/tiny.yaml says, but narrower and for fewer steps, on the same
clips in the same order. Each is trained without `pose_shortcut`, which the paper does not have, and with it. Then
`normlang probe`'s experiment runs on each. A stopped run resumes.
"""

import time
from dataclasses import replace
from itertools import product
from pathlib import Path

import click

from normlang.guide.steering import Schedule
from normlang_runtime import WorldModel
from normlang_runtime.model.config import FrameConfig
from normlang_runtime.probe.experiment import run_experiment
from normlang_runtime.probe.scores import scores
from normlang_runtime.probe.trials import TRIALS, unseen_scenes
from normlang_runtime.training.config import TrainConfig, read_train_config
from normlang_runtime.training.trainer import Trainer

DESIGNS = {"paper": ("joint", 3, 0), "proposal": ("joint", 2, 2), "plan-first": ("plan-first", 2, 2)}
"""The order, and how many double-stream and single-stream blocks."""
WINDOWS = {"0.8": (0.05, 0.8), "1": (0.05, 1.0)}
"""When guidance starts. The paper keeps it off near t = 1; starting at once gives a joint model its best chance."""


def shrunk(design: str, shortcut: bool, steps: int, out: Path) -> TrainConfig:
    order, double, single = DESIGNS[design]
    run = read_train_config(Path(__file__).parents[1] / "examples" / "tiny.yaml")
    sizes = {"in_channels": 64, "hidden_size": 96, "num_heads": 3, "depth": double, "depth_single_blocks": single}
    model = replace(
        run.model,
        order=order,
        backbone=replace(run.model.backbone, **sizes),
        plan=replace(run.model.plan, depth=None),
        frame_tokens=FrameConfig(reader_width=24, painter_width=96, painter_depth=2),
        pose_shortcut=shortcut,
        video_temperature=1.0,
    )
    optimizer = replace(run.optimizer, lr=0.004, muon_lr=0.006)
    data, loss = replace(run.data, reuse=16), replace(run.loss, plan_draws=1, video_shift=4, cells=24)
    out /= f"{design}-shortcut" if shortcut else design
    return replace(run, out=out, steps=steps, batch=24, model=model, data=data, loss=loss, optimizer=optimizer)


@click.command()
@click.option("--steps", default=1500, show_default=True)
@click.option("--clips", default=35, show_default=True)
@click.option("--out", type=click.Path(path_type=Path), default="runs/follow", show_default=True)
def main(steps: int, clips: int, out: Path) -> None:
    print("| Model | Shortcut | Guided from t | Parameters | Training | Brake | Speed up | Steer | Video to plan, m |")
    print("|---" * 9 + "|")
    for shortcut, design in product((False, True), DESIGNS):
        config, start = shrunk(design, shortcut, steps, out), time.process_time()
        list(Trainer(config).run())
        seconds, model = time.process_time() - start, WorldModel.from_pretrained(config.out / "last")
        size = sum(parameter.numel() for parameter in model.network.parameters())
        for label, window in list(WINDOWS.items())[: 2 if model.tied else 1]:
            found = scores(run_experiment(model, unseen_scenes(clips), schedule=Schedule(window=window)))
            follows = [
                "{:.2f} ({:.2f} to {:.2f})".format(found[m]["follow"], *found[m]["follow_interval"]) for m in TRIALS
            ]
            apart = "{:.1f} / {:.1f}".format(*(found[name]["video_to_plan_m"] for name in ("brake", "unguided")))
            names = design, "yes" if shortcut else "no", label, f"{size / 1e6:.2f} M", f"{seconds:.0f} s"
            print("|", " | ".join([*names, *follows, apart]), "|", flush=True)


if __name__ == "__main__":
    main()
