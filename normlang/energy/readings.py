"""The primitives that read the plan and the scene."""

from collections.abc import Callable
from operator import attrgetter
from typing import cast

import torch
from torch import Tensor

from normlang.analysis.rules import Node
from normlang.energy.bodies import Bodies
from normlang.energy.encounters import ENCOUNTERS
from normlang.energy.facts import LANES
from normlang.energy.scope import Scope, take

Reading = Callable[[Scope, Node], Tensor]
_EGO = Node("ego")


def _field(scope: Scope, node: Node) -> Tensor:
    (owner,), name = node.args, str(node.value)
    if owner.op == "path":
        return take(scope.stage.path(str(owner.value))[name], scope.scene)
    if owner.op not in LANES:
        return scope.read(owner, lambda bodies: _in_scene_frame(bodies, name))
    value = scope.read(_EGO, lambda ego: getattr(ego.on(owner.op), name))
    return value + scope.read(_EGO, lambda ego: ego.origin[..., 2]) if name == "heading" else value


def _in_scene_frame(bodies: Bodies, name: str) -> Tensor:
    if name not in ("x", "y", "heading"):
        return cast(Tensor, getattr(bodies, name))
    x, y, heading = bodies.origin.unbind(-1)
    if name == "heading":
        return heading + bodies.heading
    cos, sin = heading.cos(), heading.sin()
    return x + (cos * bodies.x - sin * bodies.y) if name == "x" else y + (sin * bodies.x + cos * bodies.y)


def _station(scope: Scope, agent: Node) -> Tensor:
    return scope.share(agent, "station", lambda home: home.read(agent, lambda bodies: bodies.on("route").station))


def _bumper(scope: Scope, agent: Node, end: float) -> Tensor:
    """The station of the front (+1) or the rear (-1)."""

    def work(home: Scope) -> Tensor:
        return _station(home, agent) + home.read(agent, attrgetter("length")) * (end / 2)

    return scope.share(agent, ("bumper", end), work)


def _offset(scope: Scope, lane: str, agent: Node) -> Tensor:
    """Others' offsets from the ego's present lane take that lane to run parallel to the route."""
    if lane == "lane" and agent.op != "ego":
        return _offset(scope, "route", agent) - _offset(scope, "route", _EGO) + _offset(scope, "lane", _EGO)
    return scope.read(agent, lambda bodies: bodies.on(lane).offset)


def _distance_to(scope: Scope, node: Node) -> Tensor:
    line, agent = node.args
    stations = scope.stage.batch.atlas.crossings(line.binder[1])
    return stations[scope.scene, scope.member_of(line), None, None] - _bumper(scope, agent, 1)


def _ahead(scope: Scope, node: Node) -> Tensor:
    """The centre is further along the route, and the boxes overlap when seen along it."""
    lead, follower = node.args
    apart = _offset(scope, "route", lead).detach() - _offset(scope, "route", follower).detach()
    first, second = (scope.read(agent, attrgetter("reach_across_route")) for agent in node.args)
    return (_station(scope, lead) > _station(scope, follower)) & (apart.abs() < first + second)


def _overlaps(scope: Scope, node: Node) -> Tensor:
    agent, area = node.args
    if area.op not in LANES:
        bodies, index = scope.bodies(agent)
        return bodies.on_crosswalks[index, scope.member_of(area)]
    beside = _EGO if area.op == "lane" else agent
    width = scope.read(beside, lambda bodies: bodies.on(area.op).width)
    lane = "route" if area.op == "lane" and agent.op != "ego" else area.op
    reach = scope.read(agent, lambda bodies: bodies.box.reach_across(bodies.on(lane).heading))
    return _offset(scope, area.op, agent).abs() - reach < width / 2


def _encounter(scope: Scope, node: Node) -> Tensor:
    return ENCOUNTERS[node.op](scope, node).clearances()


READINGS: dict[str, Reading] = {
    "const": lambda scope, node: torch.tensor(node.value, dtype=torch.float64, device=scope.scene.device),
    "time": lambda scope, node: scope.stage.times,
    "field": _field,
    "road_margin": lambda scope, node: scope.read(_EGO, attrgetter("road_margin")),
    "gap": lambda scope, node: _bumper(scope, node.args[0], -1) - _bumper(scope, node.args[1], 1),
    "offset": lambda scope, node: _offset(scope, node.args[0].op, node.args[1]),
    "progress": lambda scope, node: _station(scope, node.args[0]),
    "distance_to": _distance_to,
    **dict.fromkeys(ENCOUNTERS, _encounter),
}
"""Those whose value is a number."""

FLAGS: dict[str, Reading] = {
    "ahead": _ahead,
    "overlaps": _overlaps,
    "red": lambda scope, node: scope.stage.red[scope.scene, scope.member_of(node.args[0]), None],
}
"""Those whose value is true or false."""
