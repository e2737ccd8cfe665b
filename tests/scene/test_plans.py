import re

import numpy as np
import pytest

from normlang.errors import InputError
from normlang.scene.plans import doubt, read_plans, recorded_plan, write_plans
from normlang.scene.scene import Scene
from tests.energy.rig import circle, drive

HEADER = "t,x,y,heading,speed\n"
CLEAN = f"{HEADER}0.5,1.25,0,0.1,2.5\n1.0,2.5,-1,0.1,2.5\n"
PLAN = [[[1.25, 0, 0.1, 2.5], [2.5, -1, 0.1, 2.5]]]
SAVED = {
    "clean": CLEAN,
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n").rstrip(),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": HEADER + '"0,5","1,25",0,"0,1","2,5"\n1,"2,5",-1,"0,1","2,5"',
    "tabs": CLEAN.replace(",", "\t"),
    "aligned": CLEAN.replace(",", "   "),
    "title and blanks": "Run 7, wet\n\n" + CLEAN.replace("\n", "\n,,,,\n\n"),
    "numpy header": "# " + CLEAN,
    "columns": ",Speed, Y ,X,Heading,T,note\n0,2.5,0,1.25,0.1,0.5,a\n1,2.5,-1,2.5,0.1,1,",
    "units": "time (ms),x [cm],y [m],yaw (rad),speed (km/h)\n500,125,0,0.1,9\n1000,250,−1,0.1,9",
    "present, and rows out of order": HEADER + "1,2.5,-1,0.1,2.5\n0,0,0,0,2\n5e-1,1.25,0,0.1,2.5",
}
REFUSED = {
    "": "expected a header",
    "t,x,y,speed\n1,1,1,1": "no column is named heading",
    "t,x,x,y,heading,speed\n": "two columns are named x",
    "t,x,y,heading,speed (m)\n1,1,1,1,1": "m/s is needed",
    HEADER: "rows with t > 0",
    HEADER + "0,5,1,25,0,0,2": "line 2 has 7 values",
    HEADER + "\n0.5,1,,0,2": "line 3: y is ''",
    HEADER + "0.5,nan,0,0,2": "x is 'nan'",
    HEADER + '0.5,"1,250",0,0,2': "thousands separator",
    HEADER + "0.5,1,0,0,2\n0.5,1,0,0,2": "sample column",
    HEADER + "".join(f"{t},1,0,0,2\n" for t in (1, 2, 3, 5, 6)): "from 3 to 5",
    HEADER + "".join(f"{t},1,0,0,2\n" for t in (11, 12, 13)): "from 0 to 11",
    "sample," + HEADER + "0,1,1,0,0,2\n0,2,1,0,0,2\n1,1,1,0,0,2": "sample '1' has 1 rows",
}


@pytest.fixture
def read(tmp_path):
    def read(text):
        (tmp_path / "plan.csv").write_bytes(text.encode())
        return read_plans(tmp_path / "plan.csv")

    return read


@pytest.mark.parametrize("form", SAVED)
def test_a_plan_as_people_save_it(read, form):
    plans, dt = read(SAVED[form])
    assert dt == 0.5
    np.testing.assert_allclose(plans, PLAN)


@pytest.mark.parametrize(("text", "message"), REFUSED.items(), ids=list(REFUSED.values()))
def test_a_fault_is_named(read, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        read(text)


@pytest.mark.parametrize("dt", [0.1, 1 / 30])
def test_written_plans_come_back_exactly_at_utm_coordinates(tmp_path, dt):
    plans = np.random.default_rng(0).normal([500_000, 4_000_000, 0, 10], size=(12, 40, 4))
    write_plans(tmp_path / "plan.csv", plans, dt)
    read, step = read_plans(tmp_path / "plan.csv")
    assert (tmp_path / "plan.csv").read_text().startswith("sample,t,x,y,heading,speed\n0,0.")
    assert np.array_equal(read, plans)
    assert step == pytest.approx(dt, abs=1e-9)


def test_samples_are_in_the_order_of_their_numbers(read):
    plans, _ = read("sample," + HEADER + "".join(f"{n},1,{n},0,0,0\n" for n in (10, 2, 0)))
    assert plans[:, 0, 0].tolist() == [0, 2, 10]


def test_a_recorded_plan_is_put_on_an_even_grid():
    rows = [[t, 10 * t, 0, 0, 10] for t in (0.5, 1, 2, 2.5)]
    plans, dt = recorded_plan(Scene.from_dict({"ego": {"speed": 10}, "recorded": rows}))
    assert (dt, plans[0, :, 0].tolist()) == (0.5, [5, 10, 15, 20, 25])
    with pytest.raises(InputError, match="--plan"):
        recorded_plan(Scene.load("stopped-car"))


@pytest.mark.parametrize(
    ("plan", "dt", "message"),
    [
        (drive(10).numpy() + np.array([500_000, 0, 0, 0]), 0.1, "starts 500,001 m from the ego"),
        (drive(10).numpy(), 100, "positions cover 39.0 m, but its speeds 39,000.0 m"),
        (drive(10).numpy() * [1, 1, 1, 3.6], 0.1, "its speeds 140.4 m"),
        (circle().numpy() * [1, 1, 180 / np.pi, 1], 0.1, "for degrees"),
    ],
    ids=["another frame", "milliseconds", "km/h", "degrees"],
)
def test_a_plan_in_another_frame_or_unit_is_doubted(plan, dt, message):
    assert message in doubt(plan[None], dt, Scene.from_dict({"ego": {"speed": 10}}))


@pytest.mark.parametrize(
    ("plan", "dt"), [(drive(0), 0.1), (drive(10, -8), 0.1), (drive(10, 4, dt=4, rows=1), 4), (circle(5), 0.1)]
)
def test_a_sound_plan_is_not(plan, dt):
    assert doubt(plan[None].numpy(), dt, Scene.from_dict({"ego": {"speed": 10}})) is None
