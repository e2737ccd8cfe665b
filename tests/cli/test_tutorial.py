"""The tutorial is followed to the letter: its files are saved, its commands run, and their output compared."""

import re
import shlex
from contextlib import ExitStack
from pathlib import Path

import click

from normlang.cli import main
from tests.cli.running import Lines, run, watching

DOCS = Path(__file__).parents[2] / "docs"


def matches(shown, printed):
    """`...` stands for anything, and spacing is free."""
    parts = (re.escape(" ".join(part.split())) for part in shown.split("..."))
    return re.fullmatch(".*".join(parts), " ".join(printed.split()))


def test_the_tutorial(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, watched, compared = (DOCS / "tutorial.md").read_text(encoding="utf-8"), None, 0
    with ExitStack() as stack:
        for block in re.finditer(r"```(norm|console)\n(?:\$ normlang (.*?)\n)?(.*?)```", text, re.DOTALL):
            kind, command, body = block.groups()
            if kind == "norm":
                Path(re.findall(r"`(\w+\.norm)`", text[: block.start()])[-1]).write_text(body)
                continue
            if command and "--watch" in command:
                watched = Lines(stack.enter_context(watching(*shlex.split(command))).stdout)
            printed = "" if watched else run(*shlex.split(command)).stdout
            while watched and "Wrote" not in printed:
                printed += watched.until()
            assert matches(body, printed), printed
            compared += 1
    assert compared == text.count("```console")


def test_the_reference_names_every_option_of_the_commands_that_it_covers():
    text = (DOCS / "commands.md").read_text(encoding="utf-8")
    commands = (main.get_command(click.Context(main), name) for name in ("check", "dry-run", "sample"))
    options = {name for command in commands for option in command.params for name in option.opts if name[0] == "-"}
    assert options - set(re.findall(r"`(--[a-z-]+)", text)) == set()
