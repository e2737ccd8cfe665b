import json

import pytest
from click.testing import CliRunner
from scipy.stats import binomtest

from benchmarks.precedence import tuning
from benchmarks.precedence.__main__ import main
from benchmarks.precedence.methods import METHODS, TUNED
from benchmarks.precedence.results import load
from benchmarks.precedence.tables import wilson


@pytest.mark.parametrize(("hits", "total"), [(0, 10), (7, 20), (891, 900), (300, 300)])
def test_wilson_intervals_equal_scipys(hits, total):
    assert wilson(hits, total) == pytest.approx(binomtest(hits, total).proportion_ci(method="wilson"), abs=1e-4)


def test_tuning_moves_each_setting_to_its_best_value(monkeypatch):
    wanted = {key: values[-1] for key, values in tuning.GRID.items()} | {"strength": 1200}
    monkeypatch.setattr(tuning, "_score", lambda _, tried, __: -sum(abs(tried[key] - wanted[key]) for key in wanted))
    assert tuning.tune(None, []) == wanted


@pytest.mark.slow
def test_every_method_runs_and_one_can_be_run_again_alone(tmp_path):
    settings = {key: values[0] for key, values in tuning.GRID.items()}
    (tmp_path / "tuned.json").write_text(json.dumps(dict.fromkeys(TUNED, settings)))
    arguments = ["--seed=0", "--size=1", "--family=swerve", "--family=unsolvable", f"--out={tmp_path}"]
    CliRunner().invoke(main, arguments, catch_exceptions=False)
    first = load(tmp_path / "seed-0-size-1")
    again = CliRunner().invoke(main, [*arguments, "--method=unguided"], catch_exceptions=False)
    second = load(tmp_path / "seed-0-size-1")

    assert list(second) == list(METHODS)
    assert second["priority"] == first["priority"]
    assert [row.verdict for row in second["unguided"]] == [row.verdict for row in first["unguided"]]
    assert [row.verdict.success for row in second["priority"]] == [True, False]
    assert "| no solution: safety is reported broken | 1 of 1 |" in again.stdout
