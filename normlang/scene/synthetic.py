"""Scenes that exercise a rule file, and caricatures of driving through them. Dry runs use both in place of a model.

Each scene starts lawfully, with room to stop, so a rule is broken by the trajectory and not by the set-up.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from normlang.analysis.rules import Node, RuleSet
from normlang.motion.frames import wrap
from normlang.scene.route import route_of
from normlang.scene.scene import SIZES, Agent, Brake, Crosswalk, Ego, Kind, Lane, Light, Points, Scene, StopSign

_LANE_WIDTH, _TOWN_LIMIT, _TOWN_SPEED = 3.5, 50 / 3.6, 12.0
_FASTEST = 100.0
"""Bounds on speed above this, in m/s, say nothing about the road."""
_EGO_SPEED = Node("field", (Node("ego"),), "speed", "m/s")


@dataclass(frozen=True)
class Style:
    accel: float = 0.0
    """m/s², for `duration` seconds or until the car stands."""
    duration: float = np.inf
    drift: float = 0.0
    """m/s to the left, reached smoothly."""
    weave: float = 0.0
    """The amplitude, in m/s, of a sideways swing."""


STYLES = {
    "cruising": Style(),
    "speeding": Style(accel=2.0),
    "braking gently": Style(accel=-1.5),
    "braking hard": Style(accel=-7.0),
    "weaving": Style(weave=2.0),
    "drifting": Style(drift=-1.6),
    "tailgating": Style(accel=2.0, duration=3.0),
    "running a light": Style(accel=0.3),
    "standing still": Style(accel=-8.0),
}


def trajectory(scene: Scene, style: Style, dt: float, horizon: int) -> NDArray[np.float64]:
    """A (T, 4) plan from the ego's state along its route, in the scene's frame."""
    ego, times = scene.ego, np.arange(horizon + 1) * dt
    speed = (ego.speed + style.accel * times.clip(max=style.duration)).clip(min=0)
    travel = (speed[1:] + speed[:-1]) * dt / 2
    along = np.append(0, travel.cumsum())
    sideways = style.drift * np.tanh(times**2) + style.weave * np.tanh(2 * times) * np.cos(2.5 * times)
    line = route_of(scene).line
    bearing = line.at(line.project([ego.x, ego.y])[0] + along)[:, 2]
    misalignment = wrap(ego.heading - bearing[0])
    heading = ego.heading + bearing - bearing[0] + misalignment * np.expm1(-along / 10)
    heading += sideways * speed / speed.clip(min=8) ** 2  # a slow car cannot move sideways
    positions = complex(ego.x, ego.y) + (travel * np.exp(0.5j * (heading[1:] + heading[:-1]))).cumsum()
    return np.column_stack([positions.real, positions.imag, heading[1:], speed[1:]])


def situations(rules: RuleSet) -> dict[str, tuple[Scene, Style]]:
    """Every style in a scene that suits it, then a hazard for each further kind of thing that the rules mention."""
    nodes = {node for rule in rules.rules for node in rule.body.walk()}
    cars, paths = (sorted(str(node.value) for node in nodes if node.op == op) for op in ("agent", "path"))
    slowest, limit = _speed_range(rules)

    def road(name: str, speed: float, lead: float, cars: list[str] = cars) -> Scene:
        """The named cars keep the ego's speed, the first with its centre `lead` metres ahead."""
        speed = max(speed, slowest)
        agents = tuple(_agent(id, "car", lead + 30 * i, 0, 0, speed) for i, id in enumerate(cars))
        return Scene(_steady_ego(speed), name, agents, _lanes(limit), paths=dict.fromkeys(paths, Brake(3.0)))

    town = min(_TOWN_SPEED, 0.9 * limit)
    usual = road("open road", town, lead=75 + 2 * slowest)
    light = Light("light", _stop_line(usual), red=((-10.0, 60.0),))
    scenes = {
        "speeding": road("open road", 0.9 * limit, lead=50 + 4 * limit),
        "tailgating": road("car ahead", town / 2, lead=4.5 + max(18, 3 * slowest), cars=cars or ["lead"]),
        "running a light": replace(usual, name="red light", lights=(light,)),
        "standing still": road("open road", 0.0, lead=50 + 2 * slowest),
    }
    found = {name: (scenes.get(name, usual), style) for name, style in STYLES.items()}
    mentioned = {node.binder[1] for node in nodes if node.op == "var"}
    return found | {name: (scene, Style()) for name, scene in _hazards(usual, mentioned)}


def _hazards(road: Scene, mentioned: set[str]) -> Iterator[tuple[str, Scene]]:
    """What cruising along the road would run into, for each collection that is mentioned."""
    line, speed = _stop_line(road), road.ego.speed
    if mentioned & {"agents", "vehicles"}:
        car = _agent("the stopped car", "car", line[0, 0] + 3, 0, 0, 0)
        yield "ignoring a stopped car", replace(road, name="stopped car", agents=(*road.agents, car))
    if mentioned & {"pedestrians", "crosswalks"}:
        stripes = Crosswalk("crosswalk", np.vstack([line, line[::-1] + np.array([4, 0])]))
        walker = _agent("the walker", "pedestrian", line[0, 0] + 2, -3.5, np.pi / 2, 1.2)
        agents = (*road.agents, walker)
        yield "ignoring a pedestrian", replace(road, name="crosswalk", agents=agents, crosswalks=(stripes,))
    if "cyclists" in mentioned:
        cyclist = _agent("the cyclist", "cyclist", 5 + 1.5 * speed, -1.6, 0, speed / 3)
        yield "grazing a cyclist", replace(road, name="cyclist", agents=(*road.agents, cyclist))
    if "stop_signs" in mentioned:
        yield "running a stop sign", replace(road, name="stop sign", stop_signs=(StopSign("sign", line),))


def _stop_line(road: Scene) -> Points:
    """Across every lane, where braking at 2 m/s² is enough."""
    x = 3 + 3.1 * road.ego.speed * max(1, road.ego.speed / _TOWN_SPEED)
    return np.array([[x, -1.5 * _LANE_WIDTH], [x, 1.5 * _LANE_WIDTH]])


def _lanes(limit: float) -> tuple[Lane, ...]:
    def lane(id: str, y: float, left: str | None, right: str | None) -> Lane:
        return Lane(id, np.array([[-1000, y], [1000, y]]), np.full(2, _LANE_WIDTH), limit, left=left, right=right)

    return (
        lane("main", 0.0, "left", "right"),
        lane("left", _LANE_WIDTH, None, "main"),
        lane("right", -_LANE_WIDTH, "main", None),
    )


def _steady_ego(speed: float) -> Ego:
    """It has kept this speed for 10 s, so that rules may look back."""
    times = np.arange(-100, 0) / 10
    return Ego(speed=speed, history=np.column_stack(np.broadcast_arrays(times, speed * times, 0, 0, speed)))


def _agent(id: str, kind: Kind, x: float, y: float, heading: float, speed: float) -> Agent:
    return Agent(id, kind, *SIZES[kind], np.array([[0.0, x, y, heading, speed]]), steady=True)


def _speed_range(rules: RuleSet) -> tuple[float, float]:
    """The least speed to start at, and the speed limit, from plain bounds on `ego.speed`. Higher levels win."""
    low, high = 0.0, _FASTEST
    for rule in rules.ranked:
        for greater, lesser in _invariants(rule.body):
            if (greater, lesser.op) == (_EGO_SPEED, "const") and lesser.number <= high:
                low = max(low, lesser.number)
            if (greater.op, lesser) == ("const", _EGO_SPEED) and greater.number >= low:
                high = min(high, greater.number)
    limit = high if high < _FASTEST else max(_TOWN_LIMIT, 1.25 * low)
    return min(1.05 * low, (low + limit) / 2), limit


def _invariants(node: Node) -> Iterator[tuple[Node, ...]]:
    """The comparisons that must hold from the start, whatever the scene."""
    if node.op in ("ge", "gt"):
        yield node.args
    elif node.op == "and" or (node.op == "always" and node.window[0] == 0):
        for operand in node.args:
            yield from _invariants(operand)
