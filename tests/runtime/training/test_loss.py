import pytest
import torch

from normlang_runtime.training.config import LossConfig
from normlang_runtime.training.data import EncodedClips
from normlang_runtime.training.loss import Draws, Loss
from normlang_runtime.training.optimizer import Optimizer
from tests.runtime.small import CLIPS, SHORTCUTS, random_model, run_config


def losses(network, batch, **settings):
    return Loss(network, LossConfig(**settings))(batch, Draws([(i,) for i in range(len(batch.plan))], network.device))


def batch_of(network, size):
    return EncodedClips(CLIPS[0], network, kept=1).batch([0] * size)


@pytest.mark.parametrize(("robust", "video_loss"), [(None, 9.0), (7.0, 4.0)])
def test_the_loss_is_the_mean_squared_velocity_error_over_known_steps(robust, video_loss):
    network = random_model(order="joint").network
    batch = batch_of(network, 3)
    clean_plan = network.denoiser.scaling.from_metres(batch.plan, batch.speed)
    error = torch.cat([torch.full((10, 4), 2.0), torch.full((30, 4), 4.0)])

    def off_by_a_known_error(context, plan, plan_t, video, video_t, cells):
        assert torch.equal(plan_t, video_t)
        t = video_t.view(-1, 1, 1)
        return (plan - clean_plan) / t + error, (video - batch.future) / t[..., None, None] + 3

    network.denoiser.forward = off_by_a_known_error
    batch.plan[1, 10:] = torch.nan
    batch.natural[2] = False
    expected = torch.tensor([[video_loss, plan_loss] for plan_loss in (13, 4, 0)])
    torch.testing.assert_close(losses(network, batch, robust=robust), expected, atol=0.01, rtol=0)


@pytest.mark.parametrize("changes", [{}, SHORTCUTS], ids=["cell tokens", "frame tokens"])
def test_a_few_cells_estimate_the_whole_videos_loss_without_bias(changes):
    network = random_model(**changes).network
    batch = batch_of(network, 3000)
    batch.future[:, :, 1, 0, 0] += 3  # one cell changes far more than the others, and is drawn far more often
    whole, estimated = (losses(network, batch, floor=1, cells=cells)[:, 0] for cells in (None, 2))
    assert not torch.allclose(whole, estimated, rtol=0.1)
    assert estimated.mean().item() == pytest.approx(whole.mean().item(), rel=0.02)


def test_times_and_dropped_pasts_have_their_stated_shares():
    network, calls = random_model().network, {}
    read = network.denoiser.read
    network.denoiser.read = lambda *inputs, **options: calls.update(kept=inputs[2]) or read(*inputs, **options)
    network.denoiser.register_forward_pre_hook(lambda _, inputs: calls.update(plan=inputs[2], video=inputs[4]))
    losses(network, batch_of(network, 2000), clean_plan=0.5, independent=0.2)
    shares = [~calls["kept"], calls["plan"] == 0, calls["plan"] == calls["video"]]
    assert [share.float().mean().item() for share in shares] == pytest.approx([0.15, 0.5, 0.3], abs=0.03)
    logits = calls["video"].logit() - torch.tensor(network.shift(training=True)).log()
    assert [logits.mean().item(), logits.std().item()] == pytest.approx([0, 1], abs=0.06)


def test_a_clip_without_future_frames_trains_the_plan_alone():
    network = random_model().network
    video, plan = losses(network, batch_of(network, 2)._replace(future=None), plan_draws=3).T
    assert not video.any() and plan.all()


@pytest.mark.parametrize("shape", [(12, 20), (20, 12)])
def test_muon_follows_torchs(shape):
    generator = torch.Generator().manual_seed(0)
    ours, theirs = (torch.nn.Parameter(torch.ones(shape)) for _ in range(2))
    parameters = {"double_blocks.0.img_mlp.0.weight": ours, "bias": torch.nn.Parameter(torch.ones(1))}
    optimizer = Optimizer(parameters, run_config("", optimizer={"muon_lr": 0.1, "clip": 1e9, "weight_decay": 0.1}))
    oracle = torch.optim.Muon([theirs], lr=0.1, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    for step in range(3):
        theirs.grad = ours.grad.copy_(torch.randn(shape, generator=generator)).clone()
        optimizer.step(step)
        oracle.step()
    assert (ours - theirs).norm() < 0.03 * (theirs - 1).norm()


def test_rates_warm_up_and_decay():
    config = run_config("", steps=8, optimizer={"warmup": 2, "decay": 0.5})
    optimizer = Optimizer({"bias": torch.nn.Parameter(torch.ones(1))}, config)
    assert [optimizer.rate(step) for step in range(8)] == [0.5, 1, 1, 1, 1, 0.75, 0.5, 0.25]
