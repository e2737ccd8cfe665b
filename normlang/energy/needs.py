"""What a rule needs of a scene and of the time axis."""

from collections.abc import Iterator

from normlang.analysis.rules import FUTURE, PAST, Node, Rule
from normlang.energy.clock import Clock
from normlang.energy.facts import LANES, FactTable
from normlang.energy.stage import earliest
from normlang.errors import InputError
from normlang.scene.batch import SceneBatch
from normlang.scene.route import neighbour_of
from normlang.scene.scene import Scene

_STEPPING = ("previous", "rate", "swept_clearance", "field")
"""Each may look up to two samples back."""


def clock_for(rule: Rule, facts: FactTable, batch: SceneBatch) -> Clock:
    """The clock with as much history as the rule can see, so that only rules about the past pay for it."""
    clock, nodes = Clock(batch.dt, batch.horizon), list(rule.body.walk())
    if not any(node.op in (*PAST, "previous") for node in nodes):
        return clock
    wanted = clock.steps(facts[rule.body].back) + 2 * sum(node.op in _STEPPING for node in nodes)
    recorded = clock.steps(batch.keep("history", lambda: -min(map(earliest, set(batch.scenes)))))
    filtered = sum(clock.steps(node.args[1].number) + 1 for node in nodes if node.op == "savgol")
    return Clock(batch.dt, batch.horizon, min(wanted, recorded + filtered))


def require(rule: Rule, batch: SceneBatch) -> None:
    """Refuse a rule that names what a scene lacks, or whose outermost window holds no sample."""
    for node in rule.body.walk():
        if node.op in (*LANES, "road_margin", "path", "agent"):
            for scene, missing in _lacking(node, batch):
                raise InputError(f"rule {rule.name!r} needs {missing}, which scene {scene.name!r} does not have")
    clock = Clock(batch.dt, batch.horizon)
    for node in rule.body.walk(skip=FUTURE + PAST):
        if node.op in FUTURE and not clock.ahead_of(range(1), node):
            rows = f"the plan's rows run from {batch.dt:g} s to {batch.dt * batch.horizon:g} s, {batch.dt:g} s apart"
            raise InputError(f"rule {rule.name!r}: {_window(node)} holds no sample; {rows}")
        if node.op in PAST:
            first, last = clock.window(node)
            for scene in (scene for scene in batch.scenes if first > min(last, clock.steps(-earliest(scene)))):
                history = (
                    f"scene {scene.name!r} has {abs(earliest(scene)):g} s of history, sampled every {batch.dt:g} s"
                )
                raise InputError(f"rule {rule.name!r}: {_window(node)} holds no sample; {history}")


def _lacking(node: Node, batch: SceneBatch) -> Iterator[tuple[Scene, str]]:
    for scene, agents in dict(zip(batch.scenes, batch.traffic.ids, strict=True)).items():
        if node.op == "agent" and node.value not in agents:
            yield scene, f"an agent with the id {node.value!r}"
        elif node.op == "path" and node.value not in scene.paths:
            yield scene, f"the path {node.value!r}"
        elif node.op == "road_margin" and not (scene.road or scene.lanes):
            yield scene, "lanes or a road"
        elif node.op in LANES and not scene.lanes:
            yield scene, "a lane"
        elif node.op == "left_lane" and neighbour_of(scene, "left") is None:
            yield scene, "a lane to the left of the route"
        elif node.op == "right_lane" and neighbour_of(scene, "right") is None:
            yield scene, "a lane to the right of the route"


def _window(node: Node) -> str:
    start, end = node.window
    return f"the window of `{node.op}[{start:g} s, {end:g} s]`"
