"""A damaged file is read or refused with an InputError; nothing else may escape."""

import contextlib
import random
import re
import shutil

import pytest

from normlang.errors import InputError
from normlang.scene.plans import read_plans
from normlang.scene.route import route_of
from normlang.scene.scene import Scene
from normlang.scene.sources import BUILT_IN

pytestmark = pytest.mark.filterwarnings("ignore")

SCRAPS = [
    b"",
    b"0",
    b"-1",
    b"1e999",
    b"nan",
    b"null",
    b"[]",
    b"{}",
    b"[[]]",
    b"*a",
    b"&a ",
    b"!!",
    b'"',
    b"\0",
    b"\xff",
]
SCRAPS += [b"\t", b"\n", b",", b";", b": ", b"? ", b"- ", b"<<", b"9" * 400, b"1 km/h", b"(s)", b"\r", b"true"]


def damage(data, rng):
    tokens = re.split(rb"([\w.-]+)", data)
    for _ in range(rng.randint(1, 3)):
        tokens[rng.randrange(len(tokens))] = rng.choice(rng.choice([SCRAPS, tokens]))
    return b"".join(tokens[: rng.randrange(len(tokens))] if rng.random() < 0.1 else tokens)


def refusals(file, read, rounds):
    clean, rng, refused = file.read_bytes(), random.Random(0), rounds
    for _ in range(rounds):
        file.write_bytes(damage(clean, rng))
        with contextlib.suppress(InputError):
            read()
            refused -= 1
    return refused


@pytest.mark.parametrize("name", BUILT_IN)
def test_yaml(tmp_path, name):
    file = shutil.copyfile(BUILT_IN[name], tmp_path / "scene.yaml")
    assert 0 < refusals(file, lambda: route_of(Scene.load(file)), 300) < 300


def test_csv(tmp_path):
    file = tmp_path / "plan.csv"
    file.write_text("sample,t,x,y,heading,speed\n0,0.5,1,0,0,2\n0,1.0,2,0,0,2\n1,0.5,1,0,0,2\n1,1.0,2,0,0,2\n")
    assert 0 < refusals(file, lambda: read_plans(file), 2000) < 2000


@pytest.mark.slow
@pytest.mark.parametrize(
    ("folder", "damaged", "source"),
    [
        ("av2_forecasting/08a8b0c9*", "*.parquet", "."),
        ("av2_forecasting/08a8b0c9*", "*.json", "."),
        ("commonroad_other/2020a", "DEU_Guetersloh*", "DEU_Guetersloh-8_1_T-1.xml"),
        ("nuscenes", "can_bus/scene-0757*", "scene-0757"),
    ],
)
def test_recordings(shared, tmp_path, folder, damaged, source):
    copy = shutil.copytree(next((shared / "data").glob(folder)), tmp_path / "copy", copy_function=shutil.copyfile)
    assert refusals(next(copy.glob(damaged)), lambda: route_of(Scene.load(copy / source)), 60) > 0
