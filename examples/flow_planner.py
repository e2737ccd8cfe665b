"""Guide a plain flow-matching planner: 12 normalised (x, y) waypoints at 2 Hz, among its own predicted agents."""

import torch

import normlang

STD = torch.tensor([20.0, 5.0])
times = torch.arange(1, 13) / 2
cruise = torch.stack([10 * times, 0 * times], -1) / STD


def planner(x: torch.Tensor, time: torch.Tensor) -> torch.Tensor:
    """Stands in for a trained network: dx/dtime towards cruising at 10 m/s, with noise at time 0."""
    return (cruise - x) / (1 - time[:, None, None])


slow_car = torch.stack([20 + 3 * times, 0 * times, 0 * times, 3 + 0 * times], -1)
guide = normlang.Guide(
    normlang.parse("safety: avoid_collisions()\ntraffic: always abs(ego.y) <= 0.5 m"),
    normlang.Scene.from_dict({"ego": {"x": 0, "y": 0, "heading": 0, "speed": 10}}),
    normlang.Layout(dt=0.5, channels=("x", "y"), std=STD),
    agents=normlang.Agents(slow_car[None, None], sizes=torch.tensor([[[4.5, 2.0]]])),
)
noise = torch.randn(1, 12, 2, generator=torch.Generator().manual_seed(0))
solution = normlang.solve(normlang.flow_run(planner, noise, noise_at=0, steps=10), guide)

print(f"unguided: {solution.unguided[0, -1, 0] * 20:.1f} m, guided: {solution.plans[0, -1, 0] * 20:.1f} m")
print("broken:", [name for name, verdict in solution.verdicts[0].items() if verdict.holds is False])
