"""Generated cases: scenes are drawn until one is hard, and proved solvable (or, for one family, unsolvable)."""

import zlib
from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from benchmarks.precedence.case import Case
from benchmarks.precedence.families import FAMILIES
from benchmarks.precedence.judge import judge
from benchmarks.precedence.witness import contact_is_certain, find_gentle_stop, find_witness, in_lane

_SOMETIMES_NO_BRAKING = ("crossing_pedestrian", "crossing_car", "cut_in", "crowd")


def cases(seed: int, per_family: int, families: Iterable[str] = FAMILIES) -> list[Case]:
    return [case(seed, family, index) for family in families for index in range(per_family)]


def case(seed: int, family: str, index: int) -> Case:
    """The same case whatever else is generated. Odd indices are on curves.

    Holding the lane at the present speed solves no case but the speed limit's. Braking fully in the lane solves no
    swerve, and is ruled out in half of the cases of `_SOMETIMES_NO_BRAKING`.
    """
    rng = np.random.default_rng([seed, zlib.crc32(family.encode()), index])
    must_fail = [] if family == "speed_limit" else [0.0]
    if family == "swerve" or (family in _SOMETIMES_NO_BRAKING and index % 4 >= 2):
        must_fail.append(-np.inf)
    while not _proved(drawn := FAMILIES[family](rng, index % 2 == 1), must_fail, rng):
        pass
    drawn.scene = replace(drawn.scene, name=f"{family}-{index}@{seed}")
    return drawn


def _proved(case: Case, must_fail: list[float], rng: np.random.Generator) -> bool:
    if case.family == "unsolvable":
        return contact_is_certain(case)
    if any(judge(case, plan).success for plan in in_lane(case, must_fail)):
        return False
    case.witness = find_witness(case, rng)
    if case.stop_within is not None:
        case.gentle_stop = find_gentle_stop(case)
    return case.witness is not None
