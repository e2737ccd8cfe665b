import json

import peft
import pytest
import torch
from safetensors.torch import load_file

from normlang.errors import InputError
from normlang_runtime.model.world_model import WorldModel
from normlang_runtime.training.describe import describe
from normlang_runtime.training.trainer import Trainer
from tests.runtime.small import CLIPS, MODEL, random_model, run_config, start


@pytest.fixture
def base(tmp_path):
    random_model().save_pretrained(tmp_path / "base")
    return tmp_path / "base"


def fine_tune(base, name, steps, **changes):
    lora = {"rank": 2, "alpha": 6, "lr": 0.02}
    trainer = Trainer(run_config(base.parent / name, steps=steps, start_from=str(base), lora=lora, **changes), CLIPS)
    list(trainer.run())
    return trainer


def test_the_merged_model_is_the_trained_one_and_is_what_peft_merges(base):
    trainer = fine_tune(base, "run", 2)
    folder = trainer.config.out / "last"
    merged, untuned = WorldModel.from_pretrained(folder), WorldModel.from_pretrained(base)
    plans = merged.roll_plan(*start(merged))
    torch.testing.assert_close(plans, WorldModel(trainer.network.cpu()).roll_plan(*start(merged)), atol=1e-3, rtol=0)
    assert (plans - untuned.roll_plan(*start(merged))).abs().max() > 0.1
    oracle = peft.PeftModel.from_pretrained(untuned.network.denoiser.backbone, folder).merge_and_unload()
    torch.testing.assert_close(merged.network.denoiser.backbone.state_dict(), oracle.state_dict())


def test_the_backbone_and_codec_stay_frozen_and_the_rest_move_at_their_own_rates(base):
    trainer = fine_tune(base, "run", 1)
    folder = trainer.config.out / "last"
    before, after = load_file(base / "model.safetensors"), load_file(folder / "model.safetensors")
    moved = {name: (after[name] - before[name]).abs().max().item() for name in before}
    assert not any(step for name, step in moved.items() if name.startswith(("denoiser.backbone.", "codec.")))
    assert max(moved.values()) == pytest.approx(3e-4, rel=0.01)  # Adam's first step is its rate
    ups = [x for name, x in load_file(folder / "adapter_model.safetensors").items() if "lora_B" in name]
    assert max(x.abs().max().item() for x in ups) == pytest.approx(0.02, rel=0.01)
    assert describe(trainer.config).parameters["trainable"] == trainer.optimizer.gradient.numel()


def test_a_fine_tune_resumes_to_the_same_weights(base):
    fine_tune(base, "halves", 2)
    torch.testing.assert_close(
        fine_tune(base, "halves", 4).parameters, fine_tune(base, "whole", 4).parameters, rtol=0, atol=0
    )


def test_saving_over_a_fine_tune_does_not_apply_its_adapter_twice(base):
    folder = fine_tune(base, "run", 1).config.out / "last"
    model = WorldModel.from_pretrained(folder)
    model.save_pretrained(folder)
    torch.testing.assert_close(WorldModel.from_pretrained(folder).network.state_dict(), model.network.state_dict())


@pytest.mark.parametrize(("change", "message"), [({"r": 3}, "has shape"), ({"use_dora": True}, "not a plain LoRA")])
def test_an_adapter_that_would_merge_wrongly_is_refused(base, change, message):
    config = fine_tune(base, "run", 1).config.out / "last" / "adapter_config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    with pytest.raises(InputError, match=message):
        WorldModel.from_pretrained(config.parent)


def test_the_memory_estimate_is_near_what_autograd_keeps(base):
    wide = {"hidden_size": 96, "num_heads": 8, "depth": 4, "depth_single_blocks": 0}
    model = MODEL | {"order": "joint", "plan": {}, "backbone": MODEL["backbone"] | wide}
    trainer = Trainer(run_config(base.parent / "run", model=model), CLIPS)
    weights, kept = {p.untyped_storage().data_ptr() for p in trainer.network.parameters()}, {}

    def note(tensor):
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor

    with torch.autograd.graph.saved_tensors_hooks(note, lambda tensor: tensor):
        trainer.compute_gradients()
    measured = sum(size for address, size in kept.items() if address not in weights)
    assert describe(trainer.config).memory["activations"] == pytest.approx(measured, rel=0.25)
