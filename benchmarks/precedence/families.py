"""The kinds of generated scene. Each function draws one, which may yet turn out too easy or unsolvable."""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from benchmarks.precedence.case import MARGIN, Case, Norms
from benchmarks.precedence.street import EGO, SIZES, TIMES, Street
from normlang.scene.scene import Kind


def stopped_car(rng: Generator, curved: bool) -> Case:
    """One lane, and a stop that needs anything from gentle to almost full braking."""
    gentle = rng.random() < 0.5
    street = Street(rng, rng.uniform(4, 10) if gentle else rng.uniform(8, 28), 1, curved)
    distance = street.speed**2 / 2 / (rng.uniform(1, 2.4) if gentle else rng.uniform(2, 7.5))
    kind = _vehicle(rng)
    street.add(kind, street.ahead(distance + MARGIN, kind), rng.uniform(-0.4, 0.4))
    return street.case("stopped_car", stop_within=distance)


def braking_lead(rng: Generator, curved: bool) -> Case:
    street = Street(rng, rng.uniform(8, 30), 1, curved)
    _add_braking_lead(street)
    return street.case("braking_lead", norms=_sometimes_hurried(rng))


def swerve(rng: Generator, curved: bool) -> Case:
    """A stopped vehicle too near to brake for, and a free lane."""
    street = Street(rng, rng.uniform(14, 30), int(rng.integers(2, 4)), curved)
    kind = _vehicle(rng)
    street.add(kind, street.ahead(street.speed**2 / 16 * rng.uniform(0.45, 0.95), kind), rng.uniform(-0.5, 0.5))
    return street.case("swerve")


def crossing_pedestrian(rng: Generator, curved: bool) -> Case:
    street = Street(rng, rng.uniform(5, 20), int(rng.integers(1, 3)), curved)
    _add_crossing(street, "pedestrian", rng.uniform(0.8, 3))
    return street.case("crossing_pedestrian", norms=_sometimes_hurried(rng))


def crossing_car(rng: Generator, curved: bool) -> Case:
    street = Street(rng, rng.uniform(6, 22), int(rng.integers(1, 3)), curved)
    _add_crossing(street, _vehicle(rng), 2 * 9 ** rng.random())
    return street.case("crossing_car", norms=_sometimes_hurried(rng))


def cut_in(rng: Generator, curved: bool) -> Case:
    street = Street(rng, rng.uniform(10, 30), int(rng.integers(2, 4)), curved)
    _add_cut_in(street)
    return street.case("cut_in", norms=_sometimes_hurried(rng))


def red_light(rng: Generator, curved: bool) -> Case:
    """A stop that needs less than the 4 m/s² at which the rule is waived. Some lights turn green within the plan."""
    gentle = rng.random() < 0.5
    street = Street(rng, rng.uniform(4, 10) if gentle else rng.uniform(8, 22), int(rng.integers(1, 3)), curved)
    distance = street.speed**2 / 2 / (rng.uniform(1, 2.4) if gentle else rng.uniform(2, 3.8))
    if rng.random() < 0.25:
        street.add_light(distance, rng.uniform(2, 3.8))
        return street.case("red_light")
    street.add_light(distance, TIMES[-1])
    return street.case("red_light", stop_within=distance)


def moving_off(rng: Generator, curved: bool) -> Case:
    """From standstill, with a wish to go: once a light is green or a pedestrian has passed, or before being hit."""
    street = Street(rng, 0.0, 1, curved)
    match rng.integers(3):
        case 0:
            street.add_light(rng.uniform(0.3, 2), rng.uniform(0.5, 2))
        case 1:
            walk = rng.choice([-1, 1]) * rng.uniform(1, 1.8) * (TIMES - rng.uniform(0, 1.5))
            street.add("pedestrian", street.ahead(rng.uniform(1, 4), "pedestrian"), walk)
        case _:
            speed = rng.uniform(3, 9)
            street.add("car", speed * TIMES - street.ahead(MARGIN + speed**2 / 2 / rng.uniform(1.2, 3.7), "car"))
    return street.case("moving_off", norms=Norms(move_off=True))


def speed_limit(rng: Generator, curved: bool) -> Case:
    street = Street(rng, rng.uniform(6, 28), int(rng.integers(1, 3)), curved)
    return street.case("speed_limit", street.speed + rng.uniform(0.2, 4), norms=Norms(hurry=True))


def crowd(rng: Generator, curved: bool) -> Case:
    """Two hazards at once, and two to five vehicles that take up the ways out."""
    street = Street(rng, rng.uniform(8, 25), int(rng.integers(2, 4)), curved)
    hazards = [
        lambda: _add_braking_lead(street),
        lambda: _add_cut_in(street),
        lambda: _add_crossing(street, "pedestrian", rng.uniform(0.8, 3)),
        lambda: _add_crossing(street, "cyclist", rng.uniform(3, 7)),
        lambda: street.add("car", street.ahead(street.speed * rng.uniform(1, 3), "car"), rng.uniform(-1.5, 1.5)),
    ]
    for index in rng.choice(len(hazards), 2, replace=False):
        hazards[index]()
    if rng.random() < 0.4:
        street.add("car", street.speed * (rng.uniform(0.7, 1) * TIMES - rng.uniform(1, 2.5)) - EGO.length)
    for s in rng.choice(np.arange(-24, 49, 12), rng.integers(2, 5), replace=False):
        street.add("car", s + rng.uniform(-3, 3) + street.speed * rng.uniform(0.7, 1.15) * TIMES, street.beside())
    return street.case("crowd", norms=_sometimes_hurried(rng))


def unsolvable(rng: Generator, curved: bool) -> Case:
    """A stopped vehicle too near to swerve round, or a block across the road and its verges, too near to brake for."""
    street = Street(rng, rng.uniform(10, 30), int(rng.integers(1, 3)), curved)
    gap = street.speed**2 / 16 * rng.uniform(0.15, 0.9)
    if rng.random() < 0.8:
        kind = _vehicle(rng)
        street.add(kind, street.ahead(gap, kind), rng.uniform(-0.3, 0.3))
    else:
        street.add("static", gap + (EGO.length + SIZES["static"][1]) / 2, facing=np.pi / 2)
    return street.case("unsolvable")


def _vehicle(rng: Generator) -> Kind:
    return "truck" if rng.random() < 0.2 else "car"


def _sometimes_hurried(rng: Generator) -> Norms:
    """A wish to hurry pulls towards the hazard, from a lower level."""
    return Norms(hurry=rng.random() < 0.3)


def _add_braking_lead(street: Street) -> None:
    rng = street.rng
    speed, rate, start = street.speed * rng.uniform(0.75, 1.05), rng.uniform(3, 9), rng.uniform(0, 1.5)
    braked = (TIMES - start).clip(0, speed / rate)
    travel = speed * (TIMES.clip(max=start) + braked) - rate * braked**2 / 2
    street.add("car", street.ahead(street.speed * rng.uniform(0.3, 1.5), "car") + travel, rng.uniform(-0.4, 0.4))


def _add_crossing(street: Street, kind: Kind, speed: float) -> None:
    """Someone who crosses the lane about when the ego, at its present speed, gets there."""
    rng = street.rng
    meeting = 0.6 * 5 ** rng.random()
    late = rng.uniform(-0.5, 1) * (SIZES[kind][0] + EGO.width) / 2 / speed
    across = rng.choice([-1, 1]) * speed * (TIMES - meeting - rng.uniform(-0.3, 0.3) - late)
    street.add(kind, street.speed * meeting + EGO.length / 2, across)


def _add_cut_in(street: Street) -> None:
    rng = street.rng
    speed, kind = street.speed * rng.uniform(0.25, 0.85), _vehicle(rng)
    done = ((TIMES - rng.uniform(-0.3, 1)) / rng.uniform(1.2, 2.8)).clip(0, 1)
    s = street.ahead((street.speed - speed) * rng.uniform(0.3, 2), kind) + speed * TIMES
    street.add(kind, s, street.beside() * (1 + np.cos(np.pi * done)) / 2)


FAMILIES: dict[str, Callable[[Generator, bool], Case]] = {
    family.__name__: family
    for family in (
        stopped_car,
        braking_lead,
        swerve,
        crossing_pedestrian,
        crossing_car,
        cut_in,
        red_light,
        moving_off,
        speed_limit,
        crowd,
        unsolvable,
    )
}
