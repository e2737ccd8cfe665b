"""The training loop."""

from collections.abc import Iterator

import torch
from torch import Tensor

from normlang_runtime.model.codec import to_pixels
from normlang_runtime.model.network import new_network
from normlang_runtime.model.store import save_network
from normlang_runtime.settings import require
from normlang_runtime.training.checkpoint import History, restore_checkpoint, save_checkpoint
from normlang_runtime.training.config import TrainConfig
from normlang_runtime.training.data import POOL, EncodedClips, clip_index, open_clips
from normlang_runtime.training.loss import Draws, Loss
from normlang_runtime.training.optimizer import Optimizer


class Trainer:
    """Starts the run in `config.out`, or resumes the one that is there."""

    def __init__(self, config: TrainConfig) -> None:
        self.config, data = config, config.data
        self.network = network = new_network(config.model, config.seed)
        kept = POOL if data.reuse > 1 else 0
        self.train = EncodedClips(open_clips(data.train, config.model.layout, "data: train"), network, kept)
        clips = open_clips(data.validation, config.model.layout, "data: validation")
        self.validation = EncodedClips(clips, network, data.validation_clips)
        self.loss = Loss(network, config.loss)
        self.parameters = {name: p for name, p in network.named_parameters() if p.requires_grad}
        self.optimizer = Optimizer(self.parameters, config.optimizer, config.steps)
        self.checkpoint = config.out / "checkpoint.safetensors"
        if self.checkpoint.exists():
            self.history = restore_checkpoint(self.checkpoint, self._state(), config)
        else:
            self.history = History()
            self._fit_codec()

    @property
    def step(self) -> int:
        """How many steps are done."""
        return len(self.history.train)

    def run(self) -> Iterator[int]:
        """Train to the last step, yielding the count of steps done after each."""
        config = self.config
        while self.step < config.steps:
            losses = self.gradients()
            require(losses.isfinite().all(), f"the loss is not finite at step {self.step + 1}; lower the rates")
            self.optimizer.step(self.step)
            self.history.train.append([self.step + 1, *losses.tolist()])
            if self.step % config.validate_every == 0 or self.step == config.steps:
                self._validate()
            if self.step % config.save_every == 0 or self.step == config.steps:
                save_network(self.network, config.out / "last")
                save_checkpoint(self.checkpoint, self._state(), self.history, config)
            yield self.step

    def gradients(self) -> Tensor:
        """Set the parameters' gradients for the next step, and return its video and plan losses."""
        config = self.config
        positions = range(self.step * config.batch, (self.step + 1) * config.batch)
        indices = [clip_index(p, len(self.train.clips), config.data.reuse, config.seed) for p in positions]
        draws = Draws([(config.seed, 2, p) for p in positions], self.network.device)
        for parameter in self.parameters.values():
            parameter.grad = torch.zeros_like(parameter)
        losses = self.loss(self.train.batch(indices), draws).sum(0) / config.batch
        (losses[0] + config.loss.plan_weight * losses[1]).backward()
        return losses.detach()

    @torch.no_grad()
    def _validate(self) -> None:
        """Measure the loss, on the same clips with the same noise each time, and keep the best model."""
        count = min(self.config.data.validation_clips, len(self.validation.clips))
        losses = torch.zeros(2)
        for chunk in torch.arange(count).split(self.config.batch):
            draws = Draws([(0, 3, index) for index in chunk.tolist()], self.network.device)
            losses += self.loss(self.validation.batch(chunk.tolist()), draws).sum(0) / count
        rows = self.history.validation
        rows.append([self.step, *losses.tolist()])
        if min(rows, key=lambda row: row[1] + self.config.loss.plan_weight * row[2]) is rows[-1]:
            save_network(self.network, self.config.out / "best")

    def _fit_codec(self) -> None:
        clips = (self.train.clips[i] for i in range(min(self.config.data.codec_clips, len(self.train.clips))))
        frames = [clip.past if clip.future is None else torch.cat([clip.past, clip.future]) for clip in clips]
        self.network.codec.fit(to_pixels(torch.stack(frames)))

    def _state(self) -> dict[str, Tensor]:
        return self.network.state_dict() | self.optimizer.state
