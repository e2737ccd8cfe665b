import json

import numpy as np
import pytest

from normlang.errors import InputError
from normlang.scene.readers.nuscenes import AXLE_TO_CENTRE, NuScenes
from normlang.scene.scene import Scene
from normlang.scene.tracks import track_at


@pytest.fixture
def root(shared):
    return shared / "data/nuscenes"


@pytest.fixture
def tables_only(root, tmp_path):
    """A data root without the CAN bus expansion."""
    (tmp_path / "v1.0-mini").symlink_to(root / "v1.0-mini")
    return tmp_path


def test_poses_and_boxes_agree_with_the_devkit(root, tables_only):
    devkit = pytest.importorskip("nuscenes.nuscenes", reason="pip install --no-deps nuscenes-devkit")
    from nuscenes.eval.common.utils import quaternion_yaw
    from pyquaternion import Quaternion

    theirs, with_bus, without_bus = (
        devkit.NuScenes("v1.0-mini", str(root), verbose=False),
        NuScenes(root),
        NuScenes(tables_only),
    )
    boxes = 0
    for scene in theirs.scene:
        recording = without_bus.recording(scene["name"])
        agents, bus = {agent.id: agent for agent in recording.agents}, with_bus.ego_track(scene["name"])
        samples = sorted((s for s in theirs.sample if s["scene_token"] == scene["token"]), key=lambda s: s["timestamp"])
        for sample in samples:
            t = np.array([(sample["timestamp"] - samples[0]["timestamp"]) / 1e6])
            pose = theirs.get("ego_pose", theirs.get("sample_data", sample["data"]["LIDAR_TOP"])["ego_pose_token"])
            turn = Quaternion(pose["rotation"])
            centre = pose["translation"] + turn.rotate(np.array([AXLE_TO_CENTRE, 0, 0]))
            assert_pose(track_at(recording.ego.track, t)[0], centre, quaternion_yaw(turn), 1e-3)
            assert_pose(track_at(bus, t)[0], centre, quaternion_yaw(turn), 0.02)
            for token in sample["anns"]:
                box, agent = theirs.get_box(token), agents[theirs.get("sample_annotation", token)["instance_token"]]
                assert_pose(track_at(agent.track, t)[0], box.center, quaternion_yaw(box.orientation), 1e-6)
                assert [agent.width, agent.length] == box.wlh[:2].tolist()
                boxes += 1
    assert boxes == len(theirs.sample_annotation)


def assert_pose(state, centre, yaw, tolerance):
    assert max(abs(state[0] - centre[0]), abs(state[1] - centre[1]), 2 * abs(np.sin((state[2] - yaw) / 2))) < tolerance


def test_speed_from_poses_is_near_the_measured_speed(root, tables_only):
    measured, derived = (Scene.load(folder / "scene-0796", at=5).ego for folder in (root, tables_only))
    assert derived.speed == pytest.approx(measured.speed, abs=0.5)
    assert measured.speed > 10


def test_frames_are_those_on_disk_up_to_now(root, tables_only):
    rows = json.loads((root / "v1.0-mini/sample_data.json").read_text())
    files = sorted(row["filename"] for row in rows if "08-27-11-48-51-0400__CAM_FRONT" in row["filename"])
    for file in files:
        (tables_only / file).parent.mkdir(parents=True, exist_ok=True)
        (tables_only / file).touch()
    times = [t for t, file in Scene.load(tables_only / "scene-0655").frames]
    assert 20 < len(times) < 30  # two seconds at 12 Hz
    assert times == sorted(times)
    assert -0.1 < times[-1] <= 0
    assert Scene.load(root / "scene-0655").frames == ()


def test_naming_a_scene(root):
    assert Scene.load(root / "v1.0-mini/scene-0553").ego.speed == pytest.approx(0, abs=1e-3)
    with pytest.raises(InputError, match=r"folder of 7 scenes; name one, such as .*scene-0061"):
        Scene.load(root)
    with pytest.raises(InputError, match="did you mean 'scene-0061'"):
        Scene.load(root / "scene-61")
