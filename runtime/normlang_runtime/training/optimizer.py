"""AdamW, optionally with Muon for the large matrices, under one schedule and with state as named tensors."""

import re
from collections.abc import Mapping

import torch
from torch import Tensor, nn

from normlang_runtime.training.config import TrainConfig

_IN_BLOCKS = r"_blocks\.\d+\.(.*proj|.*_mlp\.\d|v_mlp|linear2)"
_AROUND = r"pose_in.*|history_in|past_token_in|cond_in|img_in|final_layer\.linear"
_IN_FRAMES = r"reader\..*|painter\.(waves_in|ramps_in|layers\.\d+)"
_MUON_MATRIX = re.compile(rf"({_IN_BLOCKS}|{_AROUND}|{_IN_FRAMES})\.weight$")
_MOMENTUM = 0.95


class Optimizer:
    def __init__(self, parameters: Mapping[str, nn.Parameter], run: TrainConfig) -> None:
        self.parameters, self.config, self.steps = parameters, run.optimizer, run.steps
        self.dtype = torch.bfloat16 if run.mixed_precision else torch.float32
        self.gradient = _shared_gradient(list(parameters.values()))
        config = self.config
        matrices = [name for name in parameters if config.muon_lr and _MUON_MATRIX.search(name)]
        self.momenta = {name: torch.zeros_like(parameters[name]) for name in matrices}
        others = {name: parameter for name, parameter in parameters.items() if name not in self.momenta}
        groups = [{"params": [one for name, one in others.items() if "lora_" not in name], "peak": config.lr}]
        if run.lora:
            groups.append({"params": [one for name, one in others.items() if "lora_" in name], "peak": run.lora.lr})
        self.adam = torch.optim.AdamW(groups, betas=config.betas, weight_decay=config.weight_decay, fused=True)
        self.state = {f"{name}.momentum": momentum for name, momentum in self.momenta.items()}
        """The live tensors: copying into them restores a run."""
        for name, parameter in others.items():
            moments = {key: torch.zeros_like(parameter) for key in ("exp_avg", "exp_avg_sq")}
            self.adam.state[parameter] = {"step": parameter.new_zeros(()), **moments}
            self.state |= {f"{name}.{key}": value for key, value in self.adam.state[parameter].items()}

    def rate(self, step: int) -> float:
        """The share of the peak rates at this step, counted from 0."""
        rising = (step + 1) / max(self.config.warmup, 1)
        falling = (self.steps - step) / max(self.config.decay * self.steps, 1)
        return min(1.0, rising, falling)

    @torch.no_grad()
    def step(self, step: int) -> None:
        """Clip the gradients and update the parameters."""
        nn.utils.clip_grad_norm_(self.parameters.values(), self.config.clip)
        for group in self.adam.param_groups:
            group["lr"] = group["peak"] * self.rate(step)
        self.adam.step()
        for name, momentum in self.momenta.items():
            self._muon(self.parameters[name], momentum, (self.config.muon_lr or 0) * self.rate(step))

    def _muon(self, matrix: Tensor, momentum: Tensor, lr: float) -> None:
        """torch.optim.Muon's update with `match_rms_adamw`, in the run's precision: bfloat16 is slow on most CPUs."""
        assert matrix.grad is not None
        momentum.lerp_(matrix.grad, 1 - _MOMENTUM)
        update = _orthogonalised(matrix.grad.lerp(momentum, _MOMENTUM).flatten(1).to(self.dtype))
        matrix.mul_(1 - lr * self.config.weight_decay)
        matrix.sub_(update.reshape_as(matrix), alpha=lr * 0.2 * max(update.shape) ** 0.5)


def _shared_gradient(parameters: list[nn.Parameter]) -> Tensor:
    """One vector that holds every gradient, so that processes add theirs up in a single exchange."""
    sizes = [parameter.numel() for parameter in parameters]
    gradient = parameters[0].new_zeros(sum(sizes))
    for parameter, piece in zip(parameters, gradient.split(sizes), strict=True):
        parameter.grad = piece.view_as(parameter)
    return gradient


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    x: Tensor = matrix / matrix.norm().clamp(min=1e-7)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.7750, alpha=2.0315), x, beta=3.4445)
    return x
