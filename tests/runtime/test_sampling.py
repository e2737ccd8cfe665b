import pytest
import torch

from normlang import Guide, InputError, Layout, Scene, load, parse
from normlang_runtime import WorldModel, sample
from tests.guide.planners import faults
from tests.runtime.small import random_model

SCENE = Scene.load("stopped-car")
BRAKE = load("brake")


@pytest.fixture(scope="module")
def packaged():
    return WorldModel.from_pretrained()


def run(model, rules=BRAKE, scenes=SCENE, seed=0, **options):
    return sample(model, Guide(rules, scenes), generator=torch.Generator().manual_seed(seed), **{"steps": 6} | options)


def test_a_car_that_would_have_crashed_brakes_instead(packaged):
    weights = {name: tensor.clone() for name, tensor in packaged.network.state_dict().items()}
    result = run(packaged, load("urban"), steps=None)
    assert result.unguided[0, -1, 0] > 35  # the stopped car is 35 m from the bumper
    assert 32.5 < result.plans[0, -1, 0] <= 34.51
    assert faults(SCENE, result.plans[0]) == []
    assert all(verdict.holds for verdict in result.verdicts[0].values())
    assert result.video.shape == result.unguided_video.shape == (1, len(result.frame_times), 64, 120, 3)
    assert not torch.equal(result.video, result.unguided_video)
    assert all(torch.equal(tensor, weights[name]) for name, tensor in packaged.network.state_dict().items())


def test_the_plan_depends_on_the_seed_but_not_on_the_video_or_the_other_samples(packaged):
    alone = run(packaged, video=False)
    assert alone.video is None
    assert torch.equal(run(packaged).plans, alone.plans)
    torch.testing.assert_close(run(packaged, video=False, samples=3).unguided[:1], alone.unguided, atol=1e-3, rtol=0)
    assert (run(packaged, video=False, seed=1).unguided - alone.unguided).abs().max() > 0.1


def test_no_guidance_gives_the_unguided_plan_and_video(packaged):
    result = run(packaged, method="none")
    assert torch.equal(result.plans, run(packaged, video=False).unguided)
    assert torch.equal(result.video, result.unguided_video)


def test_scenes_are_sampled_in_their_own_frames(packaged):
    def scene(x, y, heading):
        return Scene.from_dict({"ego": {"x": x, "y": y, "heading": heading, "speed": 12}})

    rules = parse("traffic: always[2 s, 4 s] ego.speed <= 8 m/s")
    result = run(packaged, rules, [scene(0, 0, 0), scene(500_000, 4_000_000, torch.pi / 2)], samples=2, video=False)
    assert (result.plans[:, 19:, 3] <= 8.01).all()
    assert (result.plans[:2, -1, 0] > 25).all()
    assert (result.plans[2:, -1, 1] > 4_000_025).all()


@pytest.mark.parametrize("method", ["priority", "paper"])
def test_a_model_with_tied_times_samples_jointly_and_refuses_plan_first(method):
    model = random_model(order="joint")
    result = run(model, method=method)
    assert not torch.equal(result.plans, result.unguided)
    assert not torch.equal(result.video, result.unguided_video)
    with pytest.raises(InputError, match="joint"):
        run(model, order="plan-first")


def test_progress_counts_each_phase(packaged):
    calls = []
    with torch.inference_mode():
        run(packaged, steps=2, progress=lambda *call: calls.append(call))
    assert calls[:4] == [("unguided", 1, 2), ("unguided", 2, 2), ("guided", 1, 2), ("guided", 2, 2)]
    assert calls[-1] == ("video", 2, 2)


def test_a_guide_with_another_layout_is_refused(packaged):
    with pytest.raises(InputError, match="default layout"):
        sample(packaged, Guide(BRAKE, SCENE, Layout(dt=0.5)))
