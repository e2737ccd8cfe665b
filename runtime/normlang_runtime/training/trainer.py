"""The training loop."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from normlang_runtime.model.clip import Clips
from normlang_runtime.model.codec import to_pixels
from normlang_runtime.model.store import own_tensors, save_network
from normlang_runtime.processes import Processes
from normlang_runtime.settings import require
from normlang_runtime.training.checkpoint import Checkpoint, History
from normlang_runtime.training.config import TrainConfig
from normlang_runtime.training.data import POOL, EncodedClips, clip_index, open_data
from normlang_runtime.training.loss import Draws, Loss
from normlang_runtime.training.optimizer import Optimizer
from normlang_runtime.training.start import choose_trainable, starting_network
from normlang_runtime.world.codec import PatchCodec

_TRAINING, _VALIDATION = 2, 3
"""Keys of random streams; `clip_index` has 0 and 1."""


class Trainer:
    """Starts the run in `config.out`, or resumes the one that is there.

    `clips`, for training and for validation, take the place of the sources that `config.data` names.
    """

    def __init__(self, config: TrainConfig, clips: tuple[Clips, Clips] | None = None) -> None:
        self.config, data, self.processes = config, config.data, Processes()
        train, validation = clips or open_data(data, config.model.layout)
        self.network = network = starting_network(config)
        self.adapter = choose_trainable(network, config)
        network.to(self.processes.device)
        cache = config.out / "latents" if data.cache else None
        self.train = EncodedClips(train, network, POOL if data.reuse > 1 else 0, cache and cache / "train")
        self.validation = EncodedClips(validation, network, data.validation_clips, cache and cache / "validation")
        self.loss = Loss(network, config.loss)
        self.parameters = {name: one for name, one in network.named_parameters() if one.requires_grad}
        self.optimizer = Optimizer(self.parameters, config)
        self.checkpoint = Checkpoint(config, len(train), own_tensors(network) | self.parameters | self.optimizer.state)
        self.history = self.checkpoint.restore() if self.checkpoint.path.exists() else self._begin()
        self.processes.wait()

    @property
    def step(self) -> int:
        """How many steps are done."""
        return len(self.history.train)

    def run(self) -> Iterator[int]:
        """Train to the last step, yielding the count of steps done after each."""
        config = self.config
        while self.step < config.steps:
            losses = self.compute_gradients()
            finite = self.optimizer.gradient.isfinite().all()
            require(finite, f"the gradient is not finite at step {self.step + 1}; start a run with lower rates")
            self.optimizer.step(self.step)
            self.history.train.append([self.step + 1, *losses.tolist()])
            if self._due(config.validate_every):
                self._validate()
            if self._due(config.save_every) and self.processes.is_main:
                save_network(self.network, config.out / "last", self.adapter)
                self.checkpoint.save(self.history)
            yield self.step

    def compute_gradients(self) -> Tensor:
        """Set the gradients of the next step, over all processes, and return its video and plan losses."""
        config, total = self.config, torch.zeros(2, device=self.network.device)
        reuse = config.data.reuse if self.step < (config.data.reuse_until or math.inf) else 1
        self.optimizer.gradient.zero_()
        for positions in self._pieces(range(self.step * config.batch, (self.step + 1) * config.batch)):
            indices = [clip_index(p, len(self.train.clips), reuse, config.seed) for p in positions]
            losses = self._losses(self.train, indices, [(config.seed, _TRAINING, p) for p in positions]) / config.batch
            (losses[0] + config.loss.plan_weight * losses[1]).backward()
            total += losses.detach()
        self.processes.sum(self.optimizer.gradient)
        return self.processes.sum(total)

    def _due(self, every: int) -> bool:
        return self.step % every == 0 or self.step == self.config.steps

    def _pieces(self, items: range) -> list[Sequence[int]]:
        """This process's share, in micro-batches."""
        share, size = self.processes.share(items), self.config.micro_batch or self.config.batch
        return [share[start : start + size] for start in range(0, len(share), size)]

    def _losses(self, clips: EncodedClips, indices: Sequence[int], keys: Sequence[Sequence[int]]) -> Tensor:
        batch = clips.batch(indices)
        with self.network.autocast(self.config.mixed_precision):
            return self.loss(batch, Draws(keys, self.network.device)).sum(0)

    @torch.no_grad()
    def _validate(self) -> None:
        """Measure the loss, on the same clips with the same noise each time, and keep the best model."""
        count = min(self.config.data.validation_clips, len(self.validation.clips))
        total = torch.zeros(2, device=self.network.device)
        for indices in self._pieces(range(count)):
            total += self._losses(self.validation, indices, [(0, _VALIDATION, index) for index in indices]) / count
        rows = self.history.validation
        rows.append([self.step, *self.processes.sum(total).tolist()])
        best = min(rows, key=lambda row: row[1] + self.config.loss.plan_weight * row[2])
        if best is rows[-1] and self.processes.is_main:
            save_network(self.network, self.config.out / "best", self.adapter)

    def _begin(self) -> History:
        """Prepare a new run. Latents that another run left may come from other data or another codec."""
        if self.processes.is_main:
            self.train.forget()
            self.validation.forget()
        if isinstance(self.network.codec, PatchCodec) and not self.config.start_from:
            self._fit(self.network.codec)
        return History()

    def _fit(self, codec: PatchCodec) -> None:
        """The main process fits the codec, and the others add their zeros to it, so that all have the same one."""
        if self.processes.is_main:
            clips = (self.train.clips[i] for i in range(min(self.config.data.codec_clips, len(self.train.clips))))
            frames = [clip.past if clip.future is None else torch.cat([clip.past, clip.future]) for clip in clips]
            codec.fit(to_pixels(torch.stack(frames).to(self.network.device)))
        for buffer in codec.buffers():
            self.processes.sum(buffer.mul_(self.processes.is_main))
