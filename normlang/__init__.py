"""Write traffic norms in a small language, and steer a driving model with them.

Names load on first use, so that reading and linting rules never imports torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from normlang.analysis.load import RuleError as RuleError
    from normlang.analysis.load import load as load
    from normlang.analysis.load import parse as parse
    from normlang.analysis.rules import RuleSet as RuleSet
    from normlang.energy.verdicts import Verdict as Verdict
    from normlang.errors import InputError as InputError
    from normlang.guide.adapters import diffusers_run as diffusers_run
    from normlang.guide.adapters import flow_run as flow_run
    from normlang.guide.guide import Agents as Agents
    from normlang.guide.guide import Guide as Guide
    from normlang.guide.layout import Layout as Layout
    from normlang.guide.solution import Solution as Solution
    from normlang.guide.solve import solve as solve
    from normlang.guide.steering import Schedule as Schedule
    from normlang.guide.watching import Watcher as Watcher
    from normlang.scene.scene import Scene as Scene

_HOMES = {
    "RuleError": "analysis.load",
    "load": "analysis.load",
    "parse": "analysis.load",
    "RuleSet": "analysis.rules",
    "Verdict": "energy.verdicts",
    "InputError": "errors",
    "diffusers_run": "guide.adapters",
    "flow_run": "guide.adapters",
    "Agents": "guide.guide",
    "Guide": "guide.guide",
    "Layout": "guide.layout",
    "Solution": "guide.solution",
    "solve": "guide.solve",
    "Schedule": "guide.steering",
    "Watcher": "guide.watching",
    "Scene": "scene.scene",
}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
