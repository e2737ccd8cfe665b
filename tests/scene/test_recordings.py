import re
import shutil
from dataclasses import replace
from xml.etree import ElementTree

import numpy as np
import pytest

from normlang.errors import InputError
from normlang.scene.plans import recorded_plan
from normlang.scene.recording import Recording
from normlang.scene.route import route_of
from normlang.scene.scene import Agent, Light, Scene
from normlang.scene.sources import find, read_recording
from normlang.scene.tracks import states_at

LANKER = "data/commonroad_ngsim/2020a/USA_Lanker-1_3_T-1.xml"


def car(id, start, end, y=0.0):
    t = np.arange(round(start * 10), round(end * 10) + 1) / 10
    return Agent(id, "car", 4.5, 2, np.column_stack([t, t**2, y + 0 * t, 0 * t, 2 * t]))


@pytest.fixture
def recording():
    agents = (car("me", 0, 10), car("early", 0, 1, 4), car("leaves", 0, 8, 8), car("stays", 7, 10, 12))
    return Recording("test", 0.1, agents, agents[0], 6.0, lights=(Light("l", np.eye(2), ((5, 9),)),))


def test_a_scene_is_cut_around_the_present(recording):
    scene = recording.scene()
    assert (scene.ego.x, scene.ego.speed, scene.ego.accel) == pytest.approx((36, 12, 2))
    np.testing.assert_allclose(scene.ego.history[[0, -1], :2], [[-5, 1], [-0.1, 5.9**2]])
    np.testing.assert_allclose(scene.recorded[[0, -1], :2], [[0.1, 6.1**2], [4, 100]])
    assert [agent.id for agent in scene.agents] == ["leaves", "stays"]
    assert scene.lights[0].red == ((-1, 3),)


def test_agents_outlast_the_recording_only_if_they_were_in_it_at_the_end(recording):
    leaves, stays = recording.scene(at=8).agents
    assert not states_at(leaves, [0.1])[1][0]
    states, present = states_at(stays, [5.0])
    assert present[0]
    assert states[0, 0] == pytest.approx(100 + 3 * 20)


def test_the_future_changes_nothing_that_a_planner_sees(recording):
    track = recording.ego.track.copy()
    track[61:, 1:] += 7
    other = replace(recording.ego, track=track)
    ours, theirs = recording.scene(6.04), replace(recording, agents=(other,), ego=other).scene(6.04)
    np.testing.assert_equal(vars(ours.ego), vars(theirs.ego))
    assert ours.route == theirs.route == ()


def test_choosing_the_vehicle_and_moment(recording):
    assert recording.scene(ego="stays").ego.x == pytest.approx(49)
    assert recording.scene(10).recorded is None
    with pytest.raises(InputError, match=re.escape("from 7.0 s to 10.0 s")):
        recording.scene(2, "stays")
    with pytest.raises(InputError, match="did you mean 'stays'"):
        recording.scene(ego="stay")


@pytest.mark.slow
def test_every_recording_gives_plans_whose_positions_and_speeds_agree(shared):
    sources = find(shared / "data")
    assert len(sources) == 5 + 18 + 7
    for source in sources:
        recording = read_recording(source)
        driven = [agent for agent in (recording.ego, *recording.agents) if agent and len(agent.track) > 10]
        if "Starnberg" in source.name:
            with pytest.raises(InputError, match="no vehicle"):
                recording.scene()
            continue
        assert np.isfinite(route_of(recording.scene()).line.points).all()
        (plan,), dt = recorded_plan(recording.scene(driven[0].track[0, 0], driven[0].id, horizon=30))
        step = np.diff(plan[:, :2], axis=0) / dt
        along = step[:, 0] * np.cos(plan[1:, 2]) + step[:, 1] * np.sin(plan[1:, 2])
        assert np.abs(along - plan[1:, 3]).mean() < 0.5, source


def argoverse(shared, prefix):
    return next((shared / "data/av2_forecasting").glob(f"{prefix}*"))


def test_argoverse_starts_at_the_last_observed_step(shared):
    parquet = pytest.importorskip("pyarrow.parquet")
    folder = argoverse(shared, "0a0a2bb7")
    file = next(folder.glob("*.parquet"))
    own = {row["timestep"]: row for row in parquet.read_table(file).to_pylist() if row["track_id"] == "AV"}
    for scene in (Scene.load(folder), Scene.load(file)):
        assert (scene.ego.x, scene.ego.y) == (own[49]["position_x"], own[49]["position_y"])
        assert scene.recorded[-1, :3] == pytest.approx([4, own[89]["position_x"], own[89]["position_y"]])
    ids = {lane.id for lane in scene.lanes}
    assert {name for lane in scene.lanes for name in (*lane.next, lane.left, lane.right)} <= ids | {None}


def test_argoverse_is_repaired_in_its_first_and_last_second(shared):
    track = read_recording(argoverse(shared, "0a0a2bb7")).ego.track  # a steady 11 m/s, recorded as falling to 0
    assert np.hypot(*np.diff(track[:, 1:3], axis=0).T) * 10 == pytest.approx(11, abs=0.3)
    assert track[:, 4] == pytest.approx(11, abs=0.4)


def test_argoverse_parked_cars_stand_still(shared):
    wanderer = next(one for one in read_recording(argoverse(shared, "0a1e6f0a")).agents if one.id == "139344")
    assert not np.ptp(wanderer.track[:, 1:], axis=0).any()


def test_argoverse_test_split_has_traffic_but_no_record(shared):
    scene = Scene.load(argoverse(shared, "0a0af725"))
    assert scene.recorded is None
    assert all(states_at(agent, [4.0])[1][0] for agent in scene.agents)


def test_argoverse_needs_its_map(shared, tmp_path):
    shutil.copy(next(argoverse(shared, "0a0a2bb7").glob("*.parquet")), tmp_path)
    with pytest.raises(InputError, match="must be in the same folder"):
        Scene.load(tmp_path)


def test_commonroad_agrees_with_its_xml(shared):
    root = ElementTree.parse(shared / LANKER).getroot()
    obstacle = max(root.findall("dynamicObstacle"), key=lambda one: len(one.findall("trajectory/state")))
    state = obstacle.findall("trajectory/state")[9]
    ego = Scene.load(shared / LANKER, at=1, ego=int(obstacle.get("id"))).ego
    paths = ("position/point/x", "position/point/y", "orientation/exact", "velocity/exact")
    assert [ego.x, ego.y, ego.heading, ego.speed] == [float(state.findtext(path)) for path in paths]
    assert ego.length == float(obstacle.findtext("shape/rectangle/length"))
    assert Scene.load(shared / LANKER).ego.speed == float(root.findtext("planningProblem/initialState/velocity/exact"))


@pytest.mark.parametrize(
    ("file", "limits"),
    [
        ("2018b/USA_Lanker-1_1", {11.176, 13.4112}),
        ("2020a/USA_Lanker-1_4", {11.176, 13.4112}),
        ("2020a/USA_US101-1_1", {None}),
    ],
)
def test_commonroad_speed_limits(shared, file, limits):
    assert {lane.speed_limit for lane in Scene.load(shared / f"data/commonroad_ngsim/{file}_T-1.xml").lanes} == limits


@pytest.mark.parametrize(("lane", "light"), [(3440, 11527), (3444, 11526), (3570, 11523), (3476, 11525)])
def test_commonroad_lanes_obey_the_light_for_their_direction(shared, lane, light):
    from commonroad.common.file_reader import CommonRoadFileReader

    theirs = CommonRoadFileReader(str(shared / LANKER)).open()[0].lanelet_network.find_traffic_light_by_id(light)
    ours = next(one for one in Scene.load(shared / LANKER).lights if one.id == f"{light} on lane {lane}")
    for step in range(-50, 600):
        red = any(start <= step / 10 <= end for start, end in ours.red)
        assert red == (theirs.get_state_at_time_step(step).value == "red")


def test_commonroad_stop_signs(shared, tmp_path):
    (tmp_path / "stop.xml").write_text((shared / LANKER).read_text().replace(">R3-4<", ">R1-1<"))
    assert len(Scene.load(tmp_path / "stop.xml").stop_signs) == 4
    assert not Scene.load(shared / LANKER).stop_signs


def test_commonroad_static_obstacles_stand_for_ever(shared, tmp_path):
    post = """<staticObstacle id="99999"><type>pillar</type><shape><circle><radius>0.4</radius></circle></shape>
    <initialState><position><point><x>3</x><y>4</y></point></position><orientation><exact>0</exact></orientation>
    <time><exact>0</exact></time></initialState></staticObstacle><dynamicObstacle"""
    (tmp_path / "post.xml").write_text((shared / LANKER).read_text().replace("<dynamicObstacle", post, 1))
    agent = Scene.load(tmp_path / "post.xml").agents[-1]
    states, present = states_at(agent, [100.0])
    assert (agent.kind, agent.width, states.tolist(), present[0]) == ("static", 0.8, [[3, 4, 0, 0]], True)
