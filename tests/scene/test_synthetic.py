import numpy as np
import pytest

import normlang
from normlang.scene.synthetic import STYLES, situations, trajectory

ANGLES = np.linspace(-0.5, 3, 200)
BEND = normlang.Scene.from_dict(
    {
        "ego": {"x": 500_080, "y": 4_000_000, "heading": np.pi / 2, "speed": 10},
        "lanes": [
            {
                "id": "bend",
                "width": 3.5,
                "centerline": (80 * np.c_[np.cos(ANGLES), np.sin(ANGLES)] + [5e5, 4e6]).tolist(),
            }
        ],
    }
)


@pytest.mark.parametrize("name", STYLES)
def test_positions_headings_and_speeds_agree(name):
    states = np.vstack([[500_080, 4e6, np.pi / 2, 10], trajectory(BEND, STYLES[name], 0.1, 40)])
    middle = (states[1:] + states[:-1]) / 2
    velocity = middle[:, 3:] * np.c_[np.cos(middle[:, 2]), np.sin(middle[:, 2])]
    np.testing.assert_allclose(np.diff(states[:, :2], axis=0) / 0.1, velocity, atol=1e-6)
    assert states[:, 3].min() >= 0
    assert np.abs(np.diff(states[:, 2]) / 0.1 * middle[:, 3]).max() < 9


def test_cruising_follows_a_bend():
    plan = trajectory(BEND, STYLES["cruising"], 0.1, 40)
    np.testing.assert_allclose(np.hypot(plan[:, 0] - 5e5, plan[:, 1] - 4e6), 80, atol=0.1)


def test_a_hazard_appears_only_if_the_rules_mention_its_kind():
    def extra(rule):
        return set(situations(normlang.parse(f"safety: {rule}"))) - set(STYLES)

    assert extra("always ego.speed <= 10 m/s") == set()
    assert extra("always forall c in cyclists: clearance(c) >= 1.5 m") == {"grazing a cyclist"}
    assert extra("stop_at_signs()") == {"running a stop sign"}


def test_scenes_start_within_the_bounds_of_the_higher_level():
    rules = normlang.parse("comfort: always ego.speed >= 20 m/s\nsafety: always 2 m/s <= ego.speed <= 5 m/s")
    assert all(2 <= scene.ego.speed <= 5 for scene, _ in situations(rules).values())
