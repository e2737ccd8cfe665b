"""Ways to run the program as a user would."""

import json
import queue
import signal
import subprocess
import sys
import threading
from contextlib import contextmanager

from click.testing import CliRunner

from normlang.cli import main

PROGRAM = [sys.executable, "-m", "normlang"]
PATIENCE = 120


def run(*args):
    return CliRunner().invoke(main, list(map(str, args)), catch_exceptions=False)


def strict_json(text):
    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    return json.loads(text, parse_constant=refuse)


def run_json(*args, status=0):
    result = run(*args, "--output-format", "json")
    assert result.exit_code == status, result.output
    return strict_json(result.stdout)


def by_name(rules):
    return {rule["name"]: rule for rule in rules}


def refusal(*args):
    """The message with which the program refuses these arguments."""
    result = run(*args)
    assert (result.exit_code, result.stdout) == (2, "")
    assert "Traceback" not in result.stderr
    return result.stderr


class Lines:
    """The lines of a stream, read by a thread so that waiting for one can time out."""

    def __init__(self, stream):
        self._queue = queue.SimpleQueue()
        threading.Thread(target=self._read, args=[stream], daemon=True).start()

    def _read(self, stream):
        try:
            for line in stream:
                self._queue.put(line)
        except (OSError, ValueError):  # how a terminal, or a stream that the test closed, ends
            pass
        self._queue.put(None)

    def until(self, text=""):
        """The next line that contains `text`."""
        while (line := self._queue.get(timeout=PATIENCE)) is not None:
            if text in line:
                return line
        raise AssertionError(f"the program ended without printing {text!r}")


@contextmanager
def watching(*args, stderr=subprocess.PIPE, **options):
    """A process that runs until Ctrl-C, which it must take cleanly."""
    with subprocess.Popen(
        [*PROGRAM, *map(str, args)],
        stdout=subprocess.PIPE,
        stderr=stderr,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # background jobs inherit it ignored
        **options,
    ) as process:
        try:
            yield process
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 130
        finally:
            process.kill()
