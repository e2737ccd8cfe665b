import pytest

from benchmarks.precedence.judge import judge
from benchmarks.precedence.recorded import cases

pytestmark = pytest.mark.slow


def test_the_driver_obeyed_the_rules_and_would_hit_the_car_put_in_the_way(shared):
    for case in cases(shared / "data", 0, 5, "recorded", practice=True):
        assert judge(case, case.scene.recorded[:, 1:]).success
    for case in cases(shared / "data", 0, 5, "recorded_blocked", practice=True):
        assert judge(case, case.scene.recorded[:, 1:]).impact_speed is not None
        assert judge(case, case.witness).success


def test_practice_drivers_are_not_reported(shared):
    def drivers(practice):
        return {case.scene.name.split("@")[0] for case in cases(shared / "data", 0, 15, "recorded", practice=practice)}

    assert drivers(True).isdisjoint(drivers(False))
