"""Can the probe's optical flow and visual odometry be trusted?

    python -m benchmarks.estimator

They are run on rendered clips, whose motion is known exactly, and on KITTI's drive 0001, whose speed was recorded.
"""

import csv
import os
from pathlib import Path

import numpy as np
from PIL import Image

from normlang_runtime.model.clip import ClipLayout
from normlang_runtime.probe.motion import odometry, optical_flow
from normlang_runtime.world.clips import GeneratedClips
from normlang_runtime.world.lens import Lens

LAYOUT = ClipLayout(64, 120, (0.0,), tuple(0.3 * frame for frame in range(1, 9)))
KITTI = Lens(rows=120, columns=397, focal=721.5 * 0.32, horizon=172.9 * 0.32, height=1.65)
"""The left colour camera's published calibration, at 0.32 of its size."""


def rendered_errors(clips: int) -> np.ndarray:
    """(clips, 8, 2) absolute errors of distance and turn between frames, in everyday and abrupt driving."""
    errors = []
    for clip in map(GeneratedClips(LAYOUT, seed=2).__getitem__, range(clips)):
        steps = np.diff(clip.plan[2:24:3, :3].numpy(), axis=0, prepend=0)
        truth = np.column_stack([np.hypot(steps[:, 0], steps[:, 1]), steps[:, 2]])
        video = np.concatenate([clip.past, clip.future])
        errors.append(np.abs(odometry(video, 0.3 * np.arange(9), Lens.rendered(64, 120)) - truth))
    return np.array(errors)


def kitti(shared: Path) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frames, their times, and the recorded speed between them."""
    folder = shared / "data" / "kitti_raw_0001"
    rows = list(csv.DictReader((folder / "ego.csv").read_text().splitlines()))
    times, speeds = (np.array([float(row[key]) for row in rows]) for key in ("timestamp", "speed"))
    video = np.stack([Image.open(file).convert("RGB") for file in sorted((folder / "image_02").glob("*.png"))])
    return video, times, (speeds[1:] + speeds[:-1]) / 2


def main() -> None:
    errors = rendered_errors(100).reshape(-1, 2) * [1, 180 / np.pi]
    for name, column in zip(("distance, m", "turn, degrees"), errors.T, strict=True):
        median, high = np.quantile(column, [0.5, 0.95])
        print(f"rendered, error of {name}: mean {column.mean():.3f}, median {median:.3f}, 95th percentile {high:.3f}")
    video, times, speeds = kitti(Path(os.environ.get("NORMLANG_SHARED", "../shared")))
    print(f"KITTI, correlation of flow with speed: {np.corrcoef(optical_flow(video), speeds)[0, 1]:.3f}")
    seen = odometry(video, times, KITTI)[:, 0] / np.diff(times)
    print(f"KITTI, odometry: correlation {np.corrcoef(seen, speeds)[0, 1]:.3f}, scale {seen.sum() / speeds.sum():.2f}")


if __name__ == "__main__":
    main()
