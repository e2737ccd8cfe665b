import os
import subprocess
import sys
from importlib.metadata import version

import pytest

from tests.cli.running import PROGRAM, refusal, run


@pytest.mark.parametrize("args", [["--help"], ["--version"], ["sample", "--help"], ["lint", "urban"]])
def test_what_needs_no_torch_does_not_import_it(args):
    done = subprocess.run([sys.executable, "-X", "importtime", *PROGRAM[1:], *args], capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 0
    assert "click" in imported
    assert "torch" not in imported


def test_help_lists_every_command():
    listed = {line.split()[0] for line in run("--help").stdout.partition("Commands:\n")[2].splitlines()}
    assert listed == {"lint", "check", "dry-run", "sample", "explain", "fmt", "lsp", "train", "probe"}


def test_version():
    assert version("normlang") in run("--version").stdout


def test_an_unknown_command_is_a_usage_error():
    assert "No such command 'dry_run'" in refusal("dry_run")


def test_a_closed_pipe_is_quiet_and_is_not_taken_for_a_verdict():
    with subprocess.Popen([*PROGRAM, "explain"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_an_output_that_is_not_utf8_stops_nothing(tmp_path):
    (tmp_path / "λ.norm").write_text("traffic: always ego.speed <= 50")
    done = subprocess.run(
        [*PROGRAM, "lint", tmp_path], capture_output=True, env=os.environ | {"PYTHONIOENCODING": "cp1252"}
    )
    assert done.returncode == 1
    assert b"?.norm:1:30" in done.stdout


def test_a_fault_of_our_own_is_not_taken_for_a_verdict(monkeypatch):
    monkeypatch.setattr("normlang.cli.check.load_rules", lambda *_: 1 / 0)
    result = run("check", "urban", "--scene", "stopped-car")
    assert result.exit_code == 2
    assert result.stderr.startswith("internal error: Traceback")


def test_a_message_carries_no_escape_codes():
    assert "\x1b" not in refusal("check", "\x1b]0;title\x07.norm", "--scene", "stopped-car")
