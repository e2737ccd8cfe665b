"""CommonRoad XML files, in the 2018b and 2020a formats, through commonroad-io."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from normlang.errors import InputError
from normlang.scene.recording import COAST, HISTORY, Recording, malformed
from normlang.scene.scene import SIZES, Agent, Crosswalk, Kind, Lane, Light, Points, StopSign
from normlang.scene.tracks import TIME_SLACK

MAX_BYTES = 200_000_000
_KINDS: dict[str, Kind] = {
    "car": "car",
    "taxi": "car",
    "priorityVehicle": "car",
    "parkedVehicle": "car",
    "truck": "truck",
    "train": "truck",
    "bus": "bus",
    "motorcycle": "motorcycle",
    "bicycle": "cyclist",
    "pedestrian": "pedestrian",
}
_NOT_FOR_CARS = {"sidewalk", "crosswalk", "bicycleLane"}


def read_commonroad(file: Path) -> Recording:
    try:
        from commonroad.common.file_reader import CommonRoadFileReader
    except ImportError:
        raise InputError('reading CommonRoad needs the commonroad extra: pip install ".[commonroad]"') from None
    with malformed(file, "a CommonRoad scenario"), _quiet():
        if file.stat().st_size > MAX_BYTES:
            raise ValueError(f"larger than the limit of {MAX_BYTES:,} bytes")
        scenario, problems = CommonRoadFileReader(str(file)).open()
        network, dt = scenario.lanelet_network, scenario.dt
        agents = tuple(_agent(one, dt) for one in (*scenario.dynamic_obstacles, *scenario.static_obstacles))
        ego = next((_posed(problem, dt) for problem in problems.planning_problem_dict.values()), None)
        lanelets = {one.lanelet_id: one for one in network.lanelets if not _types(one) & _NOT_FOR_CARS}
        end = max((agent.track[-1, 0] for agent in agents), default=0.0) + COAST
        return Recording(
            file.stem,
            dt,
            agents,
            ego,
            now=float(ego.track[0, 0]) if ego else 0.0,
            lanes=tuple(_lane(lanelet, lanelets, network) for lanelet in lanelets.values()),
            lights=tuple(_light(one, network, dt, end) for one in lanelets.values() if one.traffic_lights),
            stop_signs=tuple(
                StopSign(str(id), _stop_line(one)) for id, one in lanelets.items() if _signs(one, network, "STOP")
            ),
            crosswalks=tuple(
                Crosswalk(str(one.lanelet_id), _outline(one)) for one in network.lanelets if "crosswalk" in _types(one)
            ),
        )


@contextmanager
def _quiet() -> Iterator[None]:
    """commonroad-io logs a warning for each tag that newer formats have renamed."""
    logger = logging.getLogger("commonroad")
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


def _agent(obstacle: Any, dt: float) -> Agent:
    steady = obstacle.obstacle_role.value == "static"
    trajectory = getattr(getattr(obstacle, "prediction", None), "trajectory", None)
    track = np.array([_row(state, dt) for state in (obstacle.initial_state, *getattr(trajectory, "state_list", ()))])
    if steady:
        track[:, 4] = 0.0
    kind = _KINDS.get(obstacle.obstacle_type.value, "static" if steady else "car")
    length, width, ahead = _box(obstacle.obstacle_shape)
    track[:, 1:3] += ahead * np.column_stack([np.cos(track[:, 3]), np.sin(track[:, 3])])
    return Agent(str(obstacle.obstacle_id), kind, length, width, track, steady)


def _box(shape: Any) -> tuple[float, float, float]:
    """The length and width of the box around a shape, and how far its centre lies ahead of the obstacle's position."""
    if hasattr(shape, "radius"):
        return 2 * shape.radius, 2 * shape.radius, 0.0
    if hasattr(shape, "vertices"):
        length, width = 2 * np.abs(shape.vertices).max(axis=0)
        return length, width, 0.0
    return shape.length, shape.width, -shape.origin_x_shift


def _posed(problem: Any, dt: float) -> Agent:
    return Agent(str(problem.planning_problem_id), "car", *SIZES["car"], np.array([_row(problem.initial_state, dt)]))


def _row(state: Any, dt: float) -> list[float]:
    """An uncertain state counts as the middle of its range."""
    place = state.position
    x, y = place if isinstance(place, np.ndarray) else (place.center.x, place.center.y)
    return [state.time_step * dt, x, y, _middle(state.orientation), _middle(state.velocity)]


def _middle(value: Any) -> float:
    return float((value.start + value.end) / 2 if hasattr(value, "start") else value)


def _types(lanelet: Any) -> set[str]:
    return {kind.value for kind in lanelet.lanelet_type}


def _outline(lanelet: Any) -> Points:
    return np.vstack([lanelet.left_vertices, lanelet.right_vertices[::-1]])[:, :2]


def _signs(lanelet: Any, network: Any, name: str) -> list[Any]:
    """Each country has its own code for a sign, but commonroad-io gives them all one name."""
    signs = map(network.find_traffic_sign_by_id, lanelet.traffic_signs)
    return [one for sign in signs for one in sign.traffic_sign_elements if one.traffic_sign_element_id.name == name]


def _lane(lanelet: Any, lanelets: dict[int, Any], network: Any) -> Lane:
    limits = [float(sign.additional_values[0]) for sign in _signs(lanelet, network, "MAX_SPEED")]
    return Lane(
        str(lanelet.lanelet_id),
        lanelet.center_vertices[:, :2],
        np.linalg.norm(lanelet.left_vertices - lanelet.right_vertices, axis=1),
        min(limits, default=None),
        tuple(str(id) for id in lanelet.successor if id in lanelets),
        str(lanelet.adj_left) if lanelet.adj_left in lanelets and lanelet.adj_left_same_direction else None,
        str(lanelet.adj_right) if lanelet.adj_right in lanelets and lanelet.adj_right_same_direction else None,
    )


def _stop_line(lanelet: Any) -> Points:
    line = lanelet.stop_line
    ends = (line.start, line.end) if line else (lanelet.left_vertices[-1], lanelet.right_vertices[-1])
    return np.array(ends, dtype=np.float64)[:, :2]


def _light(lanelet: Any, network: Any, dt: float, end: float) -> Light:
    """One light for a lanelet: red when one of those for its straightest way on is red, and no arrow lets it go."""
    lights = [network.find_traffic_light_by_id(id) for id in sorted(lanelet.traffic_lights)]
    way = _way_on(lanelet, network)
    lights = [one for one in lights if one.direction.value == "all" or way in one.direction.value.lower()] or lights
    ticks = np.arange(-round(HISTORY / dt), round(min(end / dt, 1e6)))
    colours = np.array([_colours(light, ticks) for light in lights])
    red = np.isin(colours, ["red", "redYellow"]).any(axis=0) & ~np.isin(colours, ["green", "yellow"]).any(axis=0)
    edges = (ticks[0] + np.flatnonzero(np.diff(red, prepend=False, append=False))) * dt
    spans = tuple((start - TIME_SLACK, stop - 100 * TIME_SLACK) for start, stop in edges.reshape(-1, 2).tolist())
    return Light(f"{lights[0].traffic_light_id} on lane {lanelet.lanelet_id}", _stop_line(lanelet), spans)


def _colours(light: Any, ticks: Any) -> Any:
    cycle = light.traffic_light_cycle
    if not (light.active and cycle and cycle.cycle_elements):
        return np.full(len(ticks), "inactive")
    ends = np.cumsum([phase.duration for phase in cycle.cycle_elements])
    phases = np.searchsorted(ends, (ticks - cycle.time_offset) % ends[-1], side="right")
    return np.array([phase.state.value for phase in cycle.cycle_elements])[phases]


def _way_on(lanelet: Any, network: Any) -> str:
    """Straight, unless the junction lets the lanelet only turn."""
    incomings = [incoming for junction in network.intersections for incoming in junction.incomings]
    for way in ("straight", "right", "left"):
        if any(getattr(incoming, f"outgoing_{way}") & set(lanelet.successor) for incoming in incomings):
            return way
    return "straight"
