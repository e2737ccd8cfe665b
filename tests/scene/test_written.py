import math
import re
from pathlib import Path

import numpy as np
import pytest

from normlang.errors import InputError
from normlang.scene.scene import MAX_AGENTS, Brake, Scene
from normlang.scene.sources import BUILT_IN, find

EVERYTHING = """\
ego:
  {x: 500000.125, y: 4e6, heading: 90 deg, speed: 54 km/h, accel: 1e-3, kind: Truck, width: 240 cm,
   history: [[-1, 500000.125, 3999985, 1.57, 15], [0, 500000.125, 4e6, 1.57, 15]],
   limits: {braking: 6 m/s^2, turning_radius: 9}}
lanes:
  - {id: 01, centerline: [[0, 0], [9, 0]], width: [3, 4], speed_limit: 30 mph, next: no, left: 1}
  - {id: no, centerline: [[9, 0], [20, 0]], next: [01, 1]}
  - {id: 1, centerline: [[0, 3], [9, 3]], right: 01, speed_limit: ~}
route: [01, no]
road: [[[0, -2], [20, -2], [20, 5], [0, 5]]]
agents:
  - &car {id: lead, x: 30, y: 0, speed: 2}
  - {<<: *car, id: second, x: 40}
  - {kind: pedestrian, track: [[1, 25, -4, 90 deg, 1.4], [4, 25, 0.2, 1.57, 1.4]]}
lights: [{id: junction, stop_line: [[8, -2], [8, 2]], red: [[0, 10], [20, 500 s]]}]
stop_signs: [{stop_line: [[7, -2], [7, 2]]}]
crosswalks: [{id: zebra, polygon: [[1, -2], [3, -2], [3, 2], [1, 2]]}]
paths: {target: {brake: 3 m/s^2}, other: {track: [[0, 0, 0, 0, 1]]}}
recorded: [[0, 0, 0, 0, 1], [0.5, 1, 0, 0, 1]]
frames: [[0, b.png], [-0.5, a.png]]
"""


@pytest.fixture
def load(tmp_path):
    def load(text):
        file = tmp_path / "street.yaml"
        file.write_bytes(text.encode())
        return Scene.load(file)

    return load


@pytest.mark.filterwarnings("ignore:.*its route")
@pytest.mark.parametrize(
    "saved", [EVERYTHING, "\ufeff" + EVERYTHING.replace("\n", "\r\n").rstrip(), f"---\n{EVERYTHING}---\n"]
)
def test_every_key(load, saved, tmp_path):
    scene = load(saved)
    ego = scene.ego
    assert scene.name == "street"
    assert (ego.x, ego.y, ego.heading, ego.speed, ego.accel) == pytest.approx(
        (500000.125, 4e6, math.pi / 2, 15, 1e-3), rel=1e-12
    )
    assert (ego.kind, ego.length, ego.width) == ("truck", 8.0, 2.4)
    assert ego.history[:, 0].tolist() == [-1]
    assert (ego.limits.braking, ego.limits.turning_radius, ego.limits.grip) == (6, 9, 9)
    assert [(lane.id, lane.next, lane.left, lane.right) for lane in scene.lanes] == [
        ("01", ("no",), "1", None),
        ("no", ("01", "1"), None, None),
        ("1", (), None, "01"),
    ]
    assert [lane.width.tolist() for lane in scene.lanes[:2]] == [[3, 4], [3.5, 3.5]]
    assert [lane.speed_limit for lane in scene.lanes] == [pytest.approx(13.4112), None, None]
    assert scene.route == ("01", "no")
    assert scene.road[0].shape == scene.crosswalks[0].polygon.shape == (4, 2)
    _, second, walker = scene.agents
    assert (second.id, second.steady, second.track.tolist()) == ("second", True, [[0, 40, 0, 0, 2]])
    assert (walker.id, walker.steady, walker.length, walker.track[0, 3]) == ("agent_2", False, 0.6, math.pi / 2)
    assert scene.lights[0].red == ((0, 10), (20, 500))
    assert scene.stop_signs[0].stop_line.tolist() == [[7, -2], [7, 2]]
    assert scene.paths["target"] == Brake(3.0)
    assert scene.recorded.tolist() == [[0.5, 1, 0, 0, 1]]
    assert scene.frames == ((-0.5, tmp_path / "a.png"), (0, tmp_path / "b.png"))


def test_a_dict_may_hold_arrays_and_numbers():
    lane = {"id": 7, "centerline": np.array([[0, 0], [9, 0]]), "width": np.float32(3)}
    scene = Scene.from_dict(
        {"ego": {"speed": np.float64(3), "history": np.empty((0, 5))}, "lanes": (lane,), "route": [7]}
    )
    assert (scene.ego.speed, scene.route, scene.lanes[0].width.tolist()) == (3, ("7",), [3, 3])


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(60))
REFUSED = {
    "": "needs an ego",
    "just words": "expected keys with values",
    "ego: {sped: 3}": "ego: unknown key 'sped'; did you mean 'speed'?",
    "Ego: {}": "did you mean 'ego'?",
    "ego: {}\nlimits: {braking: 5}": "go inside `ego`",
    "ego: {}\nego: {}": "street.yaml:2:1: the key 'ego' appears twice",
    "ego:\n\tspeed: 3": "spaces, not tabs",
    "ego:\n  x:\xa01\n  y: 2": "not no-break spaces",
    "ego: {speed: 3 m}": "ego.speed: '3 m' is in m, but m/s is needed",
    "ego: {speed: .nan}": "ego.speed",
    "ego: {speed: -1}": "never reverses",
    "ego: {x: 1e300}": "no larger than",
    "ego: {x: 1,5}": "unknown key '5'",
    "ego: {length: 0}": "expected a positive number",
    "ego: {kind: lorry}": "unknown kind 'lorry'",
    "ego: {history: [[1, 0, 0, 0, 0]]}": "times must be negative",
    "ego: {}\nagents: {x: 1}": "agents: expected a list",
    "ego: {}\nagents: [{x: 1}]": "agents[0].y: expected a number in m, found nothing",
    "ego: {}\nagents: [{id: a, x: 1, y: 0}, {id: a, x: 9, y: 0}]": "the id 'a' is already that of agents[0]",
    "ego: {}\nagents: [{x: 1, track: [[0, 0, 0, 0, 0]]}]": "either a track or x",
    "ego: {}\nagents: [{track: [[0, 0, 0, 0]]}]": "agents[0].track[0]: expected a row of [t, x, y, heading, speed]",
    "ego: {}\nagents: [{track: [[0, 0, nan, 0, 0]]}]": "agents[0].track[0][2]",
    "ego: {}\nagents: [{track: [[1, 0, 0, 0, 0], [1, 0, 0, 0, 0]]}]": "track[1]: t must rise",
    "ego: {}\nlanes: [{centerline: [[1, 1], [1, 1]]}]": "has no length",
    "ego: {}\nlanes: [{id: main, centerline: [[0, 0], [1, 1]]}]\nroute: [mian]": "did you mean 'main'?",
    "ego: {}\ncrosswalks: [{polygon: [[0, 0], [1, 1], [1, 0], [0, 1]]}]": "corners in order",
    "ego: {}\nlights: [{stop_line: [[0, 0], [0, 1]], red: [[5, 1]]}]": "ends before it begins",
    "ego: {}\npaths: {target: {}}": "either `brake` or `track`",
    "ego: {}\n---\nego: {}": "2 YAML documents",
    "ego: !!python/object/apply:builtins.dict []": "Python object",
    "ego: &loop [*loop]": "no finished anchor",
    "ego: " + "[" * 500: "nested deeper",
    BOMB: "aliases expand",
    "ego: {}\nagents: [" + "{}, " * (MAX_AGENTS + 1) + "]": "limit of 5,000 agents",
}


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=list(REFUSED.values()))
def test_a_fault_is_named(load, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        load(text)


@pytest.mark.parametrize("end", [".inf", "inf", ".Inf"])
def test_a_light_may_stay_red(load, end):
    scene = load(f"ego: {{}}\nlights: [{{stop_line: [[8, -2], [8, 2]], red: [[500 ms, {end}]]}}]")
    assert scene.lights[0].red == ((0.5, math.inf),)


@pytest.mark.parametrize(
    ("ego", "doubt"),
    [
        ("{length: 2, width: 4.5}", "wider"),
        ("{heading: 90}", "90 deg"),
        ("{}\nlanes: [{centerline: [[300, 0], [-50, 0]]}]", "faces against its route"),
        ("{}\nlanes: [{centerline: [[500000, 4e6], [500300, 4e6]]}]", "4,000,000 m to the side"),
    ],
)
def test_a_likely_slip_draws_a_warning(load, ego, doubt):
    with pytest.warns(UserWarning, match=doubt):
        load(f"ego: {ego}")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("name", BUILT_IN)
def test_built_in_scenes_have_a_target(name):
    scene = Scene.load(name)
    assert scene.name == name
    assert "target" in scene.paths


def test_sources_that_are_not_scenes(tmp_path):
    with pytest.raises(InputError, match="did you mean 'stopped-car'"):
        Scene.load("stoped-car")
    with pytest.raises(InputError, match="holds no scene"):
        find(tmp_path)
    with pytest.raises(InputError, match="within a recording"):
        Scene.load("stopped-car", at=2)


def test_a_folder_lists_its_scenes_in_order(tmp_path):
    for name in ("b.yaml", "a.YML", "more/c.xml", "av/scenario_1.parquet", "notes.txt", ".draft.yaml", ".git/d.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert [str(path.relative_to(tmp_path)) for path in find(tmp_path)] == ["a.YML", "b.yaml", "av", "more/c.xml"]
    with pytest.raises(InputError, match="folder of 4 scenes"):
        Scene.load(tmp_path)


def test_the_manual_s_example(load):
    manual = (Path(__file__).parents[2] / "docs/scenes.md").read_text()
    scene = load(re.search(r"```yaml\n(.*?)```", manual, re.DOTALL)[1])
    assert (scene.ego.speed, [agent.id for agent in scene.agents]) == (pytest.approx(15), ["van", "child"])
