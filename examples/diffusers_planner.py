"""Guide someone else's planner: 80 steps of (x, y, cos, sin) at the rear axle, on a diffusers scheduler.

The lines marked `# +` are all that guidance adds.
"""

import torch
from diffusers import FlowMatchEulerDiscreteScheduler

import normlang  # +

scheduler = FlowMatchEulerDiscreteScheduler()
noise = torch.randn(2, 80, 4, generator=torch.Generator().manual_seed(0))


def planner(x: torch.Tensor, timestep: torch.Tensor) -> torch.Tensor:
    """Stands in for a trained network: the flow towards cruising at 15 m/s, in the ego's frame."""
    t = torch.arange(1, 81) / 10
    cruise = torch.stack([15 * t, 0 * t, 1 + 0 * t, 0 * t], -1)
    return (x - cruise) / (timestep / 1000)


layout = normlang.Layout(dt=0.1, channels=("x", "y", "cos", "sin"), frame="ego", rear_axle=1.4)  # +
guide = normlang.Guide(normlang.load("rules/urban.norm"), normlang.Scene.load("stopped-car"), layout)  # +
solution = normlang.solve(normlang.diffusers_run(planner, scheduler, noise, steps=10), guide)  # +

print(f"unguided: {solution.unguided[0, -1, 0]:.1f} m, guided: {solution.plans[0, -1, 0]:.1f} m")
print("broken:", [name for name, verdict in solution.verdicts[0].items() if verdict.holds is False])
