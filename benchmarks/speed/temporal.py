"""Energy and gradient of temporal operators, against stlcgpp.

stlcgpp gets exact minima, float32, `vmap` where that is quicker, and the better of its masked and recurrent operators.
"""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from stlcgpp import formula as stl
from torch import Tensor

from benchmarks.speed.timing import Comparison, race_gradients
from normlang import Guide, Scene, parse

_FAST = stl.Predicate("speed", lambda plan: plan[:, 3]) < 14.0
_SLOW = stl.Predicate("speed", lambda plan: plan[:, 3]) < 9.0
_FORMULAS = {
    "always": ("always ego.speed < 14 m/s", stl.Always(_FAST), stl.AlwaysRecurrent(_FAST)),
    "always eventually": (
        "always eventually[0 s, 1 s] ego.speed < 9 m/s",
        stl.Always(stl.Eventually(_SLOW, [0, 10])),
        stl.AlwaysRecurrent(stl.EventuallyRecurrent(_SLOW, [0, 10])),
    ),
    "until": ("ego.speed < 14 m/s until ego.speed < 9 m/s", stl.Until(_FAST, _SLOW), stl.UntilRecurrent(_FAST, _SLOW)),
}


def compare() -> Iterator[Comparison]:
    for name, (text, *formulas) in _FORMULAS.items():
        guide = Guide(parse(f"safety rule: {text}"), Scene.from_dict({"ego": {"speed": 12}}))
        for batch in (1, 64, 1024):
            plans = 12 + torch.randn(max(batch, 8), 40, 4, generator=torch.Generator().manual_seed(0))
            margins = torch.tensor([verdicts["rule"].margin for verdicts in guide.check(plans)])
            torch.testing.assert_close(_margins(formulas[0], plans), margins)
            ours, *others = race_gradients([guide.energy, *map(_energy, formulas)], plans, batch)
            target = 20 if name == "until" else 2 if batch == 1 else 10
            yield Comparison(f"`{name}`, batch {batch:,}", "stlcgpp", ours, min(others), target)


def _margins(formula: Any, plans: Tensor) -> Tensor:
    def one(plan: Tensor) -> Tensor:
        return torch.as_tensor(formula.robustness(plan, padding="last"))

    return one(plans[0])[None] if len(plans) == 1 else torch.vmap(one)(plans)


def _energy(formula: Any) -> Callable[[Tensor], Tensor]:
    return lambda plans: _margins(formula, plans).clamp_max(0).square()
