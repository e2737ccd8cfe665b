import gc
import queue
import threading

import pytest

import normlang
from normlang import Guide, InputError, RuleError, Watcher, parse
from normlang.guide.binding import Binding
from tests.guide.planners import cruise, planner, road

SLOW = "let top = 10 m/s\ntraffic slow: always[2 s, 4 s] ego.speed <= top"
FAST = "traffic fast: always[2 s, 4 s] ego.speed >= 18 m/s"


def governors(solution):
    return [step.rules.rules[0].name for step in solution.steps]


def test_a_scheduled_swap_governs_from_its_step_and_leaves_the_guide_alone():
    guide = Guide(parse(SLOW), road())
    solution = normlang.solve(planner([road()], steps=5), guide, swaps={3: parse(FAST)})
    assert governors(solution) == ["slow"] * 3 + ["fast"] * 2
    assert solution.verdicts[0]["fast"].holds
    assert guide.rules.rules[0].name == "slow"
    with pytest.raises(InputError, match="the steps are 0 to 4"):
        normlang.solve(planner([road()], steps=5), guide, swaps={5: parse(FAST)})


@pytest.mark.parametrize(("call", "expected"), [(7, ["slow"] * 2 + ["fast"] * 3), (10, ["slow"] * 5)])
def test_a_swap_in_mid_run_governs_the_next_step_and_the_result(call, expected):
    guide, run, calls = Guide(parse(SLOW), road()), planner([road()], steps=5), []

    def swapping(step):
        def counted(*arguments):
            calls.append(step(*arguments))
            if len(calls) == call:  # the first five are the unguided run's
                guide.swap(parse(FAST))
            return calls[-1]

        return run(counted)

    solution = normlang.solve(swapping, guide)
    assert governors(solution) == expected
    assert solution.verdicts[0]["fast"].holds


def test_set_changes_a_let_and_a_refused_swap_changes_nothing():
    guide, plans = Guide(parse(SLOW), road()), cruise(road())
    guide.set(top="72 km/h")
    assert guide.check(plans)[0]["slow"].margin == pytest.approx(5)
    with pytest.raises(RuleError):
        guide.set(top="3 m")
    with pytest.raises(InputError, match="elsewhere"):
        guide.swap(parse("safety: brake_to(elsewhere)"))
    assert guide.check(plans)[0]["slow"].margin == pytest.approx(5)


def test_a_thousand_swaps_from_another_thread(tmp_path):
    guide, plans, file = Guide(parse(SLOW), road()), cruise(road()), tmp_path / "rules.norm"
    guide.swap(parse("traffic a0: always ego.speed <= 0 m/s\ncomfort b0: always ego.speed <= 0 m/s"))
    refused, sizes = [], []

    def swap_often():
        for n in range(1000):
            unit = "m" if n % 3 == 2 else "m/s"
            file.write_text(f"traffic a{n}: always ego.speed <= {n} m/s\ncomfort b{n}: always ego.speed <= {n} {unit}")
            try:
                guide.swap(file)
            except RuleError:
                refused.append(n)
            if n in (300, 999):
                gc.collect()
                sizes.append(len(gc.get_objects()))

    guide.step(plans)
    thread, seen = threading.Thread(target=swap_often), set()
    thread.start()
    while thread.is_alive():
        guide.step(plans)
        (a, first), (b, second) = guide.check(plans)[0].items()
        assert a[1:] == b[1:]
        assert first.margin == second.margin == pytest.approx(int(a[1:]) - 15)
        seen.add(int(a[1:]))
    assert refused == list(range(2, 1000, 3))
    assert len(seen) > 10
    assert sizes[1] - sizes[0] < 3000  # one compiled rule set kept for each swap would be over 50,000
    gc.collect()
    workspace = guide.bind(plans).workspace
    assert sum(type(thing) is Binding and thing.workspace is workspace for thing in gc.get_objects()) == 1


def test_the_watcher_follows_used_files_renames_and_mistakes(tmp_path):
    root, used = tmp_path / "root.norm", tmp_path / "lib" / "fleet.norm"
    used.parent.mkdir()
    root.write_text(SLOW)
    guide, errors = Guide(normlang.load(root, {"top": "7 m/s"}), road()), queue.Queue()

    def names():
        return [rule.name for rule in guide.rules.rules]

    with Watcher(guide, root, on_error=errors.put) as watcher:
        root.write_text(SLOW + "\nsafety: always ego.spe")
        assert "spe" in str(errors.get(timeout=30))
        root.write_text("let top = 10 m/s")
        assert "no rules" in str(errors.get(timeout=30))
        root.write_text(f'use "lib/fleet.norm"\n{SLOW}')
        assert "fleet.norm" in str(errors.get(timeout=30))
        assert names() == ["slow"]

        for name in ("first", "second"):
            (tmp_path / "draft").write_text(FAST.replace("fast", name))
            (tmp_path / "draft").replace(used)
            assert watcher.wait(30)
            assert names() == [name, "slow"]
        assert guide.rules.overrides == {"top": "7 m/s"}
        (tmp_path / "other.norm").write_text(FAST)
        assert not watcher.wait(0.4)
