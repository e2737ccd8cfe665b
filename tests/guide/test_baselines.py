import pytest
import torch

import normlang
from normlang import Guide, InputError, Schedule, parse
from tests.guide.planners import TIMES, cruise, road

BRAKE = parse("safety: brake_to(target) weight xy=1")
TARGET = 15 * TIMES - 1.5 * TIMES**2


def one_step(rules, method, velocity=None, **schedule):
    def run(step):
        return step(cruise(road(15)), 0.5, velocity)

    return normlang.solve(run, Guide(rules, road(15)), method=method, schedule=Schedule(**schedule))


@pytest.mark.parametrize("method", ["paper", "sum"])
@pytest.mark.parametrize("strength", [5, 20, 40])
def test_equation_3_multiplies_the_error_by_one_minus_lambda_over_20(method, strength):
    solution = one_step(BRAKE, method, strength=strength)
    torch.testing.assert_close(solution.plans[0, :, 0] - TARGET, (1 - strength / 20) * (15 * TIMES - TARGET))
    assert any("mirrors" in note and "λ = 20" in note for note in solution.notes) == (strength == 40)


def test_the_clip_bounds_the_correction_by_the_models_velocity():
    velocity = torch.full((1, 40, 4), 0.1, dtype=torch.float64)
    solution = one_step(BRAKE, "paper", velocity, clip=3)
    assert (solution.plans - solution.unguided).norm() / 0.5 == pytest.approx(3 * velocity.norm())


def test_a_heavy_lower_level_wins_the_sum_but_not_the_projection():
    rules = parse("safety: keep_speed(10 m/s)\ncomfort: keep_speed(20 m/s) weight 100")
    assert (one_step(rules, "sum", strength=1).plans[0, :, 3] > 15).all()
    assert one_step(rules, "paper", strength=1).plans[0, :, 3].tolist() == pytest.approx([14.75] * 40)


@pytest.mark.parametrize("method", ["priority", "paper", "sum"])
def test_a_window_with_no_step_is_an_error(method):
    with pytest.raises(InputError, match="guidance window"):
        one_step(BRAKE, method, window=(0.6, 0.7))
