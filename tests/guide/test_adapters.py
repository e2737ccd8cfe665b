import runpy
from pathlib import Path

import pytest
import torch

import normlang
from tests.guide.planners import gaussian

EXAMPLES = Path(__file__).parents[2] / "examples"
NOISE = torch.randn(2, 5, 4, generator=torch.Generator().manual_seed(0))


def unchanged(clean, t=None, velocity=None):
    return clean


@pytest.mark.parametrize("noise_at", [0, 1])
@pytest.mark.parametrize("predicts", ["velocity", "clean"])
def test_a_gaussian_flow_reaches_its_closed_form(noise_at, predicts):
    def model(x, time):
        t = time if noise_at else 1 - time
        clean = gaussian(3.0, spread=0.5)(x, t)
        return clean if predicts == "clean" else (x - clean) / t[:, None, None] * (1 if noise_at else -1)

    run = normlang.flow_run(model, NOISE, noise_at=noise_at, predicts=predicts, steps=400)
    torch.testing.assert_close(run(unchanged), 3 + 0.5 * NOISE, atol=0.01, rtol=0)
    torch.testing.assert_close(run(lambda clean, *_: torch.full_like(clean, 7)), torch.full_like(NOISE, 7))


@pytest.mark.parametrize("kind", ["flow", "epsilon", "v_prediction", "sample"])
def test_diffusers_schedulers_sample_as_usual_and_follow_the_step(kind):
    import diffusers

    scheduler = (
        diffusers.FlowMatchEulerDiscreteScheduler(shift=3)
        if kind == "flow"
        else diffusers.DDIMScheduler(prediction_type=kind, clip_sample=False)
    )

    def model(x, timestep):
        return torch.sin(x + timestep / 500)

    scheduler.set_timesteps(8)
    expected = NOISE
    for timestep in scheduler.timesteps:
        expected = scheduler.step(model(expected, timestep), timestep, expected).prev_sample
    run = normlang.diffusers_run(model, scheduler, NOISE, steps=8)
    torch.testing.assert_close(run(unchanged), expected)
    torch.testing.assert_close(run(lambda c, *_: torch.full_like(c, 7)), torch.full_like(NOISE, 7), atol=1e-3, rtol=0)


def test_a_scheduler_that_would_undo_guidance_is_refused():
    import diffusers

    with pytest.raises(normlang.InputError, match="clip_sample"):
        normlang.diffusers_run(torch.add, diffusers.DDIMScheduler(), NOISE)


def test_the_diffusers_example_stops_behind_the_car():
    example = EXAMPLES / "diffusers_planner.py"
    solution = runpy.run_path(str(example))["solution"]
    assert sum(line.endswith("# +") for line in example.read_text().splitlines()) <= 10
    assert solution.plans.shape == (2, 80, 4)
    assert solution.unguided[0, -1, 0] == pytest.approx(120, abs=0.01)
    assert 32.5 < solution.plans[..., 0].max() < 34.6  # the car's bumper is 35 m from the ego's
    assert all(verdict.holds for verdicts in solution.verdicts for verdict in verdicts.values())


def test_the_flow_example_stays_behind_the_slow_car():
    solution = runpy.run_path(str(EXAMPLES / "flow_planner.py"))["solution"]
    assert (solution.plans[0, :, 0] * 20 <= 20 + 1.5 * torch.arange(1, 13) - 4.98).all()
    assert solution.plans[0, -1, 0] * 20 > 30
