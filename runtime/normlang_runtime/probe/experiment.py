"""Sample each clip with and without a rule, from the same noise, and watch the videos."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from normlang.analysis.load import parse
from normlang.guide.guide import Guide
from normlang.guide.layout import Layout
from normlang.scene.route import path_of
from normlang.scene.scene import Scene
from normlang_runtime.footage.frames import load_frames, past_files
from normlang_runtime.model.clip import ClipLayout
from normlang_runtime.model.world_model import WorldModel
from normlang_runtime.probe.motion import Video, dead_reckon, odometry, optical_flow
from normlang_runtime.probe.trials import RULES, TRIALS, Trial
from normlang_runtime.processes import Processes
from normlang_runtime.sampling import Progress, sample
from normlang_runtime.world.camera import from_ego, plan_poses, render_along, render_past
from normlang_runtime.world.lens import Floats, Lens


@dataclass(frozen=True)
class Rollouts:
    """One plan and video for each of N clips. Poses are x, y and heading at the F future frames, in the ego's frame.

    Real footage has no rendered truth and an unknown camera, so its odometry and PSNR are NaN.
    """

    plans: Floats
    """(N, T, 4), in the scenes' frames."""
    videos: NDArray[np.uint8]
    """(N, F, H, W, 3)"""
    planned: Floats
    """(N, F, 3) poses, according to the plan."""
    seen: Floats
    """(N, F, 3) poses, according to visual odometry on the video."""
    seen_if_rendered: Floats
    """(N, F, 3) the same on the renderer's view along the plan, which shows the odometry's own error."""
    flow: Floats
    """(N, F) into each frame, in pixels."""
    psnr: Floats
    """(N,) against the renderer's view along the plan, in dB."""
    still_psnr: Floats
    """(N,) the same for a video that repeats the last past frame."""


@dataclass(frozen=True)
class Experiment:
    layout: ClipLayout
    scenes: Sequence[Scene]
    unguided: Rollouts
    guided: dict[Trial, Rollouts]

    @property
    def plan_times(self) -> Floats:
        return self.layout.dt * np.arange(1, self.layout.horizon + 1)

    def targets(self, trial: Trial) -> Floats:
        """(N, T, 4)"""
        return np.stack([path_of(scene, trial, self.plan_times) for scene in self.scenes])

    def off_target(self, trial: Trial, rollouts: Rollouts) -> Floats:
        """(N, T) metres from the trial's path."""
        return np.asarray(np.linalg.norm((rollouts.plans - self.targets(trial))[..., :2], axis=-1))


def run_experiment(
    model: WorldModel, scenes: Sequence[Scene], *, seed: int = 0, progress: Progress | None = None, **settings: Any
) -> Experiment:
    """`scenes` come from `unseen_scenes`, and `settings` go to `sample`."""
    layout, guided = model.config.layout, {}
    for done, trial in enumerate(TRIALS):
        if progress:
            progress(trial, done, len(TRIALS))
        plans, videos = _sample_pairs(model, scenes, RULES[trial], seed, settings)
        guided[trial] = watch(scenes, plans[1], videos[1], layout)
    return Experiment(layout, scenes, watch(scenes, plans[0], videos[0], layout), guided)


def _sample_pairs(
    model: WorldModel, scenes: Sequence[Scene], rules: str, seed: int, settings: dict[str, Any]
) -> tuple[Tensor, Tensor]:
    """Unguided and guided plans (2, N, T, 4), and their videos. Each process samples a run of the scenes."""
    processes, layout = Processes(), model.config.layout
    start, stop = (len(scenes) * index // processes.count for index in (processes.index, processes.index + 1))
    plans = torch.zeros(2, len(scenes), layout.horizon, 4, dtype=torch.float64, device=model.device)
    videos = plans.new_zeros(2, len(scenes), len(layout.frame_times), layout.height, layout.width, 3, dtype=torch.uint8)
    generator = torch.Generator().manual_seed(seed)
    if start:
        model.noise(start, generator=generator)  # so that a scene's noise does not depend on who samples it
    if start < stop:
        guide = Guide(parse(rules), list(scenes[start:stop]), Layout(dt=model.dt))
        result = sample(model, guide, generator=generator, **settings)
        assert result.video is not None and result.unguided_video is not None
        plans[:, start:stop] = torch.stack([result.unguided, result.plans])
        videos[:, start:stop] = torch.stack([result.unguided_video, result.video])
    return processes.sum(plans), processes.sum(videos)


def watch(scenes: Sequence[Scene], plans: Tensor, videos: Tensor | None, layout: ClipLayout) -> Rollouts:
    """Measure videos (N, F, H, W, 3) against plans (N, T, 4) in their scenes' frames."""
    assert videos is not None
    clips = zip(scenes, plans.cpu().numpy(), videos.cpu().numpy(), strict=True)
    return Rollouts(*map(np.stack, zip(*(_watch_one(*clip, layout) for clip in clips), strict=True)))


def _watch_one(scene: Scene, plan: Floats, video: Video, layout: ClipLayout) -> tuple[Any, ...]:
    planned = from_ego(scene.ego, plan_poses(scene.ego, plan, layout))
    footage = past_files(scene.frames, layout)
    present = (load_frames(footage, layout) if footage else render_past(scene, layout))[-1:].numpy()
    flow = optical_flow(np.concatenate([present, video]))
    if footage:
        return plan, video, planned, planned * np.nan, planned * np.nan, flow, np.nan, np.nan
    truth = render_along(scene, plan, layout).numpy()
    times, lens = np.array([layout.past_times[-1], *layout.frame_times]), Lens.rendered(layout.height, layout.width)
    seen = (dead_reckon(odometry(np.concatenate([present, frames]), times, lens)) for frames in (video, truth))
    return plan, video, planned, *seen, flow, _psnr(video, truth), _psnr(present, truth)


def _psnr(video: Video, truth: Video) -> float:
    rounding = 1 / 12  # keeps identical videos finite
    return float(10 * np.log10(255**2 / max(np.mean((video.astype(float) - truth) ** 2), rounding)))
