"""Train in a process of its own: `python -m tests.runtime.training.worker OUT STEPS [STORE]`."""

import json
import os
import sys
from pathlib import Path

import torch

from normlang_runtime.model.tensors import write_tensors
from normlang_runtime.training.trainer import Trainer
from tests.runtime.small import CLIPS, run_config


def trainer_for(out, steps):
    optimizer = {"muon_lr": 1e-3, "warmup": 2, "decay": 0.5}
    return Trainer(run_config(out, steps=steps, save_every=1, optimizer=optimizer), CLIPS)


if __name__ == "__main__":
    out, steps, *store = sys.argv[1:]
    if store:  # meet through a file, so that no port is opened beyond gloo's own on the loopback interface
        torch.distributed.init_process_group("gloo", f"file://{store[0]}", rank=int(os.environ["RANK"]), world_size=2)
    trainer = trainer_for(out, int(steps))
    for step in trainer.run():
        print(step, flush=True)
    if store:
        trainer.compute_gradients()
        processes = trainer.processes
        gathered = [processes.gather([f"é{item}" for item in processes.share(range(count))]) for count in (0, 1, 5)]
        result = Path(out) / f"process{processes.index}.safetensors"
        write_tensors(result, trainer.parameters | {"gradient": trainer.optimizer.gradient})
        print(json.dumps(gathered))
        torch.distributed.destroy_process_group()
