"""Batching, padding, culling, devices and predicted agents change no result."""

import gc
import math
import weakref
from dataclasses import replace

import numpy as np
import pytest
import torch

from normlang.analysis.load import load, parse
from normlang.energy import Program
from normlang.errors import InputError
from normlang.motion.frames import to_world
from normlang.scene.batch import SceneBatch
from normlang.scene.scene import Crosswalk, Ego, Light, Scene
from tests.energy.rig import FIRST, arc, car, circle, drive, lane, program, road, tracked

RULES = parse("""
use "urban"
traffic: g1_safe_distance()
traffic: g2_no_abrupt_braking()
traffic: i2_no_passing_on_right()
traffic: keep_time_to_collision()
traffic: keep_lane()
comfort past: always historically savgol(ego.accel, 0.5 s, 1) + 1 s * ego.jerk <= 0
progress: keep_speed(12 m/s)
""")


def busy(seed, origin=(0.0, 0.0, 0.0)):
    """A bend with a random number of agents and a random length of history, placed anywhere in the world."""
    rng = np.random.default_rng(seed)

    def placed(rows):
        rows = torch.tensor(np.asarray(rows, dtype=float))
        states = to_world(
            torch.nn.functional.pad(rows, (0, 4 - rows.shape[1])), torch.tensor(origin, dtype=torch.float64)
        )
        return states[:, : rows.shape[1]].numpy()

    def agent(index):
        start, end = np.sort(rng.uniform(-2 * (seed % 3), 7, 2))
        x, y, heading, speed = rng.uniform([-10, -5, -1, 0], [45, 15, 1.5, 9])
        far = [x + speed * (end - start) * np.cos(heading), y + speed * (end - start) * np.sin(heading), heading, speed]
        rows = np.column_stack([[start, end], placed([[x, y, heading, speed], far])])
        return tracked(str(index), rows, *(("pedestrian", (0.5, 0.5)) if index % 3 == 0 else ("car", (4.5, 2))))

    history = np.column_stack([[-0.7 * seed], placed([[-7 * seed, 0, 0, 10 + seed]])])[: seed % 2]
    return Scene(
        Ego(*origin, speed=10, history=history),
        agents=tuple(agent(index) for index in range(seed * 7 % 23)),
        lanes=(lane(points=placed(arc(points=20 + 9 * seed)), speed_limit=9),),
        lights=(Light("light", placed([[30, 0], [30, 20]]), ((1, 9),)),)[: seed % 2],
        crosswalks=(Crosswalk("walk", placed([[20, -5], [26, -5], [26, 15], [20, 15]])),)[: seed % 3],
    )


def plans_for(count, samples=1):
    noise = torch.randn(count, samples, 40, 4, dtype=torch.float64, generator=torch.Generator().manual_seed(0))
    return circle() + noise.cumsum(2) * torch.tensor([0.3, 0.2, 0.02, 0.1])


def outcome(batch, plans, scenes):
    subject, plans = Program(RULES, batch), plans.to(batch.speed).clone().requires_grad_()
    energy = subject.energy(plans, scenes.to(batch.device))
    assert (energy.dtype, energy.device) == (batch.dtype, batch.device)
    gradient = torch.autograd.grad(energy.sum(), plans)[0]
    verdicts = subject.verdicts(plans, scenes.to(batch.device))
    margins = torch.tensor([[v.margin or 0 for v in row.values()] for row in verdicts], dtype=torch.float64)
    return energy.detach().cpu().double(), gradient.cpu().double(), margins


def test_a_scene_gives_the_same_alone_and_in_a_padded_batch():
    scenes, index, plans = [busy(seed) for seed in range(6)], torch.tensor([3, 0, 5, 1, 1, 2, 4]), plans_for(7)
    together = outcome(SceneBatch.of(scenes), plans, index)
    for row, scene in enumerate(index.tolist()):
        alone = outcome(SceneBatch.of([scenes[scene]]), plans[row, None], FIRST)
        torch.testing.assert_close(alone, tuple(part[row, None] for part in together))


def test_64_copies_give_what_one_gives():
    alone = outcome(SceneBatch.of([busy(1)]), plans_for(1), FIRST)
    copies = outcome(SceneBatch.of([busy(1)] * 64), plans_for(1).expand(64, -1, -1, -1), torch.arange(64))
    torch.testing.assert_close(copies, tuple(part.expand(64, *part.shape[1:]) for part in alone))


@pytest.mark.parametrize(("dtype", "error"), [(torch.float64, 1e-5), (torch.float32, 0.02)])
def test_utm_coordinates_change_nothing(dtype, error):
    near, _, margins = outcome(SceneBatch.of([busy(5)]), plans_for(1), FIRST)
    far = outcome(SceneBatch.of([busy(5, (500_000.0, 4_000_000.0, 2.5))], dtype=dtype), plans_for(1), FIRST)
    torch.testing.assert_close((far[0], far[2]), (near, margins), atol=error, rtol=error)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
def test_cuda_agrees_with_the_cpu():
    scenes, index = [busy(seed) for seed in range(4)], torch.arange(4)
    on_cpu, on_gpu = (SceneBatch.of(scenes, device=device) for device in ("cpu", "cuda"))
    torch.testing.assert_close(outcome(on_gpu, plans_for(4, 2), index), outcome(on_cpu, plans_for(4, 2), index))
    assert Program(RULES, on_gpu).measure(plans_for(4, 2).cuda(), index.cuda()).margins.is_cuda


def test_terms_give_the_verdicts_margins_and_the_energies():
    subject, plans, index = Program(RULES, SceneBatch.of([busy(s) for s in range(6)])), plans_for(6, 3), torch.arange(6)
    terms, verdicts = subject.measure(plans, index), subject.verdicts(plans, index)
    costs = terms.share * terms.margins.nan_to_num(posinf=0, neginf=-1).clamp_max(0) ** 2
    torch.testing.assert_close(
        terms.objectives.index_add(2, terms.rule, costs).mT.flatten(1), subject.energy(plans, index)
    )
    least = torch.full_like(terms.objectives, 3).scatter_reduce(2, terms.rule.expand_as(costs), terms.margins, "amin")
    exact = [[min(3, math.inf if v.margin is None else v.margin) for v in row.values()] for row in verdicts]
    torch.testing.assert_close(least.flatten(0, 1), least.new_tensor(exact))


@pytest.mark.parametrize(
    "distance", ["clearance(a)", "clearance(a, after=1 s)", "swept_clearance(a)", "braking_clearance(a)"]
)
def test_leaving_out_far_agents_changes_nothing(distance):
    """Only a bare clearance is culled, so adding 0 gives the result over all pairs."""
    scenes, plans, index = [busy(seed) for seed in range(1, 9)], plans_for(8, 3), torch.arange(8)
    body = "always forall a in agents: given(a.speed > 2 m/s) implies {} >= 0.2 s * ego.speed"
    culled, dense = (program(body.format(text), scenes) for text in (distance, f"{distance} + 0 m"))
    assert dense.energy(plans, index).any()
    torch.testing.assert_close(culled.energy(plans, index), dense.energy(plans, index))
    torch.testing.assert_close(culled.timeline(plans, index), dense.timeline(plans, index))


@pytest.mark.parametrize("filler", [0.0, math.nan, 30.0])
def test_what_absent_slots_hold_does_not_matter(filler):
    rules = parse("safety: avoid_collisions()\ntraffic: g2_no_abrupt_braking()\ntraffic: keep_headway()")
    states, present = torch.tensor([50.0, 0.5, 0, 0]).repeat(1, 2, 40, 1), (torch.arange(40) >= 19).repeat(1, 2, 1)
    present[0, 1] = False
    states[~present] = filler
    predicted = SceneBatch.of([road()]).with_agents(states, torch.tensor([4.5, 2]), present=present)
    recorded = SceneBatch.of([road(tracked("0", [[2, 50, 0.5, 0, 0], [4, 50, 0.5, 0, 0]]))])
    plans = drive(accel=-0.5)[None, None].requires_grad_()
    energies = [Program(rules, batch).energy(plans, FIRST) for batch in (predicted, recorded)]
    assert energies[1][0, 0] > 0
    torch.testing.assert_close(*energies)
    torch.testing.assert_close(*(torch.autograd.grad(energy.sum(), plans) for energy in energies))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"states": torch.zeros(1, 2, 39, 4)}, "40 or 41"),
        ({"states": torch.full((1, 2, 41, 4), math.nan)}, "not a number"),
        ({"sizes": torch.ones(1, 3, 2)}, "must fit"),
        ({"kinds": ["car", "tank"]}, "'tank' is not one of"),
    ],
)
def test_unusable_predictions_are_refused(change, message):
    with pytest.raises(InputError, match=message):
        SceneBatch.of([road()]).with_agents(
            **{"states": torch.zeros(1, 2, 40, 4), "sizes": torch.ones(1, 2, 2), **change}
        )


def test_a_first_call_in_inference_mode_does_not_spoil_later_gradients():
    with torch.inference_mode():
        batch = SceneBatch.of([busy(5)])
        inside = Program(RULES, batch).energy(plans_for(1), FIRST)
    torch.testing.assert_close(outcome(batch, plans_for(1), FIRST)[0], inside)


def test_no_rules_and_no_agents():
    plans, batch = drive()[None, None], SceneBatch.of([replace(road(car("a", 9)), agents=())])
    empty = Program(parse(""), batch)
    assert (empty.measure(plans, FIRST).margins.shape, empty.verdicts(plans, FIRST)) == ((1, 1, 0), [{}])
    assert Program(load("highway"), batch).verdicts(plans, FIRST)[0]["avoid_collisions"].vacuous


def test_finite_differences_of_nudged_plans_give_the_gradient():
    subject, index = Program(RULES, SceneBatch.of([busy(seed) for seed in range(6)])), torch.arange(6)
    plans, step = plans_for(6), 1e-7 * torch.randn(6, 1, 40, 4, generator=torch.Generator().manual_seed(1)).double()
    together = subject.measure(torch.cat([plans, plans + step], 1), index)
    costs = (together.share * together.margins.nan_to_num(posinf=0, neginf=-1).clamp_max(0) ** 2).sum(-1)
    energy, gradient, _ = outcome(subject.batch, plans, index)
    totals = costs + together.objectives.sum(-1)
    torch.testing.assert_close(totals[:, 0], energy.sum(1))
    torch.testing.assert_close(totals[:, 1] - totals[:, 0], (gradient * step).sum((1, 2, 3)), rtol=1e-3, atol=1e-10)


def test_nothing_waits_for_the_garbage_collector():
    scene, plans = busy(5), plans_for(1)
    alive = weakref.ref(scene), weakref.ref(plans)
    gc.disable()
    try:
        subject = Program(RULES, SceneBatch.of([scene]))
        subject.verdicts(plans, FIRST), subject.measure(plans.expand(1, 2, -1, -1), FIRST), subject.trace("past", plans)
        del scene, plans, subject
        assert [reference() for reference in alive] == [None, None]
    finally:
        gc.enable()


def test_a_large_batch_done_in_pieces_gives_what_its_rows_give():
    subject, plans = Program(load("urban"), SceneBatch.of([busy(3), busy(5)])), plans_for(96, 4)
    index = torch.arange(96) % 2
    parts = [subject.energy(*part) for part in zip(plans.split(12), index.split(12), strict=True)]
    torch.testing.assert_close(subject.energy(plans, index), torch.cat(parts))
