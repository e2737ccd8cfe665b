"""How much faster is a plan alone than the paper's joint sampling, with the packaged model at equal steps?

OMP_NUM_THREADS=1 python -m benchmarks.no_video
"""

import time
from collections.abc import Callable
from functools import partial

import torch

import normlang
from normlang_runtime import WorldModel, sample

STEPS = 50


def fastest(job: Callable[[], object]) -> float:
    """CPU milliseconds, the least of five runs."""
    times = []
    for _ in range(5):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return 1000 * min(times)


def main() -> None:
    model, scene = WorldModel.from_pretrained(), normlang.Scene.load("stopped-car")
    guide = normlang.Guide(normlang.load("brake"), scene)
    print("| What is timed | Samples | Plan alone, ms | Joint, ms | Ratio |\n|---|---|---|---|---|")
    for samples in (1, 8):
        past = model.observe([scene] * samples)
        noise = model.noise(samples, generator=torch.Generator().manual_seed(0))
        jobs = {
            "the model": [partial(roll, past, noise, steps=STEPS) for roll in (model.roll_plan, model.roll_jointly)]
        }
        for method in ("paper", "priority"):
            run = partial(sample, model, guide, samples=samples, steps=STEPS, method=method)
            jobs[f"all of `sample`, method `{method}`"] = [partial(run, video=False), partial(run, order="joint")]
        for name, pair in jobs.items():
            alone, joint = map(fastest, pair)
            print(f"| {name} | {samples} | {alone:.0f} | {joint:.0f} | {joint / alone:.1f} |")


if __name__ == "__main__":
    main()
