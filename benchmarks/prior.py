"""Is the packaged model's prior like real driving?

    python -m benchmarks.prior

The best of 8 unguided plans is compared with what recorded cars then did. The model was trained on none of them.
A quarter of the cars are set aside for choosing sampling settings, and are not reported.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from zlib import crc32

import numpy as np
import torch

from normlang.motion.frames import to_local
from normlang.scene.scene import Scene
from normlang.scene.sources import find, read_recording
from normlang_runtime import WorldModel

SAMPLES = 8
DATA = {"Argoverse 2": "av2_forecasting", "NGSIM": "commonroad_ngsim"}
TIMES = np.arange(1, 41) / 10


def moments(folder: Path, *, tuning: bool = False) -> Iterator[Scene]:
    """Every car that is not parked, every 2 s, wherever 1 s of its past and 4 s of its future are recorded."""
    for recording in map(read_recording, find(folder)):
        for agent in recording.agents:
            track, set_aside = agent.track, crc32(agent.id.encode()) % 4 == 0
            if set_aside == tuning and agent.kind == "car" and np.hypot(*(track[-1, 1:3] - track[0, 1:3])) > 5:
                for at in np.arange(track[0, 0] + 1, track[-1, 0] - 4 + 1e-6, 2):
                    yield recording.scene(at, agent.id)


def errors(model: WorldModel, scenes: list[Scene]) -> dict[str, float]:
    """Mean distances from the recorded positions over 4 s, in metres."""
    origins = torch.tensor([(scene.ego.x, scene.ego.y, scene.ego.heading) for scene in scenes], dtype=torch.float64)
    truth = to_local(torch.tensor(np.stack([scene.recorded[:, 1:] for scene in scenes])), origins[:, None])
    past = model.observe(scenes)[torch.arange(len(scenes)).repeat_interleave(SAMPLES)]
    plans = model.roll_plan(past, model.noise(len(past), generator=torch.Generator().manual_seed(0)))

    def distances(positions: np.ndarray) -> np.ndarray:
        return np.linalg.norm(positions - truth.numpy()[:, None, :, :2], axis=-1).mean(axis=-1)

    sampled = distances(plans[..., :2].unflatten(0, (-1, SAMPLES)).numpy())
    coasting = np.array([scene.ego.speed for scene in scenes])[:, None, None, None] * TIMES[:, None] * (1, 0)
    return {
        "constant velocity": distances(coasting).mean(),
        "one plan": sampled.mean(),
        f"best of {SAMPLES}": sampled.min(axis=1).mean(),
    }


def main() -> None:
    model, shared = WorldModel.from_pretrained(), Path(os.environ.get("NORMLANG_SHARED", "../shared"))
    for name, folder in DATA.items():
        scenes = list(moments(shared / "data" / folder))
        found = errors(model, scenes)
        listed = ", ".join(f"{method} {error:.2f} m" for method, error in found.items())
        share = found[f"best of {SAMPLES}"] / found["constant velocity"]
        print(f"{name}, {len(scenes)} moments: {listed} ({share:.2f} of constant velocity's)")


if __name__ == "__main__":
    main()
