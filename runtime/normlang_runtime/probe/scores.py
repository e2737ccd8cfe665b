"""The experiment's numbers, as a JSON document; docs/model.md describes its keys. NaN means not measurable."""

from typing import Any

import numpy as np

from normlang_runtime.probe.experiment import Experiment, Rollouts
from normlang_runtime.probe.trials import Trial
from normlang_runtime.world.lens import Floats

STOPPED = 0.1
"""m/s"""


def scores(experiment: Experiment) -> dict[str, Any]:
    guided: dict[str, Any] = {
        name: _compared(experiment, name) | _alone(rollouts) for name, rollouts in experiment.guided.items()
    }
    return {
        "clips": len(experiment.scenes),
        "unguided": _alone(experiment.unguided),
        **guided,
        "stopped": _stopped(experiment),
    }


def follow(seen: Floats, planned: Floats) -> tuple[float, list[float]]:
    """The share of the plans' changes (N,) that the videos show, and its 95% bootstrap interval over clips."""
    seen, planned = seen * np.sign(planned), np.abs(planned)
    draws = np.random.default_rng(0).integers(len(seen), size=(2000, len(seen)))
    shares = _ratio(seen[draws], planned[draws])
    return float(_ratio(seen, planned)), np.quantile(shares, [0.025, 0.975]).tolist()


def _compared(experiment: Experiment, trial: Trial) -> dict[str, Any]:
    guided, unguided = experiment.guided[trial], experiment.unguided
    extent = _sideways if trial == "steer_aside" else _travelled
    planned = extent(guided.planned) - extent(unguided.planned)
    share, interval = follow(extent(guided.seen) - extent(unguided.seen), planned)
    return {
        "follow": share,
        "follow_interval": interval,
        "follow_if_rendered": follow(extent(guided.seen_if_rendered) - extent(unguided.seen_if_rendered), planned)[0],
        "plan_change_m": float(np.abs(planned).mean()),
        "end_to_target_m": float(experiment.off_target(trial, guided)[:, -1].mean()),
        "unguided_end_to_target_m": float(experiment.off_target(trial, unguided)[:, -1].mean()),
        "flow_change": float(_ratio(guided.flow.ravel(), unguided.flow.ravel())) - 1,
    }


def _alone(rollouts: Rollouts) -> dict[str, float]:
    return {
        "video_to_plan_m": _apart(rollouts.seen, rollouts.planned),
        "rendered_to_plan_m": _apart(rollouts.seen_if_rendered, rollouts.planned),
        "psnr_db": float(rollouts.psnr.mean()),
        "still_psnr_db": float(rollouts.still_psnr.mean()),
    }


def _stopped(experiment: Experiment) -> dict[str, Any]:
    """The flow between frames for which the braking plan stands still."""
    guided, layout = experiment.guided["brake"], experiment.layout
    moved = np.linalg.norm(np.diff(guided.planned[..., :2], axis=1, prepend=0), axis=-1)
    still = moved < STOPPED * np.diff(layout.frame_times, prepend=0)
    change = float(_ratio(guided.flow[still], experiment.unguided.flow[still])) - 1
    return {"clips": int(still.any(axis=1).sum()), "frames": int(still.sum()), "flow_change": change}


def _travelled(poses: Floats) -> Floats:
    return np.asarray(np.linalg.norm(np.diff(poses[..., :2], axis=1, prepend=0), axis=-1).sum(axis=1))


def _sideways(poses: Floats) -> Floats:
    return poses[:, -1, 1]


def _apart(poses: Floats, others: Floats) -> float:
    return float(np.linalg.norm((poses - others)[..., :2], axis=-1).mean())


def _ratio(parts: Floats, wholes: Floats) -> Floats:
    """Of the sums over the last axis."""
    total = wholes.sum(axis=-1)
    return np.asarray(parts.sum(axis=-1) / np.where(total > 0, total, np.nan))
