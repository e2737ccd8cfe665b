"""Both reports in a real browser."""

import json
import shutil
from pathlib import Path
from xml.etree import ElementTree

import pytest

from tests.cli.running import run_json

NAME = "</script></svg><img src=x onerror=alert(1)>&amp;\"'"
SCENE = f"""
ego: {{x: 500000, y: 4000000, heading: 1.5707963, speed: 12}}
lanes: [{{id: north, centerline: [[500000, 3999900], [500000, 4000300]], width: 3.5}}]
lights: [{{id: light, stop_line: [[499998, 4000050], [500002, 4000050]], red: [[0, 2]]}}]
agents:
  - {{id: {json.dumps(NAME)}, kind: car, x: 500000, y: 4000030, heading: 1.5707963, speed: 0}}
  - {{id: "late\\a", kind: pedestrian, track: [[2, 500005, 4000020, 0, 0], [4, 500005, 4000020, 0, 0]]}}
"""


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reports")
    rules, scene = folder / "<b>rules.norm", folder / "<i>scene.yaml"
    rules.write_text("safety: avoid_collisions()\nsafety: keep_lane()\ncomfort hurry: always ego.speed >= 11 m/s")
    scene.write_text(SCENE)
    run_json("sample", rules, "--scene", scene, "--samples", 2, "--out", folder / "sample")
    rules.write_text("safety limit: always ego.speed <= 15 m/s\ncomfort hurry: eventually ego.speed >= 16 m/s")
    run_json("dry-run", rules, "--out", folder / "dry")
    return folder


@pytest.fixture(scope="module")
def browser():
    api = pytest.importorskip("playwright.sync_api")
    if not (path := next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)):
        pytest.skip("no Chromium on the PATH")
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def visit(browser, out):
    """Open a report. It may raise no error, and ask for nothing but itself."""
    page, faults = browser.new_page(), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", lambda r: r.url.startswith("data:") or r.is_navigation_request() or faults.append(r.url))
    yield lambda name: page.goto(Path(out, name, "report.html").as_uri()) and page
    page.close()
    assert faults == []


def centres(page, title):
    """Where the boxes with this tooltip are on the screen, in the unguided panel and the guided one."""
    script = """title => [...document.querySelectorAll('article:not([hidden]) g > title')]
        .filter(e => e.textContent === title).map(e => e.parentNode.getBoundingClientRect())
        .map(box => box.width ? box.x + box.width / 2 : null)"""
    return page.evaluate(script, title)


def slide(page, row):
    page.locator("article:visible input").fill(str(row))


def test_the_slider_moves_the_cars_and_only_the_guided_one_stops_short(visit):
    page = visit("sample")
    slide(page, 0)
    start, parked = centres(page, "ego"), centres(page, f"car {NAME}")[0]
    assert start[0] == start[1] < parked
    assert centres(page, "pedestrian late\ufffd") == [None, None]
    slide(page, 40)
    unguided, guided = centres(page, "ego")
    assert start[1] < guided < parked < unguided
    assert all(centres(page, "pedestrian late\ufffd"))
    assert page.locator("article:visible output").inner_text() == "t = 4.0 s"


def test_both_videos_play_side_by_side_and_follow_the_slider(visit):
    page = visit("sample")
    page.wait_for_function("[...document.querySelectorAll('video')].every(v => v.readyState >= 2 && v.videoWidth)")
    left, right = (video.bounding_box() for video in page.locator("video").all())
    assert left["y"] == right["y"]
    assert left["x"] + left["width"] <= right["x"]
    for row, share in (0, 0), (40, 1):
        slide(page, row)
        shown = page.locator("video").evaluate_all("all => all.map(v => v.currentTime / v.duration)")
        assert shown == pytest.approx([share, share], abs=0.1)


def test_the_page_says_who_pushed_and_who_blocked_and_names_stay_text(visit):
    page = visit("sample")
    text = page.locator("body").inner_text()
    for words in (
        "<i>scene",
        "<b>rules.norm",
        f"against {NAME}",
        "blocked by avoid_collisions",
        "pushed",
    ):
        assert words in text
    assert page.locator("img, b, i").count() == 0


def test_the_picture_is_an_svg_file_of_its_own(out):
    picture = ElementTree.parse(out / "sample/plan.svg").getroot()
    assert picture.tag == "{http://www.w3.org/2000/svg}svg"
    assert f"car {NAME}" in picture.itertext()


def test_the_dry_run_has_a_tab_for_each_trajectory(visit):
    page = visit("dry")
    assert page.locator("nav button").count() == 9
    assert page.locator("section", has_text="Conflicts").locator("td").all_inner_texts()[:2] == ["limit", "hurry"]
    assert "overridden by limit" in page.locator("article:visible").inner_text()
    page.get_by_role("button", name="speeding").click()
    slide(page, 40)
    before, after = centres(page, "ego")
    assert after < before
    assert "-6.50 m/s" in page.locator("article:visible").inner_text()
    page.get_by_role("button", name="Play").click()
    page.wait_for_function("document.querySelector('article:not([hidden]) input').value < 40")
