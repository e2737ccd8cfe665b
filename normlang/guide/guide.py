"""Rules bound to scenes: judge plans, steer them, and change the rules at any time."""

import os
import threading
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass

import torch
from torch import Tensor

from normlang.analysis.load import load, override
from normlang.analysis.rules import RuleSet
from normlang.energy.trace import Trace
from normlang.energy.verdicts import Verdict
from normlang.errors import InputError
from normlang.guide.binding import Binding
from normlang.guide.layout import Layout
from normlang.guide.workspace import Workspace
from normlang.scene.batch import SceneBatch
from normlang.scene.plans import MAX_STEPS
from normlang.scene.scene import Kind, Scene

_LOCK = threading.RLock()
"""Held only while rules are put in force. It is not the guide's own, so that a guide can be deep-copied."""


@dataclass(frozen=True)
class Agents:
    """Predicted agents, in place of the scenes' own, as box centres in the frame of the scenes."""

    states: Tensor
    """(scenes, A, T, 4) x, y, heading and speed at the plans' rows; with T + 1 rows, the first is t = 0."""
    sizes: Tensor
    """(scenes, A, 2) length and width."""
    kinds: Sequence[Kind] | Sequence[Sequence[Kind]] | None = None
    """One for each agent, or a list for each scene. By default all are cars."""
    present: Tensor | None = None
    """(scenes, A) or (scenes, A, rows). Absent slots may hold anything."""

    def __post_init__(self) -> None:
        if not all(isinstance(given, Tensor) for given in (self.states, self.sizes, self.present) if given is not None):
            raise InputError("agents' states, sizes and presence must be tensors; use torch.as_tensor")


class Guide:
    """Plans are (B, T, channels) in the guide's layout. Each of several scenes has an equal run of consecutive plans.

    Every method works inside `no_grad` and `inference_mode`. `swap` and `set` may be called from any thread.
    """

    def __init__(
        self,
        rules: RuleSet,
        scene: Scene | Sequence[Scene],
        layout: Layout | None = None,
        *,
        agents: Agents | None = None,
    ) -> None:
        self.scenes = (scene,) if isinstance(scene, Scene) else tuple(scene)
        if not isinstance(rules, RuleSet) or not self.scenes or not all(isinstance(s, Scene) for s in self.scenes):
            raise InputError("a guide takes rules from `load` or `parse`, and one or more scenes from `Scene.load`")
        self.layout = layout or Layout()
        self._agents = agents
        self._rules = rules
        self._bindings: dict[tuple[int, torch.device, torch.dtype], Binding] = {}

    @property
    def rules(self) -> RuleSet:
        return self._rules

    def energy(self, plans: Tensor) -> Tensor:
        """(B, rules) weighted energies, in the file's order. Differentiable, so they can be a training loss."""
        binding, device = self.bind(plans, exact=False), plans.device.type
        with torch.autocast(device, enabled=False) if torch.is_autocast_enabled(device) else nullcontext():
            return binding.program.energy(*binding.workspace.decode(plans))

    @torch.inference_mode(False)
    def check(self, plans: Tensor) -> list[dict[str, Verdict]]:
        """Each plan's verdicts, by the rule's name."""
        return self.bind(plans).check(plans)

    @torch.inference_mode(False)
    def timeline(self, plans: Tensor, rules: RuleSet | None = None) -> Tensor:
        """(B, rules, T) each rule's margin at each row, under the rules in force or the given ones."""
        binding = self.bind(plans)
        binding = binding if rules is None or rules is binding.rules else Binding(rules, binding.workspace)
        return binding.program.timeline(*binding.workspace.decode(plans.detach()))[:, 0]

    @torch.inference_mode(False)
    def trace(self, plans: Tensor, rule: str) -> list[Trace]:
        """For each plan, every subformula of a rule over time."""
        binding = self.bind(plans)
        local, owners = binding.workspace.decode(plans.detach())
        return [binding.program.trace(rule, plan[0], scene) for plan, scene in zip(local, owners, strict=True)]

    def step(self, plans: Tensor) -> Tensor:
        """One guidance step on a clean estimate. The result is drivable."""
        return self.bind(plans).push(plans).plans

    def settle(self, plans: Tensor) -> Tensor:
        """The closing step: the nearest drivable plans that were found to meet the levels, in their order."""
        return self.bind(plans).settle(plans)[0]

    @torch.inference_mode(False)
    def swap(self, rules: RuleSet | str | os.PathLike[str]) -> None:
        """Put other rules in force from the next step on. If they cannot be used, raise and keep the old ones.

        Rules meet the scenes once the guide has seen plans, so before that a missing lane or path goes unnoticed.
        """
        rules = rules if isinstance(rules, RuleSet) else load(rules)
        with _LOCK:
            self._bindings = {key: Binding(rules, old.workspace) for key, old in self._bindings.items()}
            self._rules = rules

    def set(self, **values: str | float) -> None:
        """Give `let`s new values, such as `margin="1 m"`, from the next step on."""
        with _LOCK:
            self.swap(override(self._rules, values))

    def bind(self, plans: Tensor, *, exact: bool = True) -> Binding:
        """The rules now in force, made ready for plans like these. A later swap does not change what is returned.

        An `exact` binding works in float64, and any other in the plans' dtype or float32, whichever is wider.
        """
        if not isinstance(plans, Tensor):
            raise InputError(f"plans must be a tensor, not {type(plans).__name__}; use torch.as_tensor")
        scenes, channels = len(self.scenes), len(self.layout.channels)
        if plans.ndim != 3 or plans.shape[2] != channels or len(plans) % scenes or not plans.numel():
            wanted = f"({'B' if scenes == 1 else f'a multiple of {scenes}'}, T, {channels})"
            raise InputError(f"plans must have the shape {wanted}, not {tuple(plans.shape)}")
        if plans.shape[1] > MAX_STEPS:
            raise InputError(f"plans may have at most {MAX_STEPS} rows, not {plans.shape[1]}")
        dtype = torch.promote_types(plans.dtype, torch.float64 if exact else torch.float32)
        key = plans.shape[1], plans.device, dtype
        if known := self._bindings.get(key):
            return known
        with _LOCK, torch.inference_mode(False):
            if key not in self._bindings:
                batch = SceneBatch.of(self.scenes, dt=self.layout.dt, horizon=key[0], device=key[1], dtype=dtype)
                batch = batch.with_agents(**vars(self._agents)) if self._agents else batch
                self._bindings[key] = Binding(self._rules, Workspace(batch, self.layout))
            return self._bindings[key]
