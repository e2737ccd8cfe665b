"""Does a LoRA fine-tune on recorded nuScenes paths lower the model's error on scenes that it has not seen?

    python -m benchmarks.finetune

The paths are positions at 2 Hz, with no images or lanes. The ego's present state and its past frames, which show
unmarked ground, come from past positions alone. The data's licence is non-commercial, so the weights are thrown away.
"""

import json
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import click
import numpy as np
import torch
from scipy.interpolate import CubicSpline

from normlang.scene.scene import Ego, Scene
from normlang_runtime.model.adapter import LoraConfig
from normlang_runtime.model.clip import Clip, ClipLayout
from normlang_runtime.model.store import PACKAGED
from normlang_runtime.model.world_model import WorldModel
from normlang_runtime.training.config import DataConfig, LossConfig, OptimizerConfig, TrainConfig
from normlang_runtime.training.trainer import Trainer
from normlang_runtime.world.camera import render_past

SAMPLES = 8
MOVING = 0.5
"""m/s. Below this, positions say nothing of the heading."""


@dataclass(frozen=True)
class Moment:
    """In the ego's frame at t = 0."""

    drive: int
    scene: Scene
    times: np.ndarray
    """Of the recorded positions, from now until the first that is 4 s ahead or more."""
    positions: np.ndarray


@dataclass(frozen=True)
class PathClips:
    layout: ClipLayout
    moments: list[Moment]

    def __len__(self) -> int:
        return len(self.moments)

    def __getitem__(self, index: int) -> Clip:
        moment, layout = self.moments[index], self.layout
        plan = states(CubicSpline(moment.times, moment.positions), layout.dt * np.arange(1, layout.horizon + 1))
        return Clip(render_past(moment.scene, layout), None, torch.from_numpy(plan).float(), moment.scene.ego.speed)


def states(path: CubicSpline, times: np.ndarray) -> np.ndarray:
    """(T, 4) along a path that has heading 0 at t = 0, for `times` that lead away from 0."""
    vx, vy = path(times, 1).T
    speed = np.hypot(vx, vy)
    last_moving = np.maximum.accumulate(np.where(speed > MOVING, np.arange(1, len(times) + 1), 0))
    heading = np.unwrap(np.append(0, np.arctan2(vy, vx))[last_moving])
    return np.column_stack([path(times), heading, speed])


def moments_of(drive: int, record: dict) -> list[Moment]:
    """Each keyframe with 1 s behind it and 4 s ahead, once the car has moved enough to show which way it points."""
    clock, places = np.array(record["timestamps"]) / 1e6, np.array(record["trajectory"])[:, :2]
    moments, forward = [], None
    for now in range(2, np.searchsorted(clock, clock[-1] - 4)):
        times, past = clock - clock[now], slice(now - 2, now + 1)
        velocity = CubicSpline(times[past], places[past])(0, 1)  # a parabola through the last three positions
        step = (places[now] - places[now - 1]) / -times[now - 1]
        if min(np.linalg.norm(step), velocity @ step / max(np.linalg.norm(step), 1e-9)) > MOVING:
            forward = velocity / np.linalg.norm(velocity)
        if forward is None:
            continue
        local = (places - places[now]) @ np.array([forward, [-forward[1], forward[0]]]).T
        before = -0.1 * np.arange(1, 10)
        history = np.column_stack([before, states(CubicSpline(times[past], local[past]), before)])[::-1]
        ego = Ego(speed=max(float(velocity @ forward), 0.0), history=history)
        future = slice(now, np.searchsorted(times, 4) + 1)
        moments.append(Moment(drive, Scene(ego), times[future], local[future]))
    return moments


def read_splits() -> list[list[Moment]]:
    """Training, validation and test moments, from different scenes."""
    folder = Path(os.environ.get("NORMLANG_SHARED", "../shared")) / "data" / "nuscenes_ego_2hz"
    files = [json.loads((folder / f"ego_trajectories_{split}.json").read_text()) for split in ("train", "val")]
    records = [record for file in files for place in file["scenes"].values() for record in place]
    test, validation, train = np.split(np.random.default_rng(0).permutation(len(records)), [120, 150])
    splits = [[moment for i in split for moment in moments_of(i, records[i])] for split in (train, validation, test)]
    return [splits[0], splits[1][::3], splits[2][::6]]


def errors(plans: np.ndarray, moments: list[Moment]) -> np.ndarray:
    """(moments, samples): the mean distance of plans (moments, samples, 40, 2) from the recorded positions."""
    rows, steps = [], 0.1 * np.arange(1, 41)
    for samples, moment in zip(plans, moments, strict=True):
        judged = (moment.times > 0) & (moment.times <= 4)
        at = np.array([[np.interp(moment.times[judged], steps, axis) for axis in plan.T] for plan in samples])
        rows.append(np.linalg.norm(at - moment.positions[judged].T, axis=1).mean(-1))
    return np.array(rows)


def model_errors(model: WorldModel, moments: list[Moment]) -> np.ndarray:
    past = model.observe([moment.scene for moment in moments])
    generator = torch.Generator().manual_seed(0)
    plans = [model.roll_plan(past, model.noise(len(past), generator=generator)) for _ in range(SAMPLES)]
    return errors(torch.stack(plans, dim=1)[..., :2].numpy(), moments)


def with_interval(values: np.ndarray, moments: list[Moment]) -> str:
    """The mean, and its 95% interval from resampling whole scenes."""
    _, drives = np.unique([moment.drive for moment in moments], return_inverse=True)
    sums, counts = np.bincount(drives, values), np.bincount(drives)
    picks = np.random.default_rng(0).integers(len(sums), size=(2000, len(sums)))
    low, high = np.quantile(sums[picks].sum(1) / counts[picks].sum(1), [0.025, 0.975])
    return f"{values.mean():.2f} ({low:.2f} to {high:.2f})"


def fine_tuned(folder: Path, train: list[Moment], validation: list[Moment], steps: int) -> WorldModel:
    model = WorldModel.from_pretrained(folder).config
    with tempfile.TemporaryDirectory() as out:
        config = TrainConfig(
            Path(out),
            model,
            steps,
            DataConfig(validation_clips=len(validation)),
            start_from=folder,
            lora=LoraConfig(rank=16, alpha=32, lr=1e-3),
            batch=32,
            validate_every=100,
            save_every=steps,
            loss=LossConfig(drop_past=0, times="uniform", floor=0.5, plan_draws=4),
            optimizer=OptimizerConfig(lr=1e-3, warmup=20, decay=0.7),
        )
        list(Trainer(config, (PathClips(model.layout, train), PathClips(model.layout, validation))).run())
        return WorldModel.from_pretrained(Path(out) / "best")


@click.command(help=__doc__)
@click.option("--model", type=click.Path(path_type=Path), default=PACKAGED, help="By default, the packaged model.")
@click.option("--steps", default=400, show_default=True)
def main(model: Path, steps: int) -> None:
    start = time.process_time()
    train, validation, test = read_splits()
    coasting = np.array([np.outer(0.1 * np.arange(1, 41), [moment.scene.ego.speed, 0]) for moment in test])
    before = model_errors(WorldModel.from_pretrained(model), test)
    after = model_errors(fine_tuned(model, train, validation, steps), test)
    for name, moments in {"training": train, "test": test}.items():
        print(f"{name}: {len(moments):,} moments of {len({moment.drive for moment in moments})} scenes")
    print(f"\n| Mean error over 4 s, m (95% interval) | One plan | Best of {SAMPLES} |\n|---|---|---|")
    print(f"| Constant velocity | {with_interval(errors(coasting[:, None], test)[:, 0], test)} | |")
    rows = {name: np.stack([e.mean(1), e.min(1)]) for name, e in {"Before": before, "After": after}.items()}
    for name, row in (rows | {"Change": rows["After"] - rows["Before"]}).items():
        print(f"| {name} | {' | '.join(with_interval(column, test) for column in row)} |")
    print(f"\n{time.process_time() - start:.0f} CPU-seconds")


if __name__ == "__main__":
    main()
