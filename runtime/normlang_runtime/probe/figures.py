"""The paper's figures 3 to 6, for the braking experiment, and a sheet of frames to look at."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import NDArray

from normlang.files import atomic
from normlang_runtime.probe.experiment import Experiment
from normlang_runtime.world.camera import from_ego
from normlang_runtime.world.lens import Floats

GUIDED, UNGUIDED, TARGET = "tab:orange", "grey", "tab:red"
_FLOW = "optical flow, guided − unguided (px)"


def draw_figures(experiment: Experiment, folder: Path) -> None:
    first, second = np.array_split(np.arange(len(experiment.scenes)), 2)
    brake, unguided = experiment.guided["brake"], experiment.unguided
    change = (unguided.plans - brake.plans)[..., 3].sum(axis=1)
    typical = int(np.argsort(change)[len(change) // 2])
    rows = {"unguided": unguided} | {name.replace("_", " "): r for name, r in experiment.guided.items()}
    figures = {
        "figure3": _all_clips(experiment),
        "figure4": _from_above(experiment, first.tolist()),
        "figure5": _from_above(experiment, second.tolist()),
        "figure6": _one_clip(experiment, typical),
        "frames": film_strips({name: r.videos[typical] for name, r in rows.items()}, experiment.layout.frame_times),
    }
    for name, figure in figures.items():
        with atomic(folder / f"{name}.png") as draft:
            figure.savefig(draft, dpi=110)


def film_strips(videos: dict[str, NDArray[np.uint8]], times: Sequence[float]) -> Figure:
    """A labelled row of frames for each video (F, H, W, 3)."""
    _, height, width, _ = next(iter(videos.values())).shape
    figure = Figure((0.3 + 1.9 * len(times), 0.3 + 1.95 * height / width * len(videos)), layout="constrained")
    grid = figure.subplots(len(videos), len(times), squeeze=False, subplot_kw={"xticks": [], "yticks": []})
    for row, (name, video) in zip(grid, videos.items(), strict=True):
        row[0].set_ylabel(name)
        for axes, frame in zip(row, video, strict=True):
            axes.imshow(frame, interpolation="nearest")
    for axes, time in zip(grid[0], times, strict=True):
        axes.set_title(f"{time:.2g} s", size="medium")
    return figure


def _all_clips(experiment: Experiment) -> Figure:
    figure = Figure((10, 3.6), layout="constrained")
    left, right = figure.subplots(1, 2)
    brake, unguided = experiment.guided["brake"], experiment.unguided
    _band(left, experiment.plan_times, experiment.off_target("brake", unguided), UNGUIDED, "unguided")
    _band(left, experiment.plan_times, experiment.off_target("brake", brake), GUIDED, "guided")
    _band(right, np.array(experiment.layout.frame_times), brake.flow - unguided.flow, GUIDED, "")
    left.set(title="The plan", xlabel="time (s)", ylabel="distance to the braking target (m)")
    left.legend()
    right.set(title="The video", xlabel="time (s)", ylabel=_FLOW)
    right.axhline(0, color="black", linewidth=0.8)
    figure.suptitle(f"Mean ± standard deviation over {len(experiment.scenes)} clips")
    return figure


def _band(axes: Axes, times: Floats, values: Floats, colour: str, label: str) -> None:
    mean, deviation = values.mean(axis=0), values.std(axis=0)
    axes.plot(times, mean, color=colour, label=label)
    axes.fill_between(times, mean - deviation, mean + deviation, color=colour, alpha=0.2, linewidth=0)


def _from_above(experiment: Experiment, clips: Sequence[int]) -> Figure:
    rows = math.ceil(len(clips) / 6)
    figure = Figure((12, 0.5 + 2.4 * rows), layout="constrained")
    targets = experiment.targets("brake")
    for place, clip in enumerate(clips, 1):
        axes, scene = figure.add_subplot(rows, 6, place), experiment.scenes[clip]
        for label, plan, colour, style in (
            ("recorded", np.empty((0, 4)) if scene.recorded is None else scene.recorded[:, 1:], "black", "-"),
            ("unguided", experiment.unguided.plans[clip], UNGUIDED, "-"),
            ("guided", experiment.guided["brake"].plans[clip], GUIDED, "-"),
            ("target", targets[clip], TARGET, "--"),
        ):
            ahead, left, _ = from_ego(scene.ego, plan[:, :3]).T
            axes.plot(-left, ahead, style, color=colour, label=label)
            axes.plot(-left[-1:], ahead[-1:], "o", color=colour, markersize=3 if label == "target" else 6)
        axes.set_title(scene.name[:20], size="medium", parse_math=False)
        axes.set_aspect("equal", adjustable="datalim")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=4)
    figure.supxlabel("right (m)")
    figure.supylabel("ahead (m)")
    return figure


def _one_clip(experiment: Experiment, clip: int) -> Figure:
    figure = Figure((7, 5.5), layout="constrained")
    top, bottom = figure.subplots(2, sharex=True)
    brake, unguided = experiment.guided["brake"], experiment.unguided
    edges = np.array([0, *experiment.layout.frame_times])
    middles = (edges[1:] + edges[:-1]) / 2
    for label, rollouts, colour in (("unguided", unguided, UNGUIDED), ("guided", brake, GUIDED)):
        seen = np.linalg.norm(np.diff(rollouts.seen[clip, :, :2], axis=0, prepend=0), axis=-1) / np.diff(edges)
        top.plot(experiment.plan_times, rollouts.plans[clip, :, 3], color=colour, label=f"{label} plan")
        top.plot(middles, seen, "o", color=colour, label=f"{label} video")
    top.set_title(experiment.scenes[clip].name, parse_math=False)
    top.set(ylabel="speed (m/s)", xlim=(0, edges[-1]))
    top.legend()
    bottom.plot(middles, brake.flow[clip] - unguided.flow[clip], "o-", color=GUIDED)
    bottom.axhline(0, color="black", linewidth=0.8)
    bottom.set(xlabel="time (s)", ylabel=_FLOW)
    return figure
