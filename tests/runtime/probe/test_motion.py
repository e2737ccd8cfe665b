import numpy as np
import pytest

from benchmarks.estimator import kitti, rendered_errors
from normlang_runtime.probe.motion import dead_reckon, odometry, optical_flow
from normlang_runtime.probe.scores import follow
from normlang_runtime.world.lens import Lens

cv2 = pytest.importorskip("cv2")


def test_odometry_reads_rendered_motion():
    distance, turn = np.quantile(rendered_errors(8).reshape(-1, 2), 0.85, axis=0)
    assert distance < 0.2
    assert turn < np.radians(0.2)


def test_a_blank_video_stands_still():
    video = np.full((2, 64, 120, 3), 90, np.uint8)
    assert odometry(video, np.array([0, 0.3]), Lens.rendered(64, 120)) == pytest.approx(0)


def test_flow_measures_a_shift_in_pixels():
    noise = np.random.default_rng(0).integers(256, size=(64, 130, 3), dtype=np.uint8)
    picture = cv2.GaussianBlur(noise, (0, 0), 1.5)
    video = np.stack([picture[:, start : start + 120] for start in (0, 3, 3)])
    assert optical_flow(video) == pytest.approx([3, 0], abs=0.2)


def test_flow_tracks_a_real_cars_speed(shared):
    video, _, speeds = kitti(shared)
    flows = [optical_flow(video[start : start + 2])[0] for start in range(0, len(speeds), 5)]
    assert np.corrcoef(flows, speeds[::5])[0, 1] > 0.8


def test_dead_reckoning_closes_a_circle():
    poses = dead_reckon(np.tile([1.0, np.pi / 50], (100, 1)))
    assert poses[49] == pytest.approx([0, 100 / np.pi, np.pi], abs=0.01)
    assert poses[99, :2] == pytest.approx([0, 0], abs=1e-9)


def test_changes_to_either_side_do_not_cancel():
    share, interval = follow(np.array([1.0, -2.0]), np.array([2.0, -4.0]))
    assert [share, *interval] == pytest.approx([0.5] * 3)
