import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from normlang.errors import InputError
from normlang_runtime.footage.clips import footage_clips, nuscenes_clips
from normlang_runtime.footage.drive import read_drive
from normlang_runtime.footage.frames import load_frames
from normlang_runtime.model.clip import ClipLayout

LAYOUT = ClipLayout(4, 6, past_times=(-0.1, 0.0), frame_times=(0.1, 0.3))
PAPER = ClipLayout(256, 448, tuple(k / 12 for k in range(-3, 1)), tuple(k / 12 for k in range(1, 9)))
HEADER = "frame,t,x,y,heading,speed"


def circle(k):
    """10 m/s on a circle of 50 m at UTM coordinates, with a heading that wraps at frame 8."""
    angle = 3 + 0.02 * k
    x, y = 500_000 + 50 * np.sin(angle), 4_000_000 - 50 * np.cos(angle)
    return [k, 1.7e9 + 0.1 * k, x, y, (angle + np.pi) % (2 * np.pi) - np.pi, 10]


def write(folder, rows, header=HEADER, separator=","):
    lines = [header, *(separator.join(map(str, row)) for row in rows)]
    (folder / "poses.csv").write_text("\n".join(lines), encoding="utf-8")


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "front").mkdir()
    for k in range(70):
        Image.new("RGB", (12, 8), (k, k, k)).save(tmp_path / "front" / f"{k:04}.png")
    write(tmp_path, map(circle, range(70)))
    return tmp_path


def shades(clip):
    return torch.cat([clip.past, clip.future])[:, 0, 0, 0].tolist()


def test_a_clip_has_its_frames_and_a_plan_in_the_egos_frame(folder):
    clips = footage_clips(LAYOUT, folder, stride=10)
    assert [shades(clips[i]) for i in range(len(clips))] == [[k, k + 1, k + 2, k + 4] for k in range(0, 70, 10)]
    turn = 0.02 * torch.arange(1, 41)
    expected = torch.stack([50 * turn.sin(), 50 * (1 - turn.cos()), turn, torch.full((40,), 10.0)], dim=-1)
    torch.testing.assert_close(clips[0].plan, expected, atol=1e-4, rtol=0)
    assert clips[0].speed == 10
    assert clips[6].plan.isfinite().all(1).tolist() == [True] * 8 + [False] * 32


def test_a_break_in_the_footage_is_not_bridged(folder):
    write(folder, map(circle, [*range(20), *range(40, 70)]))
    clips = footage_clips(LAYOUT, folder, stride=1)
    assert [shades(clips[i])[1] for i in range(len(clips))] == [*range(1, 17), *range(41, 67)]
    assert clips[0].plan.isfinite().all(1).tolist() == [True] * 18 + [False] * 20 + [True] * 2


def test_held_out_clips_share_no_moment_with_the_rest(folder):
    clips = footage_clips(LAYOUT, folder, stride=4)
    train, validation = clips.hold_out(2)
    assert [shades(validation[i])[1] for i in range(2)] == [61, 65]
    assert shades(train[len(train) - 1])[1] == 17  # its plan ends at frame 57
    with pytest.raises(InputError, match="none to train on"):
        clips.hold_out(64)


def test_a_folder_of_drives_is_read_whole(folder, tmp_path_factory):
    root = tmp_path_factory.mktemp("drives")
    for name in "ab":
        shutil.copytree(folder, root / name)
    assert len(footage_clips(LAYOUT, root)) == 2 * len(footage_clips(LAYOUT, folder)) == 12


@pytest.mark.parametrize("name", ["front\\{:04}.png", "{:04}.png", "{}.0"])
def test_other_spellings_of_the_table_give_the_same_drive(folder, name):
    clean = read_drive(folder)
    rows = [[name.format(k), t * 1000, x, y, np.degrees(h), 36] for k, t, x, y, h, _ in map(circle, range(70))]
    write(folder, rows[::-1], "\ufeffMy drive\n\nFrame;Timestamp (ms);X;Y;Yaw (deg);Speed (km/h)", ";")
    drive = read_drive(folder)
    np.testing.assert_allclose(drive.track, clean.track, atol=1e-6, rtol=0)
    assert [file for _, file in drive.frames] == [file for _, file in clean.frames]


@pytest.mark.parametrize(
    ("column", "change", "message"),
    [
        (0, lambda frame: frame + 1, "no image in the folder is named '70'"),
        (1, lambda t: t * 1000, "positions and times give 0.01 m/s"),
        (1, round, "two rows have the same t"),
        (4, np.degrees, "heading does not point"),
        (4, lambda heading: np.pi / 2 - heading, "heading does not point"),
        (5, lambda speed: 3.6 * speed, "speed is typically 36 m/s"),
    ],
)
def test_poses_that_disagree_are_refused(folder, column, change, message):
    write(folder, [[*row[:column], change(row[column]), *row[column + 1 :]] for row in map(circle, range(70))])
    with pytest.raises(InputError, match=message):
        read_drive(folder)


def test_two_cameras_with_the_same_names_are_not_guessed_between(folder):
    shutil.copytree(folder / "front", folder / "rear")
    with pytest.raises(InputError, match="2 images are named '0'"):
        read_drive(folder)


def test_frames_are_scaled_to_cover_and_cropped_in_the_centre(tmp_path):
    wide = np.zeros((8, 20, 3), dtype=np.uint8) + 10 * np.arange(20, dtype=np.uint8)[:, None]
    Image.fromarray(wide).save(tmp_path / "wide.png")
    assert load_frames([tmp_path / "wide.png"], LAYOUT)[0, 0, :, 0].tolist() == [45, 65, 85, 105, 125, 145]
    (tmp_path / "wide.png").write_bytes((tmp_path / "wide.png").read_bytes()[:50])
    with pytest.raises(InputError, match="cannot be read as an image"):
        load_frames([tmp_path / "wide.png"], LAYOUT)


def test_kittis_positions_cover_the_distance_that_its_speeds_do(shared):
    t, x, y, _, speed = read_drive(shared / "data" / "kitti_raw_0001").track.T
    driven = (np.diff(t) * (speed[1:] + speed[:-1]) / 2).sum()
    assert np.hypot(np.diff(x), np.diff(y)).sum() == pytest.approx(driven, rel=0.02)


def test_nuscenes_clips_are_twelve_consecutive_frames_at_the_cameras_uneven_pace(shared, tmp_path):
    source = shared / "data" / "nuscenes"
    (tmp_path / "v1.0-mini").symlink_to(source / "v1.0-mini")
    with pytest.raises(InputError, match="no CAM_FRONT image"):
        nuscenes_clips(PAPER, tmp_path)

    def table(name):
        return json.loads((source / "v1.0-mini" / f"{name}.json").read_text())

    scene = next(row["token"] for row in table("scene") if row["name"] == "scene-0655")
    samples = {row["token"] for row in table("sample") if row["scene_token"] == scene}
    shots = [row for row in table("sample_data") if row["sample_token"] in samples and "/CAM_FRONT/" in row["filename"]]
    shots.sort(key=lambda row: row["timestamp"])
    image = next((source / "samples" / "CAM_FRONT").iterdir())  # the named images are not in the sample of the data set
    for row in shots:
        (tmp_path / row["filename"]).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / row["filename"]).symlink_to(image)

    clips = nuscenes_clips(PAPER, tmp_path)
    chosen = np.array([window.frames for window in clips.windows])
    assert (np.diff(chosen) == 1).all() and (np.diff(chosen.ravel()) > 0).all()
    assert len(clips) >= 0.8 * len(shots) / 12
    clip = clips[3]
    assert (clip.past.shape, clip.future.shape, clip.plan.shape) == ((4, 256, 448, 3), (8, 256, 448, 3), (40, 4))
    poses = {row["token"]: row["translation"][:2] for row in table("ego_pose")}
    times, places = (
        np.array([row["timestamp"] / 1e6 for row in shots]),
        np.array([poses[r["ego_pose_token"]] for r in shots]),
    )
    now = chosen[3, 3]
    later = [np.interp(times[now] + 4, times, axis) for axis in places.T]
    assert clip.plan[-1, :2].norm().item() == pytest.approx(np.linalg.norm(later - places[now]), abs=0.1)
