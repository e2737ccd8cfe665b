import json
import os
import subprocess
import sys
import time
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file

from normlang.errors import InputError
from normlang_runtime.model.world_model import WorldModel
from normlang_runtime.training.data import clip_index
from normlang_runtime.training.trainer import Trainer
from tests.runtime.small import CLIPS, MODEL, SHORTCUTS, ShadedClips, run_config
from tests.runtime.training.worker import trainer_for


def finished(trainer):
    list(trainer.run())
    return trainer


def assert_same_run(one, other):
    for file in "last/model.safetensors", "best/model.safetensors", "checkpoint.safetensors":
        torch.testing.assert_close(load_file(one / file), load_file(other / file), rtol=0, atol=0)


def worker(*arguments, **environment):
    command = [sys.executable, "-m", "tests.runtime.training.worker", *map(str, arguments)]
    root = Path(__file__).parents[3]
    return subprocess.Popen(command, cwd=root, env=os.environ | environment, stdout=subprocess.PIPE, text=True)


def test_a_trained_model_plans_from_what_it_sees(tmp_path):
    settings = {
        "model": MODEL | SHORTCUTS,
        "loss": {"floor": 1, "times": "uniform", "drop_past": 0},
        "optimizer": {"lr": 0.01, "muon_lr": 0.01, "decay": 0.7},
    }
    finished(Trainer(run_config(tmp_path, steps=99, batch=8, validate_every=99, save_every=99, **settings), CLIPS))
    model, clips = WorldModel.from_pretrained(tmp_path / "best"), [CLIPS[1][index] for index in range(16)]
    past = model.observe_frames(torch.stack([c.past for c in clips]), torch.tensor([c.speed for c in clips]))
    ends = model.roll_plan(past, model.noise(16, generator=torch.Generator().manual_seed(0)))[:, -1, 0]
    truth = torch.stack([clip.plan[-1, 0] for clip in clips])
    assert (ends - truth).abs().mean() < 0.4 * (4 * past.speed - truth).abs().mean()


@pytest.mark.parametrize("change", [{"micro_batch": 2}, {"checkpoint_activations": True}, {"data": {"cache": True}}])
def test_saving_memory_or_time_changes_no_gradient(tmp_path, change):
    gradients = []
    for name, settings in {"plain": {"data": {}}, "changed": {"data": {}} | change}.items():
        trainer = finished(Trainer(run_config(tmp_path / name, steps=2, **settings), (ShadedClips(count=4), CLIPS[1])))
        trainer.compute_gradients()
        gradients.append(trainer.optimizer.gradient)
    torch.testing.assert_close(*gradients, atol=1e-5, rtol=1e-4)


def test_mixed_precision_rounds_the_gradient_and_leaves_the_model_in_float32(tmp_path):
    exact = finished(Trainer(run_config(tmp_path, steps=2, model=MODEL | SHORTCUTS, loss={"floor": 1}), CLIPS))
    exact.compute_gradients()
    expected = exact.optimizer.gradient.clone()
    exact.config = replace(exact.config, mixed_precision=True)
    exact.compute_gradients()
    assert 1e-5 < (exact.optimizer.gradient - expected).norm() / expected.norm() < 0.05
    assert {tensor.dtype for tensor in exact.network.state_dict().values()} == {torch.float32}


def test_clips_are_reused_only_until_the_stated_step(tmp_path, monkeypatch):
    monkeypatch.setattr("normlang_runtime.training.data.POOL", 6)
    data = {"reuse": 2, "reuse_until": 4, "codec_clips": 4, "validation_clips": 1}
    trainer, seen = Trainer(run_config(tmp_path, steps=8, data=data), CLIPS), []
    batch = trainer.train.batch
    trainer.train.batch = lambda indices: seen.extend(indices) or batch(indices)
    finished(trainer)
    assert [Counter(seen)[index] for index in seen] == [2] * 12 + [1] * 12


def test_a_new_run_trusts_no_latents_that_it_finds(tmp_path):
    config = run_config(tmp_path / "used", steps=1, data={"cache": True, "codec_clips": 4})
    Trainer(config, (ShadedClips(first=50, count=4), CLIPS[1])).compute_gradients()
    for out in "used", "fresh":
        finished(Trainer(replace(config, out=tmp_path / out), (ShadedClips(count=4), CLIPS[1])))
    assert_same_run(tmp_path / "used", tmp_path / "fresh")


def test_a_run_stopped_before_any_of_its_writes_resumes_to_the_same_weights(tmp_path, monkeypatch):
    whole, replace_file = finished(trainer_for(tmp_path / "whole", 2)), Path.replace
    for survived in count():
        writes = count()

        def failing(draft, target, writes=writes, survived=survived):
            if next(writes) == survived:
                raise KeyboardInterrupt
            return replace_file(draft, target)

        monkeypatch.setattr(Path, "replace", failing)
        with suppress(KeyboardInterrupt):
            finished(trainer_for(tmp_path / str(survived), 2))
            break
        assert finished(trainer_for(tmp_path / str(survived), 2)).history == whole.history
        assert_same_run(tmp_path / str(survived), tmp_path / "whole")
    assert survived >= 8


@pytest.mark.slow
def test_a_killed_run_resumes_to_the_same_weights(tmp_path):
    for delay in 0.013, 0.031:
        with worker(tmp_path / "killed", 30) as process:
            assert process.stdout.readline()
            time.sleep(delay)
            process.kill()
    finished(trainer_for(tmp_path / "killed", 30))
    finished(trainer_for(tmp_path / "whole", 30))
    assert_same_run(tmp_path / "killed", tmp_path / "whole")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="names Linux's loopback interface")
def test_two_processes_give_the_gradients_and_results_of_one(tmp_path):
    shared = {"WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": "lo", "MASTER_ADDR": "127.0.0.1", "CUDA_VISIBLE_DEVICES": ""}
    pair = [worker(tmp_path / "two", 3, tmp_path / "store", RANK=rank, LOCAL_RANK=rank, **shared) for rank in "01"]
    try:
        outputs = [process.communicate(timeout=300)[0] for process in pair]
    finally:
        for process in pair:
            process.kill()
    one = finished(trainer_for(tmp_path / "one", 3))
    one.compute_gradients()
    expected = one.parameters | {"gradient": one.optimizer.gradient}
    for index, output in enumerate(outputs):
        assert json.loads(output.splitlines()[-1]) == [[], ["é0"], ["é0", "é1", "é2", "é3", "é4"]]
        found = load_file(tmp_path / "two" / f"process{index}.safetensors")
        torch.testing.assert_close(found, expected, atol=2e-5, rtol=1e-4, check_device=False)
    two = trainer_for(tmp_path / "two", 3)
    torch.testing.assert_close(vars(two.history), vars(one.history), atol=1e-5, rtol=1e-5)


def test_the_best_model_is_the_one_with_the_least_validation_loss(tmp_path):
    trainer = Trainer(run_config(tmp_path, steps=6, validate_every=1, optimizer={"lr": 0.2}), CLIPS)
    heads = [trainer.network.denoiser.ego_head.linear.weight.clone() for _ in trainer.run()]
    best = min(range(6), key=lambda step: sum(trainer.history.validation[step][1:]))
    assert best < 5
    assert torch.equal(
        load_file(tmp_path / "best" / "model.safetensors")["denoiser.ego_head.linear.weight"], heads[best]
    )


def test_a_run_resumes_only_with_its_own_settings_and_data(tmp_path):
    finished(Trainer(run_config(tmp_path, steps=1), CLIPS))
    assert finished(Trainer(run_config(tmp_path, steps=2, micro_batch=1), CLIPS)).step == 2
    with pytest.raises(InputError, match=r"that run has optimizer.lr = 0.0003, not 0.1"):
        Trainer(run_config(tmp_path, optimizer={"lr": 0.1}), CLIPS)
    with pytest.raises(InputError, match=r"model.codec.spread = None, not 2"):
        Trainer(run_config(tmp_path, model=MODEL | {"codec": MODEL["codec"] | {"spread": 2}}), CLIPS)
    with pytest.raises(InputError, match="clips = 1000, not 9"):
        Trainer(run_config(tmp_path), (ShadedClips(count=9), CLIPS[1]))
    checkpoint = tmp_path / "checkpoint.safetensors"
    checkpoint.write_bytes(checkpoint.read_bytes()[:-100])
    with pytest.raises(InputError, match="truncated"):
        Trainer(run_config(tmp_path), CLIPS)


def test_a_diverging_run_stops_and_keeps_its_last_good_weights(tmp_path):
    trainer = Trainer(run_config(tmp_path, save_every=1), CLIPS)
    next(steps := trainer.run())
    trainer.network.denoiser.ego_in.bias.detach().fill_(torch.inf)
    with pytest.raises(InputError, match="not finite at step 2"):
        next(steps)
    assert all(tensor.isfinite().all() for tensor in load_file(tmp_path / "checkpoint.safetensors").values())


@pytest.mark.parametrize(("size", "reuse"), [(1, 1), (12, 1), (12, 3), (4096, 2)])
def test_an_epoch_uses_every_clip_equally(size, reuse):
    uses = Counter(clip_index(position, size, reuse, seed=3) for position in range(size * reuse))
    assert uses == dict.fromkeys(range(size), reuse)
