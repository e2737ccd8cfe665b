"""Guide any sampler, with all of the compositor's promises."""

from collections.abc import Mapping
from typing import Literal, get_args

import torch
from torch import Tensor

from normlang.analysis.rules import RuleSet
from normlang.compose.fallback import GUIDED, UNGUIDED, Search
from normlang.compose.manoeuvres import MANOEUVRES
from normlang.compose.settle import wanting
from normlang.errors import InputError
from normlang.guide.baselines import Descent
from normlang.guide.binding import Binding, Push
from normlang.guide.guide import Guide
from normlang.guide.solution import Solution
from normlang.guide.steering import Run, Schedule, Steering

Method = Literal["priority", "paper", "sum", "none"]
ORIGINS = {UNGUIDED: "unguided", GUIDED: "guided"} | {i: f"restart: {m}" for i, m in enumerate(MANOEUVRES)}


def solve(
    run: Run,
    guide: Guide,
    *,
    method: Method = "priority",
    schedule: Schedule | None = None,
    swaps: Mapping[int, RuleSet] | None = None,
) -> Solution:
    """Sample without the rules and then under them.

    `run(step)` must sample from the same noise each time, and replace each clean estimate with `step(clean, t)`.
    `swaps` puts other rules in force from the given steps of the first guided run on, for this call only.
    """
    if method not in get_args(Method):
        raise InputError(f"unknown method {method!r}: use {', '.join(get_args(Method))}")
    schedule, swaps = schedule or Schedule(), swaps or {}
    times: list[float | None] = []

    def watch(clean: Tensor, t: float | None = None, velocity: Tensor | None = None) -> Tensor:
        times.append(t)
        return clean

    # The compositor needs autograd, but the sampler stays in its caller's mode and out of the graph.
    run = torch.inference_mode(torch.is_inference_mode_enabled())(torch.no_grad()(run))
    unguided = run(watch)
    if method != "none" and not any(map(schedule.guides, times)):
        low, high = sorted(schedule.window)
        raise InputError(f"no step of the {len(times)} lies in the guidance window, t = {high:g} to {low:g}")
    if late := [index for index in swaps if not 0 <= index < len(times)]:
        raise InputError(f"cannot swap at step {late[0]}: the steps are 0 to {len(times) - 1}")

    with torch.inference_mode(False):
        binding = guide.bind(unguided)
        scheduled = {index: Binding(rules, binding.workspace) for index, rules in swaps.items()}
        steering = Steering(guide, binding, scheduled, schedule)
        descent = Descent(schedule, projected=method == "paper")
        if method == "priority":
            plans, origins = _by_priority(run, steering, unguided)
            verdicts = steering.binding.explain(plans)
        else:
            plans = unguided if method == "none" else steering.run(run, descent)
            origins = ["unguided" if method == "none" else "guided"] * len(plans)
            verdicts = steering.binding.check(plans)
        last = steering.binding
        return Solution(
            plans, unguided, verdicts, last.check(unguided), last.rules, origins, steering.steps, descent.notes
        )


def _by_priority(run: Run, steering: Steering, unguided: Tensor) -> tuple[Tensor, list[str]]:
    """The plans of the default method, and where each came from."""
    first, workspace = steering.binding, steering.binding.workspace
    problem, start = first.pose(unguided)
    levels, needy = len(problem.levels), wanting(problem, start)

    def push(binding: Binding, clean: Tensor, *_: object) -> Push:
        return binding.push(clean, rows=needy if binding is first else None)

    def rerun(depth: int, rows: Tensor) -> Tensor:
        def step(clean: Tensor, t: float | None = None, velocity: Tensor | None = None) -> Tensor:
            return first.push(clean, depth, rows).plans if steering.schedule.guides(t) else clean

        return first.pose(plans if depth == levels else run(step))[1][rows]

    plans = steering.run(run, push) if len(needy) or steering.swaps else unguided
    if steering.binding is first:
        found = Search(problem, start, rerun).best(levels, torch.arange(len(start), device=start.device))
        plans, origins = workspace.encode(found.controls, plans), found.origin
    steering.refresh(plans)
    if steering.binding is not first:
        plans, origins = steering.binding.settle(plans)
    return plans, [ORIGINS[origin] for origin in origins.tolist()]
