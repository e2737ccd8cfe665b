"""One rule set in one workspace: where the language meets the compositor."""

from dataclasses import dataclass, replace
from itertools import compress

import torch
from torch import Tensor

from normlang.analysis.rules import RuleSet
from normlang.compose import blame
from normlang.compose.drivable import fit
from normlang.compose.problem import Goal, Problem
from normlang.compose.settle import NO_RESTART, close_alone, wanting
from normlang.compose.step import step
from normlang.energy import Program
from normlang.energy.verdicts import Verdict
from normlang.errors import InputError
from normlang.guide.workspace import Workspace
from normlang.terms import Measure

NO_SOLUTION = "no solution found"
OBSTACLES = {blame.LIMITS: "the vehicle's limits", blame.UNSOLVED: NO_SOLUTION}


@dataclass(frozen=True)
class Push:
    """Plans after one step, with what a `StepRecord` says of each."""

    plans: Tensor
    pushed: list[tuple[str, ...]]
    overridden: list[dict[str, str]]


class Binding:
    def __init__(self, rules: RuleSet, workspace: Workspace) -> None:
        self.rules, self.workspace = rules, workspace
        self.program = Program(rules, workspace.batch)
        self.goals = _goals(rules)
        self.names = [rules.rules[goal.rule].name for goal in self.goals if goal.rule is not None]
        self._programs: dict[tuple[int, ...], Program] = {}

    def pose(self, plans: Tensor) -> tuple[Problem, Tensor]:
        """The problem of changing these plans least, and the drivable controls that it starts from."""
        local, owners = self.workspace.decode(plans.detach())
        if not local.isfinite().all():
            plan, _, row, _ = (~local.isfinite()).nonzero()[0].tolist()
            raise InputError(f"plan {plan} holds NaN or infinity at step {row + 1}")
        vehicle = self.workspace.vehicle[owners]
        controls = fit(vehicle, local)
        ceilings = controls.new_full((len(plans), len(self.goals)), torch.inf)
        anchor = vehicle.drive(controls)
        problem = Problem(self.goals, self._measure, self.workspace.manoeuvres, vehicle, owners, anchor, ceilings)
        return problem, controls

    @torch.inference_mode(False)
    def push(self, plans: Tensor, levels: int | None = None, rows: Tensor | None = None) -> Push:
        """One guided step, under only the first `levels` levels and for only some rows if those are given."""
        problem, controls = self.pose(plans)
        rows = torch.arange(len(plans), device=plans.device) if rows is None else rows
        pushed: list[tuple[str, ...]] = [() for _ in plans]
        overridden: list[dict[str, str]] = [{} for _ in plans]
        if len(rows) and self.goals:
            done = step(problem.top(levels or len(problem.levels))[rows], controls[rows])
            controls[rows] = done.controls
            for row, moved, held in zip(rows.tolist(), done.pushed.tolist(), done.overridden.tolist(), strict=True):
                pushed[row] = tuple(compress(self.names, moved))
                overridden[row] = {self.names[goal]: self.names[by] for goal, by in enumerate(held) if by >= 0}
        return Push(self.workspace.encode(controls, plans), pushed, overridden)

    @torch.inference_mode(False)
    def settle(self, plans: Tensor) -> tuple[Tensor, Tensor]:
        """The closing step, and (B,) the restart that each plan came from, or `NO_RESTART`."""
        problem, controls = self.pose(plans)
        origins = torch.full_like(problem.scenes, NO_RESTART)
        if len(rows := wanting(problem, controls)):
            controls[rows], origins[rows] = close_alone(problem[rows], controls[rows])
        return self.workspace.encode(controls, plans), origins

    def check(self, plans: Tensor) -> list[dict[str, Verdict]]:
        return self.program.verdicts(*self.workspace.decode(plans.detach()))

    def explain(self, plans: Tensor) -> list[dict[str, Verdict]]:
        """Verdicts that also say what blocked each broken rule."""
        verdicts = self.check(plans)
        if not any(verdict.holds is False for plan in verdicts for verdict in plan.values()):
            return verdicts
        problem, controls = self.pose(plans)
        for goal, name in enumerate(self.names):
            if broken := [row for row, verdict in enumerate(verdicts) if verdict[name].holds is False]:
                rows = problem.scenes.new_tensor(broken)
                causes = blame.blame(problem[rows], controls[rows], goal)
                for row, cause in zip(broken, causes.tolist(), strict=True):
                    verdicts[row][name] = replace(verdicts[row][name], blocked_by=self._blocker(goal, cause))
        return verdicts

    def _blocker(self, goal: int, cause: int) -> str:
        if cause in OBSTACLES:
            return OBSTACLES[cause]
        return "its own level" if self.goals[cause].level == self.goals[goal].level else self.names[cause]

    def _measure(self, indices: tuple[int, ...]) -> Measure:
        """A program of just these rules, so that a file's first levels are solved exactly as they would be alone."""
        if indices not in self._programs:
            chosen = replace(self.rules, rules=tuple(self.rules.rules[index] for index in indices))
            self._programs[indices] = Program(chosen, self.workspace.batch)
        program, converter = self._programs[indices], self.workspace.converter
        return lambda plans, scenes: program.measure(converter.seen(plans), scenes)


def _goals(rules: RuleSet) -> tuple[Goal, ...]:
    """Rules by rank. A level's objectives rank just below its constraints, and only the ratios of weights are kept."""
    ranks = [2 * rules.levels.index(rule.level) + rule.objective for rule in rules.rules]
    goals = []
    for index in sorted(range(len(ranks)), key=ranks.__getitem__):
        rule = rules.rules[index]
        heaviest = max(peer.weight for peer, rank in zip(rules.rules, ranks, strict=True) if rank == ranks[index])
        weight = float(f"{rule.weight / heaviest:.12g}")  # rounded, so that rescaling a level changes not one bit
        within = rule.within if rule.objective else rule.tolerance
        goals.append(Goal(index, ranks[index], weight, rule.objective, within))
    return tuple(goals)
