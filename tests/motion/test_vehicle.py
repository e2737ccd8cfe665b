import numpy as np
import torch
from scipy.integrate import solve_ivp

from normlang.compose.drivable import fit
from normlang.motion.vehicle import Vehicle


def vehicles(speeds, axle=0.0):
    speed = torch.tensor(speeds, dtype=torch.float64)
    return Vehicle(speed, speed.new_tensor([8, 4, 5, 9]).expand(len(speed), 4), 0.1, axle)


def wild_controls(count, seed):
    coarse = torch.randn(count, 1, 8, 2, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))
    return coarse.repeat_interleave(5, 2) * torch.tensor([8, 0.1])


def test_drives_as_an_ode_solver_does():
    vehicle = vehicles([12.0], axle=1.4)
    controls = vehicle.clamp(wild_controls(1, 1))
    state, expected = [-1.4, 0, 0, 12], []
    for accel, curvature in controls[0, 0].tolist():

        def slope(_, s, accel=accel, curvature=curvature):
            return [s[3] * np.cos(s[2]), s[3] * np.sin(s[2]), s[3] * curvature, accel]

        state = solve_ivp(slope, (0, 0.1), state, rtol=1e-10, atol=1e-10).y[:, -1]
        expected.append(state + 1.4 * np.array([np.cos(state[2]), np.sin(state[2]), 0, 0]))
    np.testing.assert_allclose(vehicle.drive(controls)[0, 0], expected, atol=1e-5)


def test_clamped_controls_keep_within_the_limits_as_positions_show_them():
    vehicle = vehicles(np.linspace(0, 35, 200))
    controls = vehicle.clamp(wild_controls(200, 0))
    plans = vehicle.drive(controls)[:, 0].numpy()
    assert np.linalg.norm(np.diff(plans[..., :2], 2, axis=1), axis=-1).max() / 0.01 < 9.001
    assert plans[..., 3].min() > -1e-9
    assert -8.001 < np.diff(plans[..., 3]).min() * 10 < -7.9
    assert 3.9 < np.diff(plans[..., 3]).max() * 10 < 4.001
    assert (
        5 * np.abs(np.diff(plans[..., 2])) <= np.linalg.norm(np.diff(plans[..., :2], axis=1), axis=-1) * 1.001 + 1e-9
    ).all()
    torch.testing.assert_close(vehicle.clamp(controls), controls)


def test_a_drivable_plan_is_recovered_exactly():
    vehicle = vehicles(np.linspace(0, 35, 50), axle=1.4)
    plans = vehicle.drive(vehicle.clamp(wild_controls(50, 2)))
    torch.testing.assert_close(vehicle.drive(fit(vehicle, plans)), plans, atol=1e-4, rtol=0)


def test_noise_is_smoothed_away():
    vehicle = vehicles([3.0, 15.0, 30.0])
    clean = vehicle.drive(torch.tensor([-0.5, 0.002], dtype=torch.float64).expand(3, 1, 40, 2))
    noise = torch.randn(clean.shape, generator=torch.Generator().manual_seed(0)) * torch.tensor([0.1, 0.1, 0.005, 0.05])
    controls = fit(vehicle, clean + noise)
    assert (vehicle.drive(controls) - clean)[..., :2].norm(dim=-1).max() < 0.15  # the noise reaches 0.35
    assert (controls[..., 0] + 0.5).square().mean().sqrt() < 0.25  # differences of the noisy speeds give 0.7


def test_positions_count_for_more_than_a_speed_channel_that_contradicts_them():
    vehicle = vehicles([15.0])
    cruise = vehicle.drive(torch.zeros(1, 1, 40, 2, dtype=torch.float64))
    cheat = cruise.clone()
    cheat[..., 3] = torch.linspace(14.8, 7, 40)
    assert (vehicle.drive(fit(vehicle, cheat)) - cruise)[..., :2].norm(dim=-1).max() < 0.2


def test_a_plan_that_brakes_through_zero_stops_where_it_turned_round():
    vehicle = vehicles([6.0])
    reversing = vehicle.drive(torch.tensor([-3.0, 0], dtype=torch.float64).expand(1, 1, 40, 2))
    assert (vehicle.drive(fit(vehicle, reversing))[0, 0, 19:, 0] - 6).abs().max() < 0.1
