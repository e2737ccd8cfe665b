"""The front camera: what the ego sees of any scene."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from normlang.scene.scene import Agent, Ego, Scene
from normlang.scene.tracks import states_at, track_at
from normlang_runtime.model.clip import ClipLayout
from normlang_runtime.world.boxes import draw_boxes
from normlang_runtime.world.ground import draw_ground, draw_sky
from normlang_runtime.world.lens import Floats, Lens, relative_to

NOISE = 20
"""A past turn is believed if it is this many times larger than the heading's jitter, its mean second difference."""


def render_past(scene: Scene, layout: ClipLayout, *, exact: bool = False) -> Tensor:
    """The frames that a model observes, uint8 (P, H, W, 3). They show nothing that happens after t = 0.

    Unless the history is `exact`, the camera is steadied: a model would take a recorded heading's jitter for a turn.
    """
    ego = scene.ego if exact else steadied(scene.ego)
    return _render(scene, layout, layout.past_times, past_poses(ego, np.array(layout.past_times)))


def steadied(ego: Ego) -> Ego:
    """The ego with a straight history, if its last 1.5 s hold no turn that stands out from the noise."""
    if not len(ego.history):
        return ego
    track = np.vstack([ego.history, _now(ego)])
    headings = track_at(track, np.arange(-15, 1) / 10)[:, 2]
    if np.ptp(headings) >= NOISE * np.abs(np.diff(headings, 2)).mean():
        return ego
    behind = np.hypot(ego.history[:, 1] - ego.x, ego.history[:, 2] - ego.y)
    history = ego.history.astype(float)
    history[:, 1:4] = _straight(ego, -behind)
    return replace(ego, history=history)


def render_along(scene: Scene, plan: Floats, layout: ClipLayout) -> Tensor:
    """The true future frames if the ego drove `plan` (T, 4), in the scene's frame, as uint8 (F, H, W, 3).

    They train models and judge them. No sampled video contains them.
    """
    return _render(scene, layout, layout.frame_times, plan_poses(scene.ego, plan, layout))


def plan_poses(ego: Ego, plan: Floats, layout: ClipLayout) -> Floats:
    """Where `plan` puts the camera at each future frame: (F, 3) of x, y, heading in the scene's frame."""
    track = np.column_stack([layout.dt * np.arange(1, len(plan) + 1), plan])
    return track_at(np.vstack([_now(ego), track]), np.array(layout.frame_times))[:, :3]


def past_poses(ego: Ego, times: Floats) -> Floats:
    """The ego's history at `times` <= 0. With no history it came straight, at its present acceleration if known."""
    poses = track_at(np.vstack([ego.history, _now(ego)]), times.astype(float))[:, :3]
    if len(ego.history) or not ego.accel:
        return poses
    moving = np.maximum(times, -ego.speed / ego.accel) if ego.accel > 0 else times
    return _straight(ego, ego.speed * moving + ego.accel * moving**2 / 2)


def from_ego(ego: Ego, poses: Floats) -> Floats:
    """Poses (..., 3) of the scene's frame in the ego's frame at t = 0."""
    return relative_to(poses, ego.state[:3])


def _render(scene: Scene, layout: ClipLayout, times: Sequence[float], poses: Floats) -> Tensor:
    lens = Lens.rendered(layout.height, layout.width)
    local = from_ego(scene.ego, poses)
    frames = np.concatenate([draw_sky(local, lens), draw_ground(scene, local, lens)], axis=2)
    if scene.agents:
        others = np.stack([_agent_poses(agent, np.array(times)) for agent in scene.agents], axis=1)
        draw_boxes(frames, scene.agents, relative_to(others, poses[:, None]), lens)
    return torch.from_numpy(frames).round_().clamp_(0, 255).byte().permute(0, 2, 3, 1).contiguous()


def _straight(ego: Ego, ahead: Floats) -> Floats:
    return np.asarray(ego.state[:3] + ahead[:, None] * (np.cos(ego.heading), np.sin(ego.heading), 0))


def _now(ego: Ego) -> Floats:
    return np.append(0.0, ego.state)


def _agent_poses(agent: Agent, times: Floats) -> Floats:
    states, present = states_at(agent, times)
    return np.where(present[:, None], states[:, :3], np.nan)
