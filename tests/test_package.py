"""The project as a user installs it, away from the checkout."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import normlang
import normlang_runtime

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("package", [normlang, normlang_runtime])
def test_every_public_name_loads(package):
    assert [getattr(package, name).__name__ for name in package.__all__] == package.__all__
    with pytest.raises(AttributeError):
        package.nothing  # noqa: B018


@pytest.mark.slow
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy_runs_the_main_job(source, tmp_path):
    def python(*arguments, **options):
        command = [sys.executable, *map(str, arguments)]
        return subprocess.run(command, cwd=tmp_path, check=True, stdout=subprocess.PIPE, text=True, **options).stdout

    requirement = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        python("-m", "pip", "wheel", "--no-deps", requirement)
        (requirement,) = tmp_path.glob("*.whl")
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--target", site, requirement)

    # Without `site`, the checkout's editable install is not seen, but the dependencies still are.
    env = os.environ | {"PYTHONPATH": os.pathsep.join([str(site), *(p for p in sys.path if "site-packages" in p)])}
    (tmp_path / "mine.norm").write_text('use "urban"\ncomfort: keep_lane()')
    python("-S", site / "bin" / "normlang", "sample", "mine.norm", "--scene", "stopped-car", "--out", "out", env=env)
    assert python("-S", "-c", "import normlang_rules; print(normlang_rules.__file__)", env=env).startswith(str(site))
    verdicts = json.loads((tmp_path / "out" / "report.json").read_text())["plans"][0]["rules"]
    assert verdicts[0]["name"] == "avoid_collisions"
    assert verdicts[0]["holds"]
    assert (tmp_path / "out" / "video.mp4").stat().st_size > 1000
