"""The processes that `accelerate launch` or `torchrun` started together. Without a launcher, there is one."""

import json
import os
from collections.abc import Sequence
from typing import Any, TypeVar

import torch
from torch import Tensor

T = TypeVar("T")


class Processes:
    """Every process must make the same calls to `gather`, `sum` and `wait`, in the same order."""

    def __init__(self) -> None:
        gpu = torch.cuda.is_available()
        self.index, self.count, self.device = 0, 1, torch.device("cuda" if gpu else "cpu")
        if int(os.environ.get("WORLD_SIZE", "1")) > 1:
            from accelerate import PartialState

            state = PartialState(cpu=not gpu)
            self.index, self.count, self.device = state.process_index, state.num_processes, state.device

    @property
    def is_main(self) -> bool:
        return self.index == 0

    def share(self, items: Sequence[T]) -> Sequence[T]:
        """This process's items, which may be none."""
        return items[self.index :: self.count]

    def gather(self, results: Sequence[Any]) -> list[Any]:
        """From one JSON value for each item of each process's share, all the values in the order of the items."""
        if self.count == 1:
            return list(results)
        text = json.dumps(list(results)).encode()
        sizes = torch.zeros(self.count, dtype=torch.int64, device=self.device)
        sizes[self.index] = len(text)
        texts = torch.zeros(self.count, int(self.sum(sizes).max()), dtype=torch.uint8)
        texts[self.index, : len(text)] = torch.frombuffer(bytearray(text), dtype=torch.uint8)
        shares = [json.loads(row.tobytes().rstrip(b"\0")) for row in self.sum(texts.to(self.device)).cpu().numpy()]
        return [shares[i % self.count][i // self.count] for i in range(sum(map(len, shares)))]

    def sum(self, tensor: Tensor) -> Tensor:
        """Replace `tensor`, which is on `device`, by its sum over the processes."""
        if self.count > 1:
            torch.distributed.all_reduce(tensor)
        return tensor

    def wait(self) -> None:
        """Return once every process has come this far."""
        self.sum(torch.zeros(1, device=self.device)).item()
