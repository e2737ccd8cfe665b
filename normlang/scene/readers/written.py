"""Scenes that people write, in YAML or as a dict. docs/scenes.md lists the keys."""

import math
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import shapely

from normlang.motion.limits import Limits
from normlang.scene.readers.document import read_yaml
from normlang.scene.readers.entry import Entry, suggestion
from normlang.scene.route import route_of
from normlang.scene.scene import (
    MAX_AGENTS,
    SIZES,
    Agent,
    Brake,
    Crosswalk,
    Ego,
    Kind,
    Lane,
    Light,
    Points,
    Scene,
    StopSign,
    Track,
)

T = TypeVar("T")

_ASTRAY = 20.0
"""An ego this many metres from its route is probably in another frame than the lanes."""
_POINT = {"x": "m", "y": "m"}
_POSE = _POINT | {"heading": "rad", "speed": "m/s"}
_BOX = ("kind", "length", "width")
_LIMITS = {"braking": "m/s^2", "acceleration": "m/s^2", "turning_radius": "m", "grip": "m/s^2"}
_KINDS: dict[str, Kind] = {kind: kind for kind in SIZES} | {"vehicle": "car", "bicycle": "cyclist"}


def read_scene(path: Path) -> Scene:
    return _scene(Entry(read_yaml(path), str(path)), path.stem, path.parent)


def scene_from(mapping: Any, name: str) -> Scene:
    return _scene(Entry(mapping, name), name, Path())


def _scene(scene: Entry, name: str, folder: Path) -> Scene:
    if scene["limits"]:
        raise scene.error("the vehicle's `limits` go inside `ego`")
    scene.allow(
        "ego", "agents", "lanes", "route", "road", "lights", "stop_signs", "crosswalks", "paths", "recorded", "frames"
    )
    if not scene["ego"]:
        raise scene.error("a scene needs an ego, such as `ego: {speed: 15}`")
    if len(scene["agents"].items()) > MAX_AGENTS:
        raise scene.error(f"more than the limit of {MAX_AGENTS:,} agents")
    lanes = _by_id(scene["lanes"], "lane")
    built = Scene(
        name=name,
        ego=_ego(scene["ego"]),
        agents=_each(scene["agents"], "agent", _agent),
        lanes=tuple(_lane(id, lane, lanes) for id, lane in lanes.items()),
        route=_lane_ids(scene["route"], lanes),
        road=tuple(_polygon(polygon) for polygon in scene["road"].items()),
        lights=_each(scene["lights"], "light", _light),
        stop_signs=_each(scene["stop_signs"], "stop_sign", _stop_sign),
        crosswalks=_each(scene["crosswalks"], "crosswalk", _crosswalk),
        paths={path: _path(scene["paths"][path]) for path in scene["paths"].names()},
        recorded=_recorded(scene["recorded"]) if scene["recorded"] else None,
        frames=tuple(sorted(_frame(frame, folder) for frame in scene["frames"].items())),
    )
    if doubt := _astray(built):
        scene["ego"].warn(f"{doubt}; `ahead`, `gap` and stop lines are measured along the route")
    return built


def _astray(scene: Scene) -> str | None:
    ego, line = scene.ego, route_of(scene).line
    station, offset = line.project([ego.x, ego.y])
    if math.cos(line.at(station)[2] - ego.heading) < -0.5:
        return "it faces against its route, which runs in the order of a centreline's points"
    return f"it is {abs(offset):,.0f} m to the side of its route" if abs(offset) > _ASTRAY else None


def _by_id(things: Entry, noun: str) -> dict[str, Entry]:
    found: dict[str, Entry] = {}
    for index, thing in enumerate(things.items()):
        id = thing["id"].text(f"{noun}_{index}")
        if id in found:
            raise thing.error(f"the id {id!r} is already that of {found[id].place}")
        found[id] = thing
    return found


def _each(things: Entry, noun: str, build: Callable[[str, Entry], T]) -> tuple[T, ...]:
    return tuple(build(id, thing) for id, thing in _by_id(things, noun).items())


def _ego(ego: Entry) -> Ego:
    ego.allow(*_POSE, *_BOX, "accel", "history", "limits")
    x, y, heading, speed = _pose(ego, position=0.0)
    if speed < 0:
        raise ego["speed"].error("the ego never reverses; turn its heading instead")
    kind, length, width = _box(ego)
    history = _track(ego["history"], least=0) if ego["history"] else np.empty((0, 5))
    if (history[:, 0] > 0).any():
        raise ego["history"].error("times must be negative, since t = 0 is now")
    accel = ego["accel"].number("m/s^2") if ego["accel"] else None
    return Ego(x, y, heading, speed, accel, length, width, kind, history[history[:, 0] < 0], _limits(ego["limits"]))


def _limits(limits: Entry) -> Limits:
    limits.allow(*_LIMITS)
    return Limits(**{key: limits[key].positive(unit) for key, unit in _LIMITS.items() if limits[key]})


def _agent(id: str, agent: Entry) -> Agent:
    agent.allow("id", *_POSE, *_BOX, "track")
    if not agent["track"]:
        return Agent(id, *_box(agent), np.array([[0.0, *_pose(agent)]]), steady=True)
    if clash := [key for key in _POSE if agent[key]]:
        raise agent.error(f"give either a track or {', '.join(clash)}, not both")
    return Agent(id, *_box(agent), _track(agent["track"], least=1))


def _pose(body: Entry, position: float | None = None) -> tuple[float, float, float, float]:
    heading = body["heading"].number("rad", 0.0)
    if abs(heading) > 2 * math.pi + 0.01:
        body["heading"].warn(f"{heading:g} radians is more than a turn; for degrees, write `{heading:g} deg`")
    return body["x"].number("m", position), body["y"].number("m", position), heading, body["speed"].number("m/s", 0.0)


def _box(body: Entry) -> tuple[Kind, float, float]:
    name = body["kind"].text("car").lower()
    if name not in _KINDS:
        raise body["kind"].error(f"unknown kind {name!r}; {suggestion(name, _KINDS)}")
    kind = _KINDS[name]
    length, width = body["length"].positive("m", SIZES[kind][0]), body["width"].positive("m", SIZES[kind][1])
    if width > length and kind not in ("pedestrian", "static"):
        body.warn(f"this {kind} is wider ({width:g} m) than it is long ({length:g} m); are the two swapped?")
    return kind, length, width


def _track(rows: Entry, least: int) -> Track:
    track = rows.table({"t": "s"} | _POSE, least)
    if (stalls := np.flatnonzero(np.diff(track[:, 0]) <= 0)).size:
        raise rows.items()[stalls[0] + 1].error("t must rise from row to row")
    return track


def _recorded(rows: Entry) -> Track:
    track = _track(rows, least=1)
    if track[-1, 0] <= 0:
        raise rows.error("needs a row with t > 0")
    return track[track[:, 0] > 0]


def _line(rows: Entry) -> Points:
    points = rows.table(_POINT, least=2)
    if np.ptp(points, axis=0).max() < 1e-3:
        raise rows.error("has no length")
    return points


def _polygon(rows: Entry) -> Points:
    points = rows.table(_POINT, least=3)
    if not (polygon := shapely.Polygon(points)).is_valid or polygon.area < 1e-6:
        raise rows.error("must enclose an area; list the corners in order around it")
    return points


def _lane(id: str, lane: Entry, ids: Collection[str]) -> Lane:
    lane.allow("id", "centerline", "width", "speed_limit", "next", "left", "right")
    centerline = _line(lane["centerline"])
    width = lane["width"]
    widths = [each.positive("m") for each in width.items()] if width.is_list() else [width.positive("m", 3.5)]
    if len(widths) not in (1, len(centerline)):
        raise width.error(f"give one width, or one for each of the centreline's {len(centerline)} points")
    limit = lane["speed_limit"].positive("m/s") if lane["speed_limit"] else None
    left, right = (_lane_id(lane[side], ids) if lane[side] else None for side in ("left", "right"))
    return Lane(id, centerline, np.resize(widths, len(centerline)), limit, _lane_ids(lane["next"], ids), left, right)


def _lane_id(name: Entry, ids: Collection[str]) -> str:
    if (id := name.text()) not in ids:
        raise name.error(f"no lane has the id {id!r}; {suggestion(id, ids)}")
    return id


def _lane_ids(names: Entry, ids: Collection[str]) -> tuple[str, ...]:
    return tuple(_lane_id(name, ids) for name in (names.items() if names.is_list() or not names else [names]))


def _stop_line(thing: Entry) -> Points:
    if len(line := _line(thing["stop_line"])) > 2:
        raise thing["stop_line"].error("give only the line's two ends")
    return line


def _light(id: str, light: Entry) -> Light:
    light.allow("id", "stop_line", "red")
    spans = light["red"].table({"from": "s", "to": "s"}, least=0, endless=True)
    if (spans[:, 0] > spans[:, 1]).any():
        raise light["red"].error("a span ends before it begins")
    return Light(id, _stop_line(light), tuple((start, end) for start, end in spans.tolist()))


def _stop_sign(id: str, sign: Entry) -> StopSign:
    sign.allow("id", "stop_line")
    return StopSign(id, _stop_line(sign))


def _crosswalk(id: str, crosswalk: Entry) -> Crosswalk:
    crosswalk.allow("id", "polygon")
    return Crosswalk(id, _polygon(crosswalk["polygon"]))


def _path(path: Entry) -> Track | Brake:
    path.allow("brake", "track")
    if bool(path["brake"]) == bool(path["track"]):
        raise path.error("give either `brake` or `track`")
    return Brake(path["brake"].positive("m/s^2")) if path["brake"] else _track(path["track"], least=1)


def _frame(frame: Entry, folder: Path) -> tuple[float, Path]:
    cells = frame.items()
    if len(cells) != 2 or cells[0].number("s") > 0:
        raise frame.error("expected [t, image file] with t <= 0")
    return cells[0].number("s"), folder / cells[1].text()
