"""A set of rules, ready to judge plans in a batch of scenes."""

import math
import weakref
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from normlang.analysis.rules import Rule, RuleSet
from normlang.energy.clauses import Forms, Splitter
from normlang.energy.clock import Clock
from normlang.energy.demand import Clause, Demand
from normlang.energy.facts import FactTable
from normlang.energy.logic import NotANumberError, number
from normlang.energy.needs import clock_for, require
from normlang.energy.packing import energy_of, terms_of, timeline_of
from normlang.energy.scope import Scope
from normlang.energy.stage import Stage
from normlang.energy.trace import Trace, trace
from normlang.energy.verdicts import Verdict, appraise, judge
from normlang.errors import InputError
from normlang.scene.batch import SceneBatch
from normlang.terms import Terms

FAR = 3.0
"""`measure` leaves out a clearance or a conditional term that has this much to spare in all plans of its row."""
NUDGE = 1e-4
"""Plans this close to the first of their row are finite differences, and share its flags and nearest segments."""


class Program:
    """Plans are (B, N, T, 4) in their egos' frames, and `scenes` (B,) says whose they are; it may repeat a scene.

    The N plans of a row should be near one another, since they share the choice of agents that can matter.
    """

    def __init__(self, rules: RuleSet, batch: SceneBatch) -> None:
        """Raises InputError if a scene lacks a path, lane or agent that a rule names, or a window is empty."""
        self.rules, self.batch = rules, batch
        self._facts = FactTable()
        forms = Forms(self._facts)
        self._exact, self._broken = Splitter(forms, None), Splitter(forms, 0.0)
        self._near = Splitter(Forms(self._facts, fine=True), FAR)
        self._sceneries: dict[Clock, Scope] = {}
        self._clocks: dict[str, Clock] = {}
        for rule in rules.rules:
            require(rule, batch)
            self._clocks[rule.name] = clock_for(rule, self._facts, batch)

    def measure(self, plans: Tensor, scenes: Tensor) -> Terms:
        """The terms that guidance works on. Differentiable."""
        alike = plans.shape[1] > 1 and bool((plans - plans[:, :1]).abs().amax() < NUDGE)
        with self._scopes(plans, scenes, alike) as scopes:
            zero = plans.new_zeros(plans.shape[:2])
            objectives = [self._objective(rule, scope) if rule.objective else zero for rule, scope in scopes]
            clauses = [(i, clause) for i, pair in enumerate(scopes) for clause in self._clauses(*pair, self._near)]
            return terms_of(clauses, _stack(objectives, zero), self.batch.dt)

    def energy(self, plans: Tensor, scenes: Tensor) -> Tensor:
        """(B, rules * N) weighted energies, rule by rule; an objective's is its weighted value. Differentiable."""
        with self._scopes(plans, scenes) as scopes:
            zero = plans.new_zeros(plans.shape[:2])
            columns = [self._energy(*pair, self._clauses(*pair, self._broken), zero) for pair in scopes]
        energy = columns[0] if len(columns) == 1 else torch.cat(columns or [zero[:, :0]], 1)
        if plans.requires_grad and not energy.requires_grad:  # nothing is broken, but `backward` must still work
            return energy.add(plans.sum(), alpha=0)
        return energy

    @torch.no_grad()
    def verdicts(self, plans: Tensor, scenes: Tensor) -> list[dict[str, Verdict]]:
        """The verdicts on each of the B * N plans, by the names of the rules."""
        plans, scenes = _one_per_row(plans, scenes)
        verdicts: list[dict[str, Verdict]] = [{} for _ in range(len(plans))]
        with self._scopes(plans, scenes) as scopes:
            for rule, scope in scopes:
                clauses = self._clauses(rule, scope, self._exact)
                energy = self._energy(rule, scope, clauses, plans.new_zeros(len(plans), 1))[:, 0]
                column = appraise(rule, scope, energy) if rule.objective else judge(rule, clauses, energy)
                for row, verdict in zip(verdicts, column, strict=True):
                    row[rule.name] = verdict
        return verdicts

    @torch.no_grad()
    def timeline(self, plans: Tensor, scenes: Tensor) -> Tensor:
        """(B, N, rules, T) each constraint's least term at each row of the plan; +inf where nothing is judged.

        A term that looks ahead, as `eventually` does, stands at the last row that it looks at.
        """
        shape = (*plans.shape[:2], len(self.rules.rules), self.batch.horizon)
        plans, scenes = _one_per_row(plans, scenes)
        with self._scopes(plans, scenes) as scopes:
            start = plans.new_full(plans.shape[:3], math.inf)
            timelines = [timeline_of(self._clauses(*pair, self._exact), start) for pair in scopes]
            return _stack(timelines, start).mT.reshape(shape)

    @torch.no_grad()
    def trace(self, name: str, plan: Tensor, scene: int | Tensor = 0) -> Trace:
        """Each part of one rule over time, for one (T, 4) plan."""
        if name not in self._clocks:
            raise InputError(f"there is no rule called {name!r}; the rules are {', '.join(self._clocks)}")
        plans, scenes = plan.reshape(1, 1, -1, 4), torch.as_tensor(scene, device=plan.device).reshape(1)
        against = self.verdicts(plans, scenes)[0][name].against
        with self._scopes(plans, scenes) as scopes:
            return next(trace(scope, rule, against) for rule, scope in scopes if rule.name == name)

    @contextmanager
    def _scopes(self, plans: Tensor, scenes: Tensor, alike: bool = False) -> Iterator[list[tuple[Rule, Scope]]]:
        """Each rule with its scope. What is kept for later calls must not be made in inference mode."""
        if torch.is_inference_mode_enabled():
            with torch.inference_mode(False), torch.no_grad(), self._scopes(plans, scenes, alike) as pairs:
                yield pairs
            return
        self._check(plans)
        memo: dict[Hashable, Any] = {}
        scopes = {c: self._scenery(c).with_plans(plans, scenes, memo, alike) for c in set(self._clocks.values())}
        try:
            yield [(rule, scopes[self._clocks[rule.name]]) for rule in self.rules.rules]
        finally:
            memo.clear()  # scopes and memo refer to each other, and would keep the graph alive

    def _scenery(self, clock: Clock) -> Scope:
        if clock not in self._sceneries:
            self._sceneries[clock] = scenery = Scope.of_scenes(Stage.of(self.batch, clock), self._facts)
            weakref.finalize(self, scenery.memo.clear)
        return self._sceneries[clock]

    def _check(self, plans: Tensor) -> None:
        if self.rules.rules and not math.isfinite(plans.detach().sum().item()):
            rule = next((rule for rule in self.rules.rules if self._facts[rule.body].planned), self.rules.rules[0])
            step = NotANumberError((plans.detach() * 0).sum(-1), 1).sample
            raise self._undefined(rule, step, "the plan holds NaN or infinity")

    def _clauses(self, rule: Rule, scope: Scope, splitter: Splitter) -> list[Clause]:
        if rule.objective:
            return []
        now = scope.clock.now
        try:
            clauses = list(splitter.split(rule.body, Demand(scope, range(now, now + 1))))
            for clause in clauses if self._facts[rule.body].undefined else ():
                if clause.margins.isnan().any():
                    raise NotANumberError(clause.margins, clause.demand.samples.start)
        except NotANumberError as error:
            raise self._undefined(rule, error.sample - now) from None
        return clauses

    def _objective(self, rule: Rule, scope: Scope) -> Tensor:
        """(B, N), always finite: huge after a division by zero, and 0 for want of anything to measure."""
        value = scope.spread(number(scope, rule.body))[..., scope.clock.now].expand(scope.shape[:2])
        if self._facts[rule.body].infinite:
            if value.isnan().any():
                raise self._undefined(rule, 0)
            huge = 1e12 if self._facts[rule.body].undefined else 0.0
            value = value.nan_to_num(posinf=huge, neginf=-huge)
        return value.to(self.batch.dtype)

    def _energy(self, rule: Rule, scope: Scope, clauses: list[Clause], zero: Tensor) -> Tensor:
        energy = self._objective(rule, scope) if rule.objective else energy_of(clauses, zero)
        return energy if rule.weight == 1 else energy * rule.weight

    def _undefined(self, rule: Rule, step: int, cause: str = "its value is NaN, as 0 / 0 is") -> InputError:
        return InputError(
            f"rule {rule.name!r} cannot be judged at step {step} (t = {step * self.batch.dt:g} s): {cause}"
        )


def _one_per_row(plans: Tensor, scenes: Tensor) -> tuple[Tensor, Tensor]:
    return plans.flatten(0, 1)[:, None], scenes.repeat_interleave(plans.shape[1])


def _stack(columns: list[Tensor], like: Tensor) -> Tensor:
    return torch.stack(columns, -1) if columns else like[..., None][..., :0]
