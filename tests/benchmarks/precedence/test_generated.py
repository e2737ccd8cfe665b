import ast
from pathlib import Path

import numpy as np
import pytest
import shapely

import benchmarks.precedence
from benchmarks.precedence.families import FAMILIES
from benchmarks.precedence.generated import case, cases
from benchmarks.precedence.geometry import Line, corners, separation
from benchmarks.precedence.judge import judge
from benchmarks.precedence.witness import Intent, in_lane, roll_out


@pytest.mark.parametrize("family", sorted(set(FAMILIES) - {"unsolvable", "speed_limit"}))
def test_the_witness_solves_what_cruising_does_not(family):
    for drawn in cases(0, 2, [family]):
        verdict = judge(drawn, drawn.witness)
        assert verdict.success and not verdict.faults
        assert not judge(drawn, in_lane(drawn, [0])[0]).success


def test_nothing_that_the_search_tries_escapes_an_unsolvable_scene():
    for drawn in cases(0, 4, ["unsolvable"]):
        drives = roll_out(drawn, Intent.at_random(drawn, np.random.default_rng(0), 25), effort=1)
        assert all(judge(drawn, drive[:, :4]).impact_speed is not None for drive in drives)


def test_a_case_depends_only_on_its_seed_family_and_index():
    assert np.array_equal(case(3, "swerve", 1).witness, cases(3, 2, ["red_light", "swerve"])[-1].witness)
    assert case(3, "swerve", 1).scene.ego.speed != case(4, "swerve", 1).scene.ego.speed


def test_separation_bounds_the_distance_and_finds_every_overlap():
    a, b = np.random.default_rng(0).uniform(-5, 5, (2, 500, 3))
    distance = shapely.distance(shapely.polygons(corners(a, 4.5, 2)), shapely.polygons(corners(b, 9, 2.5)))
    bound = separation(a, (4.5, 2), b, (9, 2.5))
    assert (bound <= distance + 1e-9).all()
    assert np.array_equal(bound <= 0, distance == 0)


def test_a_line_measures_along_a_circle():
    angles = np.linspace(0, 2, 200)
    line = Line(50 * np.c_[np.sin(angles), 1 - np.cos(angles)])
    point = np.array([48 * np.sin(1), 50 - 48 * np.cos(1)])
    assert line.locate(point) == pytest.approx((50, 2), abs=0.02)
    assert line.pose(50, 2) == pytest.approx([*point, 1], abs=0.01)


@pytest.mark.parametrize("module", ["area", "case", "driving", "families", "generated", "geometry", "judge", "witness"])
def test_the_examiner_takes_only_the_scene_from_normlang(module):
    tree = ast.parse((Path(benchmarks.precedence.__file__).parent / f"{module}.py").read_text())
    names = {node.module for node in ast.walk(tree) if isinstance(node, ast.ImportFrom)}
    names |= {alias.name for node in ast.walk(tree) if isinstance(node, ast.Import) for alias in node.names}
    assert {name for name in names if name.startswith("normlang")} <= {"normlang.scene.scene"}
